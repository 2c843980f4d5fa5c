package modeltest

import (
	"context"
	"errors"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// snapshot has the reports of a root run and of its current child runs.
type snapshot struct {
	root *engine.Report
	// runs starts with the root, and has each parent before its children.
	runs []*runSnapshot
	// steps is indexed by node key; a hook's key ends in ".undo" or ".cleanup". keys has the order.
	steps map[string]*engine.StepReport
	keys  []string
	// answered is true once answerWaits has sent signals to these waits.
	answered bool
}

type runSnapshot struct {
	*engine.Report
	// prefix precedes the keys of the run's steps.
	prefix string
	// parentStep is nil for the root.
	parentStep *engine.StepReport
	// awaited is true if the run and all of its ancestors are waiting.
	awaited bool
}

func (r *runSnapshot) getKey(stepName string) string {
	return r.prefix + strings.ReplaceAll(stepName, "/", ".")
}

func takeSnapshot(runs *runs.Service, root *engine.Report) (snapshot, error) {
	s := snapshot{root: root, runs: []*runSnapshot{{Report: root, awaited: root.Parked}}, steps: map[string]*engine.StepReport{}}
	for runIndex := 0; runIndex < len(s.runs); runIndex++ {
		run := s.runs[runIndex]
		for stepIndex := range run.Steps {
			step := &run.Steps[stepIndex]
			key := run.getKey(step.Step.Name)
			s.steps[key], s.keys = step, append(s.keys, key)
			if step.ChildRun == "" {
				continue
			}
			child, err := runs.Report(context.Background(), step.ChildRun)
			if errors.Is(err, backend.ErrNotFound) {
				continue // the kill preceded its start
			} else if err != nil {
				return s, err
			}
			s.runs = append(s.runs, &runSnapshot{Report: child, prefix: key + ".", parentStep: step, awaited: run.awaited && step.Status == engine.Waiting})
		}
	}
	return s, nil
}

// getStatus returns Pending for a step that no report has.
func (s snapshot) getStatus(key string) engine.Status {
	if step := s.steps[key]; step != nil {
		return step.Status
	}
	return engine.Pending
}

// getValue returns the .value of a step, or missingValue.
func (s snapshot) getValue(key string) string {
	if step := s.steps[key]; step != nil && step.Result != nil {
		if value, isString := step.Result.Fields.Get("value").(value.String); isString {
			return string(value)
		}
	}
	return missingValue
}

// hasStartedHook reports whether a report has the hook of the step key.
func (s snapshot) hasStartedHook(key, hook string) bool {
	prefix := key + "." + hook
	for _, other := range s.keys {
		if strings.HasPrefix(other, prefix) {
			return true
		}
	}
	return false
}
