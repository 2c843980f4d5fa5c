package replay

import (
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// buildPlaceholder returns an output for a sensitive step that has the keys that the flow reads from it.
func (w *testGenerator) buildPlaceholder(step string, definition *action.Definition) value.Dict {
	if !definition.Output {
		return nil
	}
	if w.documents == nil {
		w.documents = buildPlaceholderDocuments(w.flow)
	}
	if document := w.documents[step]; document != nil {
		return appendEntry(nil, "json", document)
	}
	return appendEntry(nil, "output", value.String(secret.Masked))
}

// buildPlaceholderDocuments maps each step to a document with every key that the flow reads from its JSON.
func buildPlaceholderDocuments(flow *engine.Flow) map[string]value.Value {
	documents := map[string]value.Value{}
	for _, consumer := range flow.Steps {
		value.Walk(value.List{consumer.Work.Action.Args, consumer.Work.When}, func(v value.Value) {
			if step, keys := parseKeyPath(v); step != "" && len(keys) > 0 {
				documents[step] = insertKeyPath(documents[step], keys)
			}
		})
	}
	return documents
}

// parseKeyPath parses a reference of the form step.json["a"]["b"]. For any other value, step is empty.
func parseKeyPath(v value.Value) (step string, keys []string) {
	if ref, isRef := v.(value.Ref); isRef && ref.Field == "json" {
		return ref.Step, nil
	}
	if op, isOp := v.(value.Op); isOp && op.Name == value.OpIndex {
		if key, isText := op.Operands[1].(value.String); isText {
			step, keys = parseKeyPath(op.Operands[0])
			return step, append(keys, string(key))
		}
	}
	return "", nil
}

// insertKeyPath returns document with a placeholder at the path keys, unless that path exists.
func insertKeyPath(document value.Value, keys []string) value.Value {
	dict, isDict := document.(value.Dict)
	if len(keys) == 0 && isDict {
		return dict
	} else if len(keys) == 0 {
		return value.String(secret.Masked)
	}
	index := slices.IndexFunc(dict, func(entry value.Entry) bool { return entry.Key == keys[0] })
	if index < 0 {
		return appendEntry(dict, keys[0], insertKeyPath(nil, keys[1:]))
	}
	dict[index].Value = insertKeyPath(dict[index].Value, keys[1:])
	return dict
}
