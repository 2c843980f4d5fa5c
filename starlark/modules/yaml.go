package modules

import (
	"fmt"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/format"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newYAMLModule() Module {
	return Module{Name: "yaml", Functions: []*Function{{
		Name: "yaml.decode", Doc: "Parses one YAML 1.2 document, with anchors and merge keys. Empty text returns None.",
		Params: []action.Param{newTextParam("The document.")},
		run:    decodeYAMLDocument,
	}, {
		Name: "yaml.decode_all", Doc: "Parses YAML documents that are separated by ---, and returns the list of those that are not empty.",
		Params: []action.Param{newTextParam("The documents.")},
		run:    func(args action.Args) (value.Value, error) { return format.DecodeYAML(args.String("text")) },
	}, {
		Name: "yaml.encode", Doc: "Returns a value as a YAML document, keeping the order of keys.",
		Params: []action.Param{newRequiredParam("value", action.Any, "The data.")},
		run: func(args action.Args) (value.Value, error) {
			encoded, err := format.EncodeYAML(args.Get("value"))
			return value.String(encoded), err
		},
	}}}
}

func decodeYAMLDocument(args action.Args) (value.Value, error) {
	switch documents, err := format.DecodeYAML(args.String("text")); {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return value.None{}, nil
	case len(documents) > 1:
		return nil, fmt.Errorf("text contains %d documents; yaml.decode_all returns them as a list", len(documents))
	default:
		return documents[0], nil
	}
}
