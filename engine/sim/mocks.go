package sim

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/spelling"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// mock contains one response per attempt for the steps that match its name.
type mock struct {
	name      string
	pattern   *regexp.Regexp
	responses []mockResponse
}

type mocks struct {
	all, patterns []*mock
	byName        map[string]*mock
}

func parseMocks(input value.Dict, types keyTypes) (mocks, error) {
	parsed := mocks{byName: map[string]*mock{}}
	for _, named := range input {
		m := &mock{name: named.Key}
		for _, item := range value.WrapInList(named.Value) {
			response, err := parseResponse(item, types)
			if err != nil {
				return parsed, fmt.Errorf("the mock %q: %w", m.name, err)
			}
			m.responses = append(m.responses, response)
		}
		if m.responses == nil {
			return parsed, fmt.Errorf("the mock %q is an empty list; expected one dict for each attempt", m.name)
		}
		if strings.Contains(m.name, "*") {
			quoted := regexp.QuoteMeta(strings.ToValidUTF8(m.name, "\uFFFD"))
			m.pattern = regexp.MustCompile("^" + strings.ReplaceAll(quoted, `\*`, ".*") + "$")
			parsed.patterns = append(parsed.patterns, m)
		}
		parsed.all, parsed.byName[m.name] = append(parsed.all, m), m
	}
	return parsed, nil
}

func (m *mock) matchesStep(step string) bool {
	return m.name == step || m.pattern != nil && m.pattern.MatchString(step)
}

// findMock returns the mock named step, or otherwise the first matching pattern, or otherwise a mock with an empty
// response.
func (all mocks) findMock(step string) *mock {
	if m := all.byName[step]; m != nil {
		return m
	}
	if index := slices.IndexFunc(all.patterns, func(m *mock) bool { return m.matchesStep(step) }); index >= 0 {
		return all.patterns[index]
	}
	return &mock{name: step, responses: []mockResponse{{}}}
}

// checkMocks rejects a mock that matches no mockable step. A skipped or blocked step is mockable.
func (r *simulation) checkMocks(report *engine.Report) error {
	// actions maps each step to the action that the simulation executes, or to "" if the step is mockable.
	actions := map[string]string{}
	var names []string
	for _, step := range report.Steps {
		name, kind := step.Step.Name, step.Step.Kind
		mayReturnAction := step.Step.Action == action.Call.Name && step.Status != engine.Success
		if names, actions[name] = append(names, name), ""; !kind.HasSideEffects() && r.responseCounts[name] == 0 && !mayReturnAction {
			actions[name] = cmp.Or(step.Action, step.Step.Action)
		}
		for _, hook := range [...]*engine.Step{step.Step.Undo, step.Step.Cleanup} {
			if hook != nil {
				names, actions[hook.Name] = append(names, hook.Name), ""
			}
		}
	}
	for step := range r.responseCounts { // a parent's retry removes its children from the report
		actions[step] = ""
	}
	for _, m := range r.mocks.all {
		if err := m.checkTarget(names, actions); err != nil {
			if report.Error != "" {
				err = fmt.Errorf("%w\n  the run failed: %s", err, report.Error)
			}
			return err
		}
	}
	return nil
}

func (m *mock) checkTarget(names []string, actions map[string]string) error {
	actionName, known := actions[m.name]
	if known && actionName == "" {
		return nil
	}
	for step, actionName := range actions {
		if actionName == "" && m.matchesStep(step) {
			return nil
		}
	}
	switch {
	case actionName == action.WaitFor.Name:
		return fmt.Errorf("the mock %q names a wait_for() step; send its signal with signals = {...}", m.name)
	case known:
		return fmt.Errorf("the mock %q names a %s() step, which has no side effects and so is executed; mock its needs or its children", m.name, actionName)
	}
	return fmt.Errorf("the mock %q matches no step with side effects%s", m.name, formatSuggestion(m.name, names))
}

// formatSuggestion returns the suffix for an error about the unknown name.
func formatSuggestion(name string, known []string) string {
	const maxNames = 12
	if match := spelling.FindNearest(name, known); match != "" {
		return fmt.Sprintf("; did you mean %q?", match)
	}
	if len(known) == 0 {
		return ""
	}
	if len(known) > maxNames {
		known = append(known[:maxNames:maxNames], "...")
	}
	return "; valid names: " + strings.Join(known, ", ")
}
