// Package activity declares activity(), a step that runs on any Temporal worker, in any language. The Temporal back
// end makes the call.
package activity

import (
	"errors"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var Action = &action.Definition{
	Name: action.ActivityName,
	Doc:  "Runs a registered activity on a Temporal worker that polls the step's queue. It requires --temporal.",
	Params: []action.Param{
		{Name: "name", Type: action.String, Required: true, Doc: "The activity's registered name."},
		{Name: "input", Type: action.Any, Doc: "The activity's argument, sent as JSON. By default it has no argument."},
		{Name: "version", Type: action.String | action.Int, Doc: "Calls the activity registered as name@version."},
	},
	Fields:      []action.Field{{Name: "value", Doc: "The activity's return value."}},
	ClusterOnly: true,
	Check:       checkArguments,
}

func checkArguments(args action.Args) error {
	switch {
	case args.Get("name") == value.String(""):
		return errors.New("an activity's name cannot be empty")
	case args.ContainsSecret():
		return action.ErrSecretInput
	}
	return nil
}
