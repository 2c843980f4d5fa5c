package display

import (
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
)

// printCommands prints the commands, by step name, of the steps of a dry run.
func (p *Page) printCommands(report *engine.Report, commands map[string]view.Commands) {
	printCommand := func(title, command string) {
		if command != "" {
			p.Printf("%s:", p.ApplyAttribute(Bold, EscapeLine(title)))
			p.printQuoted(command)
			p.Printf("")
		}
	}
	for i := range report.Steps {
		name := report.Steps[i].Step.Name
		printCommand(name, commands[name].Command)
		printCommand(name+"/undo", commands[name].UndoCommand)
		printCommand(name+"/cleanup", commands[name].CleanupCommand)
	}
}
