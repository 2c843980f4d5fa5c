package modules

import (
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/format"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newTOMLModule() Module {
	return Module{Name: "toml", Functions: []*Function{{
		Name: "toml.decode", Doc: "Parses a TOML document and returns a dict, keeping the order of keys.",
		Params: []action.Param{newTextParam("The document.")},
		run:    func(args action.Args) (value.Value, error) { return format.DecodeTOML(args.String("text")) },
	}}}
}
