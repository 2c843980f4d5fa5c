package modeltest

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// logf adds a line to the trace that a failed case prints.
func (s *scenario) logf(format string, args ...any) {
	s.trace = append(s.trace, fmt.Sprintf(format, args...))
}

// formatTrace omits the repeats of a resume that makes no progress.
func (s *scenario) formatTrace() string {
	operations := strings.Split(strings.Join(s.trace, "\n"), "\nresume")
	return strings.Join(slices.Compact(operations), "\nresume")
}

// logChangedLines adds the lines of the flow files that s.files does not have.
func (s *scenario) logChangedLines(files map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if filepath.Ext(name) != ".star" || files[name] == s.files[name] {
			continue
		}
		for line := range strings.Lines(files[name]) {
			if !strings.Contains(s.files[name], line) {
				s.logf("    %9s | %s", name, strings.TrimSuffix(line, "\n"))
			}
		}
	}
}

func (e *execution) recordCall(effect string, attempt *action.Attempt, fault faultKind) {
	call := effect + "(" + strings.TrimSpace(attempt.Args.String("key")+" "+attempt.Args.String("id")) + ")"
	if fault != "" {
		call += "[" + string(fault) + "]"
	}
	e.calls = append(e.calls, call)
}

func (e *execution) logResult() {
	if len(e.calls) > 0 {
		e.logf("    calls: %s", strings.Join(e.calls, " "))
	}
	var steps []string
	for _, key := range e.snapshot.keys {
		step := e.snapshot.steps[key]
		text := key + "=" + string(step.Status)
		if step.Kept {
			text += ",kept"
		}
		if step.Cached {
			text += ",cached"
		}
		steps = append(steps, text)
	}
	e.logf("    %s: %s", e.snapshot.root.Status, strings.Join(steps, " "))
	if message := e.snapshot.root.Error; message != "" && !strings.HasSuffix(message, errInjected.Error()) {
		e.logf("    error: %s", message)
	}
}
