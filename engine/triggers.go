package engine

import (
	"fmt"
	"strings"
	"time"
)

// The triggers that flow(triggers=) declares.
const (
	TriggerFlow    Trigger = "flow"
	TriggerFile    Trigger = "file"
	TriggerWebhook Trigger = "webhook"
	TriggerPoll    Trigger = "poll"
)

// IsEvent reports whether flow(triggers=) declares t.
func (t Trigger) IsEvent() bool {
	return t == TriggerFlow || t == TriggerFile || t == TriggerWebhook || t == TriggerPoll
}

// The values of trigger.webhook(scheme=).
const (
	SchemeGitHub   = "github"
	SchemeStripe   = "stripe"
	SchemeStandard = "standard"
	SchemeBearer   = "bearer"
)

// TriggerSpec is an element of flow(triggers=). Kind selects the fields that are set.
type TriggerSpec struct {
	Kind Trigger
	// Param, unless empty, names the parameter that receives the upstream runs, the path or the request's body.
	Param string

	// Flows must each end with one of Statuses. Both are sorted.
	Flows    []string
	Statuses []Status

	Pattern   string
	StableFor time.Duration

	// Secret is the name of a secret. TypeParam, unless empty, names the parameter that receives GitHub's event type.
	Secret, Scheme, TypeParam string

	// Name is the scope of a poll's keys.
	Name  string
	Every time.Duration
	// Steps execute one poll. The value of the last is a Dict from each key to a Dict of parameters.
	Steps []*Step
}

// Describe returns a text that is unique among the triggers of a flow.
func (t TriggerSpec) Describe() string {
	switch t.Kind {
	case TriggerFlow:
		statuses := make([]string, len(t.Statuses))
		for i, status := range t.Statuses {
			statuses[i] = string(status)
		}
		return fmt.Sprintf("flow %s (%s)", strings.Join(t.Flows, " and "), strings.Join(statuses, " or "))
	case TriggerFile:
		return "file " + t.Pattern
	case TriggerWebhook:
		return fmt.Sprintf("webhook %s ($%s)", t.Scheme, t.Secret)
	}
	return strings.TrimSpace("poll " + t.Name)
}

// TriggerEvent describes the event for which a trigger started a run.
type TriggerEvent struct {
	// Key is the file's path, the poll's key, the delivery's ID, or the IDs of Runs.
	Key string `json:"key"`
	// Runs are the runs whose ends caused the event. Origins names their flows, and the flows that caused those runs.
	Runs    []string `json:"runs,omitzero"`
	Origins []string `json:"origins,omitzero"`
}
