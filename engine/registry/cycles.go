package registry

import (
	"fmt"
	"slices"
	"strings"
)

// rejectTriggerCycles sets the error of each flow that its trigger.flow would start after its own end.
func rejectTriggerCycles(flows map[string]*Entry) {
	for name, flow := range flows {
		if err := CheckTriggerCycle(flows, name); err != nil && flow.Err == nil {
			rejected := *flow
			rejected.Err, flows[name] = err, &rejected
		}
	}
}

// CheckTriggerCycle returns an error if the flow name is part of a cycle among flows.
func CheckTriggerCycle(flows map[string]*Entry, name string) error {
	cycle := findTriggerPath(flows, name, name, map[string]bool{})
	if cycle == nil {
		return nil
	}
	return fmt.Errorf("%s: these flows trigger each other in a cycle: %s", flows[name].File, strings.Join(cycle, " -> "))
}

// findTriggerPath returns the flows from first to last, each of which triggers the next, or nil if there is no such path.
func findTriggerPath(flows map[string]*Entry, first, last string, visited map[string]bool) []string {
	if visited[last] || flows[last] == nil {
		return nil
	}
	visited[last] = true
	for _, spec := range flows[last].Triggers {
		if slices.Contains(spec.Flows, first) {
			return []string{first, last}
		}
		for _, upstream := range spec.Flows {
			if path := findTriggerPath(flows, first, upstream, visited); path != nil {
				return append(path, last)
			}
		}
	}
	return nil
}
