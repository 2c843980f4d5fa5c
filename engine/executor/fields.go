package executor

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var (
	// commonFields exist on every step, even one without a result.
	commonFields = []string{"status", "ok", "error", "attempts"}
	outputFields = []string{"output", "lines", "json", "output_file"}
)

// isStatusField reports whether field describes the step's status rather than its data.
func isStatusField(field string) bool {
	return slices.Contains(commonFields, field) || field == "exit_code" || field == "status_code"
}

// listResultFields returns the field names of result, without commonFields.
func listResultFields(result *engine.Result) []string {
	if result == nil {
		return nil
	}
	var names []string
	for _, field := range result.Fields {
		names = append(names, field.Key)
	}
	for _, field := range result.Spilled {
		names = append(names, field.Name)
	}
	if result.Output != nil {
		names = append(names, outputFields...)
	}
	if result.Stderr != nil {
		names = append(names, "stderr")
	}
	if result.Dir != "" {
		names = append(names, "dir")
	}
	return names
}

func hasField(result *engine.Result, field string) bool {
	return slices.Contains(commonFields, field) || field == "" || field == "dir" && result != nil || slices.Contains(listResultFields(result), field)
}

func readCommonField(snapshot engine.StepSnapshot, field string) (value.Value, bool) {
	switch field {
	case "status":
		return value.String(snapshot.Status), true
	case "ok":
		return value.Bool(snapshot.Status == engine.Success), true
	case "error":
		return value.String(snapshot.Error), true
	case "attempts":
		return value.Int(snapshot.Attempts), true
	}
	return nil, false
}

// findResult returns the snapshot of step and its unredacted result, which may be nil.
func (r *Runner) findResult(step string) (engine.StepSnapshot, *engine.Result, error) {
	snapshot, known := r.config.History.Snapshot(step)
	if !known {
		return snapshot, nil, fmt.Errorf("the run has no step %q", step)
	}
	if snapshot.Result == nil || !snapshot.Result.Redacted {
		return snapshot, snapshot.Result, nil
	}
	if snapshot.Result.SidecarDigest != "" {
		result, err := r.config.Remote.FetchSensitive(snapshot.Result)
		if err != nil {
			err = fmt.Errorf("step %q is sensitive, and %w", step, err)
		}
		return snapshot, result, err
	}
	for _, key := range [...]any{snapshot.Result, step} {
		if result, isStored := r.sensitiveResults.Load(key); isStored {
			return snapshot, result.(*engine.Result), nil
		}
	}
	return snapshot, nil, fmt.Errorf("step %q is sensitive, and only the process that ran it has its result", step)
}

func isSensitive(snapshot engine.StepSnapshot) bool {
	return snapshot.Step != nil && snapshot.Step.Sensitive || snapshot.Result != nil && snapshot.Result.Redacted
}

func (r *resolver) readField(ref value.Ref) (value.Value, error) {
	snapshot, _ := r.runner.config.History.Snapshot(ref.Step) // findResult reports an unknown step
	if v, common := readCommonField(snapshot, ref.Field); common && snapshot.Status != "" {
		return v, nil
	}
	snapshot, result, err := r.runner.findResult(ref.Step)
	switch {
	case err != nil:
		return nil, err
	case ref.Field == "":
		return r.readAllFields(ref.Step, result), nil
	case result == nil:
		return value.None{}, nil
	}
	if isSensitive(snapshot) && !isStatusField(ref.Field) && ref.Field != "dir" && ref.Field != "output_file" {
		r.secretReadCount++
	}
	r.runner.maskChildSecrets(result.Secrets)
	var v value.Value
	if err = r.runner.config.Remote.Fetch(result, ref.Field); err == nil && ref.Field == "dir" && !r.dryRun {
		err = artifact.RestoreNames(r.runner.files.Root, result)
	}
	if err == nil {
		v, err = r.readResultField(ref, result)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", action.DescribeReference(ref), err)
	}
	return v, nil
}

// readAllFields returns the fields of step, omitting unreadable ones such as the .json of invalid JSON.
func (r *resolver) readAllFields(step string, result *engine.Result) value.Struct {
	countBefore := r.secretReadCount
	var fields value.Struct
	for _, name := range slices.Concat(commonFields, listResultFields(result)) {
		if v, err := r.resolveReference(value.Ref{Step: step, Field: name}); err == nil {
			fields = append(fields, value.Entry{Key: name, Value: v})
		}
	}
	r.secretReadCount = countBefore // each field was masked separately; the status must not be masked
	return fields
}

func (r *resolver) readResultField(ref value.Ref, result *engine.Result) (value.Value, error) {
	if v, found := result.Fields.Lookup(ref.Field); found {
		return v, nil
	}
	for _, field := range result.Spilled {
		if field.Name == ref.Field {
			return r.runner.readSpilledField(ref.Step, field)
		}
	}
	r.runner.reloadSecrets(result.Output)
	r.runner.reloadSecrets(result.Stderr)
	switch ref.Field {
	case "output":
		return r.runner.parseStream(result.Output, ref.Field, parseText)
	case "stderr":
		return r.runner.parseStream(result.Stderr, ref.Field, parseText)
	case "lines":
		return r.runner.parseStream(result.Output, ref.Field, parseLines)
	case "json":
		v, err := r.runner.parseStream(result.Output, ref.Field, parseJSON)
		if !r.runner.config.Flow.Inputs.ExactNumbers {
			v = value.RoundDecimals(v)
		}
		return v, err
	case "output_file":
		return r.materializeOutputFile(result.Output)
	case "dir":
		return r.materializeDir(ref.Step, result)
	}
	return value.None{}, nil
}

func (r *Runner) readSpilledField(step string, field engine.SpilledField) (value.Value, error) {
	if field.Unavailable != "" {
		return nil, errors.New(field.Unavailable)
	}
	if v, found := r.findLoopValue(step, field); found {
		return v, nil
	}
	if field.Patch != nil {
		return r.readPatchedField(field)
	}
	v, err := r.parseStream(&engine.Stream{Artifact: field.Artifact}, field.Name, value.ParseStored)
	if err == nil && field.Size <= inlineFieldBytes && r.fitsInline(v) {
		r.mask.AddValue(v, secret.MinInferredLength) // it was spilled because it contains a secret that is not in this mask
	}
	return v, err
}

func (r *resolver) materializeOutputFile(stream *engine.Stream) (_ value.Value, err error) {
	if stream == nil {
		return value.None{}, nil
	}
	root := r.runner.files.Root
	path := host.Resolve(root, stream.Path)
	switch {
	case r.runner.isSimulated() || r.dryRun:
	case stream.Inline:
		err = artifact.WriteInline(root, stream)
		r.unsynced = append(r.unsynced, path)
	case !filepath.IsAbs(stream.Path): // the flow may modify a file outside the artifact directory
		err = artifact.CheckFile(root, stream.Artifact)
	}
	return value.String(path), err
}

func (r *resolver) materializeDir(step string, result *engine.Result) (_ value.Value, err error) {
	name, files := result.Dir, r.runner.files
	if name == "" {
		name = artifact.SanitizeName(step) + "-" + engine.Digest([]byte(step))
	}
	if !r.runner.isSimulated() && !r.dryRun {
		files.Retain(name)
		err = artifact.MakeDir(files.Resolve(name))
		r.unsynced = append(r.unsynced, files.Resolve(name))
	}
	return value.String(files.Resolve(name)), err
}

// keyResolver implements cache.Resolver.
type keyResolver struct{ runner *Runner }

func (k keyResolver) FindResult(step string) (*engine.Result, bool, error) {
	snapshot, result, err := k.runner.findResult(step)
	return result, isSensitive(snapshot), err
}

func (keyResolver) ListFields(result *engine.Result) []string { return listResultFields(result) }

func (k keyResolver) ReadReference(reference value.Value) (value.Value, error) {
	r := resolver{runner: k.runner, dryRun: true}
	if ref, isRef := reference.(value.Ref); isRef {
		return r.readField(ref)
	}
	return r.evaluate(reference)
}
