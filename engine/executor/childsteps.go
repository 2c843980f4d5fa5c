package executor

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// recordChild returns the result of a subflow step. Its .steps field contains small values inline. A large
// or secret value is a pointer to the child's file, which is dereferenced on use.
func (j *job) recordChild(report *engine.Report) (*engine.Result, error) {
	var secrets []engine.SecretSource
	for _, name := range report.Secrets {
		secrets = append(secrets, engine.SecretSource{Name: name, Dir: filepath.Dir(report.File)})
	}
	steps := make(value.Dict, len(report.Steps))
	for i := range report.Steps {
		step := &report.Steps[i]
		steps[i] = value.Entry{Key: step.Step.Name, Value: j.listChildFields(step, artifact.RelocateResult(report.ArtifactDir, step.Result))}
		if step.Result != nil {
			secrets = append(secrets, step.Result.Secrets...)
		}
	}
	if err := errors.Join(artifact.MakeDir(j.runner.files.Root), j.syncPaths()); err != nil {
		return nil, err
	}
	result, err := j.newAttempt(nil).recordResult(value.Dict{{Key: "run_id", Value: value.String(report.ID)}, {Key: action.StepsField, Value: steps}})
	for _, source := range secrets {
		if err == nil && !slices.Contains(result.Secrets, source) {
			result.Secrets = append(result.Secrets, source)
		}
	}
	return result, err
}

// listChildFields returns the fields of step, omitting unreadable ones such as the .json of invalid JSON.
func (r *resolver) listChildFields(step *engine.StepReport, result *engine.Result) (fields value.Struct) {
	produced := listResultFields(result)
	for _, name := range commonFields {
		v, _ := readCommonField(step.StepSnapshot, name)
		fields = append(fields, value.Entry{Key: name, Value: v})
	}
	if result.Redacted {
		return fields
	}
	for _, name := range produced {
		if pointer := newFilePointer(result, name); pointer != nil {
			fields = append(fields, value.Entry{Key: name, Value: pointer})
		} else if v, err := r.readResultField(value.Ref{Step: step.Step.Name, Field: name}, result); err == nil {
			fields = append(fields, value.Entry{Key: name, Value: v})
		}
	}
	for _, name := range listDeclaredFields(r.runner.definitions[step.Action]) {
		if !slices.Contains(produced, name) {
			fields = append(fields, value.Entry{Key: name, Value: value.None{}})
		}
	}
	return fields
}

func listDeclaredFields(d *action.Definition) []string {
	names := []string{"dir"}
	if d == nil {
		return names
	}
	if d.Output {
		names = append(names, outputFields...)
	}
	for _, field := range d.Fields {
		names = append(names, field.Name)
	}
	return names
}

// newFilePointer returns nil unless field is stored in a file.
func newFilePointer(result *engine.Result, field string) value.Struct {
	var stream *engine.Stream
	var patch *engine.PatchRecord
	switch field {
	case "output", "lines", "json":
		stream = result.Output
	case "stderr":
		stream = result.Stderr
	}
	for _, spilled := range result.Spilled {
		if spilled.Name == field && spilled.Unavailable == "" {
			stream, patch = &engine.Stream{Artifact: spilled.Artifact}, spilled.Patch
		}
	}
	if stream == nil || stream.Inline {
		return nil
	}
	head := stream.Head
	if stream.Size > engine.InlineBytes {
		head = nil // reloadSecrets needs only the head of a short stream
	}
	pointer := value.Struct{
		{Key: "in_file", Value: value.String(stream.Path)}, {Key: "field", Value: value.String(field)},
		{Key: "size", Value: value.Int(stream.Size)}, {Key: "sha256", Value: value.String(stream.SHA256)},
		{Key: "modified", Value: value.Int(stream.Modified)}, {Key: "masked", Value: value.String(head)},
	}
	if stream.Charset != "" {
		pointer = append(pointer, value.Entry{Key: "charset", Value: value.String(stream.Charset)})
	}
	if patch != nil {
		pointer = append(pointer, value.Entry{Key: "patch_log", Value: value.String(patch.Log)}, value.Entry{Key: "patch_end", Value: value.Int(patch.End)})
	}
	return pointer
}

// dereference reads the file that v points to, or returns v if it is not a pointer.
func (r *resolver) dereference(v value.Value) (value.Value, error) {
	entries, _ := v.(value.Struct)
	pointer := action.Args(entries)
	if !pointer.Has("in_file") || !pointer.Has("sha256") || !pointer.Has("masked") {
		return v, nil
	}
	size, _ := pointer.Get("size").(value.Int)
	modified, _ := pointer.Get("modified").(value.Int)
	stream := &engine.Stream{
		Head: []byte(pointer.String("masked")), Charset: pointer.String("charset"),
		Path: pointer.String("in_file"), Size: int64(size), SHA256: pointer.String("sha256"), Modified: int64(modified),
	}
	ref, result := value.Ref{Field: pointer.String("field")}, &engine.Result{}
	switch ref.Field {
	case "output", "lines", "json":
		result.Output = stream
	case "stderr":
		result.Stderr = stream
	default:
		result.Spilled = []engine.SpilledField{{Name: ref.Field, Artifact: stream.Artifact}}
		if end, isPatched := pointer.Get("patch_end").(value.Int); isPatched {
			result.Spilled[0].Patch = &engine.PatchRecord{Log: pointer.String("patch_log"), End: int64(end)}
		}
	}
	err := r.runner.config.Remote.FetchPaths(value.String(stream.Path))
	if err == nil {
		v, err = r.readResultField(ref, result)
	}
	if err != nil {
		return nil, fmt.Errorf(".%s of a subflow's step: %w", ref.Field, err)
	}
	return v, nil
}

// dereferenceAll replaces the pointers in v recursively, omitting unreadable ones.
func (r *resolver) dereferenceAll(v value.Value) value.Value {
	dereferenceEntries := func(entries []value.Entry) []value.Entry {
		readable := make([]value.Entry, 0, len(entries))
		for _, entry := range entries {
			if v, err := r.dereference(entry.Value); err == nil {
				readable = append(readable, value.Entry{Key: entry.Key, Value: r.dereferenceAll(v)})
			}
		}
		return readable
	}
	switch v := v.(type) {
	case value.Dict:
		return value.Dict(dereferenceEntries(v))
	case value.Struct:
		return value.Struct(dereferenceEntries(v))
	}
	return v
}

// isPathIntoSteps reports whether v is .steps, or a chain of index and attribute operations on it.
func isPathIntoSteps(v value.Value) bool {
	if op, isOp := v.(value.Op); isOp {
		return (op.Name == value.OpIndex || op.Name == value.OpAttribute) && len(op.Operands) == 2 && isPathIntoSteps(op.Operands[0])
	}
	ref, _ := v.(value.Ref)
	return ref.Field == action.StepsField
}

// evaluateStepsPath evaluates path, dereferencing only the pointers that it traverses.
func (r *resolver) evaluateStepsPath(path value.Value) (value.Value, error) {
	op, isOp := path.(value.Op)
	if !isOp {
		return r.readField(path.(value.Ref))
	}
	container, containerErr := r.evaluateStepsPath(op.Operands[0])
	key, err := r.evaluate(op.Operands[1])
	if err = errors.Join(containerErr, err); err != nil {
		return nil, err
	}
	part, err := r.applyOperator(op, []value.Value{container, key})
	if err != nil {
		return nil, err
	}
	return r.dereference(part)
}
