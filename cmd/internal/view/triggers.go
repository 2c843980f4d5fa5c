package view

import (
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

// Trigger is an element of flow(triggers=).
type Trigger struct {
	Kind        engine.Trigger `json:"kind"`
	Description string         `json:"description"`
	Error       string         `json:"error,omitzero"`
}

// TriggerStatus is the state of a flow's triggers.
type TriggerStatus struct {
	PausedSince  time.Time `json:"paused_since,omitzero"`
	Triggers     []Trigger `json:"triggers,omitzero"`
	QueuedEvents int       `json:"queued_events,omitzero"`
	EventError   string    `json:"event_error,omitzero"`
}

// FromTriggerStatus converts the status of specs.
func FromTriggerStatus(specs []engine.TriggerSpec, status trigger.Status) TriggerStatus {
	converted := TriggerStatus{PausedSince: status.PausedSince, QueuedEvents: status.QueuedEvents, EventError: status.EventError}
	for i, message := range status.Errors {
		converted.Triggers = append(converted.Triggers, Trigger{specs[i].Kind, specs[i].Describe(), message})
	}
	return converted
}

// Event is the event for which a trigger started a run.
type Event struct {
	Key  string   `json:"key"`
	Runs []string `json:"runs,omitzero"`
}

// ListedFlow is an element of the result of "ruflo list".
type ListedFlow struct {
	Name     string `json:"name"`
	File     string `json:"file"`
	Schedule string `json:"schedule,omitzero"`
	Timezone string `json:"timezone,omitzero"`
	TriggerStatus
	NextRun time.Time       `json:"next_run,omitzero"`
	Missed  schedule.Missed `json:"missed,omitzero"`
	LastRun *Run            `json:"last_run,omitzero"`
	Error   string          `json:"error,omitzero"`
}
