package executor

import (
	"bytes"
	"os"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// This file reads a large .json without converting all of it to engine values. If anything fails, the caller parses the
// whole output, which reports the error.

const minDocumentBytes = 256 << 10

// jsonPath is the .json of a large output, followed by literal keys.
type jsonPath struct {
	output *engine.Stream
	keys   []value.Value
}

// findJSONPath returns v as a jsonPath, and fetches its file. A sensitive output is excluded, because its values must be masked.
func (r *resolver) findJSONPath(v value.Value) (path jsonPath, found bool) {
	if op, isOp := v.(value.Op); isOp && op.Name == value.OpIndex {
		switch key := op.Operands[1]; key.(type) {
		case value.String, value.Int:
			path, found = r.findJSONPath(op.Operands[0])
			path.keys = append(path.keys, key)
		}
		return path, found
	}
	ref, _ := v.(value.Ref)
	if ref.Field != "json" || !r.runner.config.Flow.Inputs.ExactNumbers {
		return path, false
	}
	snapshot, _ := r.runner.config.History.Snapshot(ref.Step)
	result := snapshot.Result
	if result == nil || isSensitive(snapshot) || result.Output == nil {
		return path, false
	}
	if output := result.Output; output.Inline || output.Charset != "" || output.Size < minDocumentBytes || output.Size > value.MaxValueBytes {
		return path, false
	}
	r.runner.maskChildSecrets(result.Secrets)
	if r.runner.config.Remote.Fetch(result, ref.Field) != nil {
		return path, false
	}
	r.runner.reloadSecrets(result.Stderr)
	return jsonPath{output: result.Output}, true
}

// selectDocument returns the element at path.
func (s *resultStore) selectDocument(path jsonPath) (document *value.Document, found bool) {
	document, err := s.documents.get(memoKey{file: path.output.Artifact}, maxDocumentMemoBytes, func() (*value.Document, error) {
		content, err := s.files.ReadStream(path.output)
		return value.NewDocument(stripBOM(content)), err
	})
	found = err == nil
	for i := 0; found && i < len(path.keys); i++ {
		document, found = document.Select(path.keys[i])
	}
	return document, found
}

// readJSONElement returns the value of op if it selects an element of a large .json.
func (r *resolver) readJSONElement(op value.Op) (_ value.Value, found bool) {
	if path, isPath := r.findJSONPath(op); isPath {
		if document, found := r.runner.selectDocument(path); found {
			v, err := document.Parse()
			return v, err == nil
		}
	}
	return nil, false
}

// resolveFunctionArgument is resolve, except that function decodes a large .json itself.
func (r *resolver) resolveFunctionArgument(function engine.Function, argument value.Value) (value.Value, error) {
	if decoder, canDecode := function.(engine.JSONDecoder); canDecode {
		if path, isPath := r.findJSONPath(argument); isPath {
			if decoded, isDecoded := r.runner.decodeJSONPath(decoder, path); isDecoded {
				return decoded, nil
			}
		}
	}
	return r.resolve(argument)
}

// decodeJSONPath decodes only the first large argument from a file. Later ones share a parsed value, which is faster.
func (s *resultStore) decodeJSONPath(decoder engine.JSONDecoder, path jsonPath) (_ value.Value, isDecoded bool) {
	isFirstUse := func() bool {
		_, wasUsed := s.decodedFiles.LoadOrStore(path.output.Artifact, true)
		return !wasUsed
	}
	if len(path.keys) > 0 {
		document, found := s.selectDocument(path)
		if !found || len(document.Text()) < minDocumentBytes || !isFirstUse() {
			return nil, false
		}
		decoded, err := decoder.DecodeJSON(bytes.NewBuffer(slices.Clip(document.Text())))
		return decoded, err == nil
	}
	if !isFirstUse() || artifact.CheckFile(s.files.Root, path.output.Artifact) != nil {
		return nil, false
	}
	file, err := os.Open(s.files.Resolve(path.output.Path))
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()
	decoded, err := decoder.DecodeJSON(file)
	return decoded, err == nil
}
