package view

import "github.com/ruflo-engine/ruflo/engine"

// Flow is an evaluated flow: its settings, parameters and graph.
type Flow struct {
	Name        string         `json:"name"`
	File        string         `json:"file"`
	Description string         `json:"description,omitzero"`
	Version     string         `json:"version,omitzero"`
	Schedule    string         `json:"schedule,omitzero"`
	Timezone    string         `json:"timezone,omitzero"`
	Overlap     engine.Overlap `json:"overlap,omitzero"`
	Params      []Param        `json:"params"`
	Secrets     []string       `json:"secrets"`
	Steps       []Node         `json:"steps"`
}

type Param struct {
	Name     string  `json:"name"`
	Type     string  `json:"type"`
	Required bool    `json:"required"`
	Default  Value   `json:"default"`
	Choices  []Value `json:"choices,omitempty"`
	Help     string  `json:"help,omitzero"`
	// Conditional is true if the evaluation did not reach the declaration.
	Conditional bool `json:"conditional,omitzero"`
}

// Node is a step as declared.
type Node struct {
	Name        string       `json:"name"`
	Action      string       `json:"action"`
	Needs       []string     `json:"needs"`
	Role        engine.Role  `json:"role,omitzero"`
	RunOn       engine.RunOn `json:"run_on,omitzero"`
	Conditional bool         `json:"conditional,omitzero"`
	Retries     int          `json:"retries,omitzero"`
	// Undo and Cleanup name the actions of its hooks.
	Undo        string `json:"undo,omitzero"`
	Cleanup     string `json:"cleanup,omitzero"`
	Position    string `json:"position,omitzero"`
	Description string `json:"description,omitzero"`
	Commands
}

// Commands are the command, URL or SQL of a step and of its hooks. Only graph and dry runs set them.
type Commands struct {
	Command        string `json:"command,omitzero"`
	UndoCommand    string `json:"undo_command,omitzero"`
	CleanupCommand string `json:"cleanup_command,omitzero"`
}

// FromFlow converts f, with its steps in declaration order.
func FromFlow(f *engine.Flow) Flow {
	settings := f.Settings
	flow := Flow{
		Name: settings.Name, File: f.File, Description: settings.Description, Version: settings.Version,
		Schedule: settings.Schedule, Timezone: settings.Timezone, Overlap: settings.Overlap,
		Params: FromParams(f.Params), Secrets: f.Secrets, Steps: make([]Node, len(f.Steps)),
	}
	for i, step := range f.Steps {
		flow.Steps[i] = fromNode(step)
	}
	return flow
}

func FromParams(declared []engine.Param) []Param {
	params := make([]Param, len(declared))
	for i, p := range declared {
		params[i] = Param{Name: p.Name, Type: p.Type, Required: p.Default == nil, Default: Value{p.Default}, Help: p.Help}
		for _, choice := range p.Choices {
			params[i].Choices = append(params[i].Choices, Value{choice})
		}
	}
	return params
}

func fromNode(step *engine.Step) Node {
	node := Node{
		Name: step.Name, Action: step.Action, Needs: step.Needs, Role: step.Role, RunOn: step.RunOn,
		Conditional: step.When != "", Retries: step.Retries, Position: step.Position, Description: step.Description,
	}
	if step.Undo != nil {
		node.Undo = step.Undo.Action
	}
	if step.Cleanup != nil {
		node.Cleanup = step.Cleanup.Action
	}
	return node
}
