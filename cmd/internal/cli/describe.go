package cli

import (
	"path/filepath"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/secret"
)

// describeCommands returns the masked commands of flow's steps, by step name.
func describeCommands(flow *engine.Flow) (map[string]view.Commands, error) {
	environment, err := secret.ReadEnvironment(filepath.Dir(flow.File))
	if err != nil {
		return nil, err
	}
	definitions, mask := builtins.All(), secret.NewMask(flow, environment)
	describe := func(step *engine.Step) string {
		if step == nil || step.Work == nil {
			return ""
		}
		return action.Describe(definitions, step.Work.Action, mask)
	}
	commands := make(map[string]view.Commands, len(flow.Steps))
	for _, step := range flow.Steps {
		commands[step.Name] = view.Commands{Command: describe(step), UndoCommand: describe(step.Undo), CleanupCommand: describe(step.Cleanup)}
	}
	return commands, nil
}
