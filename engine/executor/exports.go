package executor

import (
	"fmt"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// checkExports rejects the unresolved argument of an Exported parameter if it is, or has as an item, the output of a
// step that has an action.ExportErrorField.
func (r *resolver) checkExports(argument value.Value) error {
	items := value.WrapInList(argument)
	if dict, isDict := argument.(value.Dict); isDict {
		items = nil
		for _, entry := range dict {
			items = append(items, entry.Value)
		}
	}
	for _, item := range items {
		ref, _ := item.(value.Ref)
		if ref.Field != "output_file" && ref.Field != "output" {
			continue
		}
		if _, result, _ := r.runner.findResult(ref.Step); result != nil { // resolving ref has reported the error
			if message, found := result.Fields.Get(action.ExportErrorField).(value.String); found {
				return fmt.Errorf("%s: %s, in that step", action.DescribeReference(ref), message)
			}
		}
	}
	return nil
}
