package replay

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func (w *testGenerator) buildMocks() (mocks value.Dict) {
	for i := range w.report.Steps {
		step := &w.report.Steps[i]
		index := slices.IndexFunc(w.suite.Actions, func(d *action.Definition) bool { return d.Name == step.Action })
		if index < 0 || len(step.AttemptRecords) == 0 {
			continue
		}
		if definition := w.suite.Actions[index]; slices.Contains([]engine.Kind{"", engine.KindWork, engine.KindSubflow}, definition.Kind) {
			mocks = appendEntry(mocks, step.Step.Name, unwrapSingleton(w.buildResponses(step, definition)))
		}
	}
	return mocks
}

func unwrapSingleton(items value.List) value.Value {
	if _, isList := items[0].(value.List); len(items) == 1 && !isList {
		return items[0]
	}
	return items
}

// buildResponses returns one response per attempt, omitting attempts beyond the retry limit, which only a resume
// causes.
func (w *testGenerator) buildResponses(step *engine.StepReport, definition *action.Definition) (responses value.List) {
	last := len(step.AttemptRecords) - 1
	for _, attempt := range step.AttemptRecords[max(last-step.Step.Retries, 0):last] {
		if attempt.Error != "" {
			responses = append(responses, w.addControlKeys(nil, step, attempt))
		}
	}
	if step.Status == engine.Cancelled && step.AttemptRecords[last].Error == "" {
		return append(responses, appendEntry(nil, "duration", value.String("365d"))) // runs until it is cancelled
	}
	response := w.addControlKeys(w.buildFields(step, definition), step, step.AttemptRecords[last])
	if step.Status == engine.Failed && len(responses) < step.Step.Retries {
		response = appendEntry(response, "permanent", value.Bool(true))
	}
	return append(responses, response)
}

// addControlKeys adds the attempt's error to response, and its duration if that can affect the run.
func (w *testGenerator) addControlKeys(response value.Dict, step *engine.StepReport, attempt engine.AttemptRecord) value.Dict {
	if attempt.Error == executor.TimeoutError(step.Step.Timeout).Error() {
		return appendEntry(nil, "timed_out", value.Bool(true))
	}
	if attempt.Error != "" {
		response = appendEntry(response, "error", value.String(attempt.Error))
	}
	duration := attempt.Ended.Sub(attempt.Started)
	isTimingSensitive := w.report.FailFast || w.report.Status == engine.Cancelled || w.flow.Settings.Timeout > 0
	if (isTimingSensitive || duration >= time.Second) && duration > 0 && (duration < step.Step.Timeout || step.Step.Timeout == 0) {
		response = appendEntry(response, "duration", formatInterval(attempt.Started, attempt.Ended))
	}
	return response
}

func (w *testGenerator) addNote(step *engine.StepReport, format string, args ...any) {
	w.notes = append(w.notes, "Step "+quoteString(step.Step.Name)+": "+fmt.Sprintf(format, args...)+".")
}

func (w *testGenerator) buildFields(step *engine.StepReport, definition *action.Definition) (fields value.Dict) {
	result := step.Result
	if result == nil {
		return nil
	}
	if result.Redacted {
		w.addNote(step, "it is sensitive, so its result is a placeholder")
		return w.buildPlaceholder(step.Step.Name, definition)
	}
	if result.Output != nil && result.Output.Size > 0 {
		fields = appendEntry(fields, "output", w.readOutput(step))
	}
	if result.Stderr != nil && result.Stderr.Size > 0 {
		fields = appendEntry(fields, "stderr", value.String(strings.ToValidUTF8(string(result.Stderr.Head), "\uFFFD")))
	}
	for _, field := range result.Fields {
		if !isImplied(definition, field) {
			fields = append(fields, field)
		}
	}
	for _, field := range result.Spilled {
		content, isSecretFree := artifact.ReadSecretFree(w.report.ArtifactDir, result, field.Artifact)
		if v, err := value.ParseStored(content); isSecretFree && err == nil {
			fields = appendEntry(fields, field.Name, v)
		} else {
			w.addNote(step, ".%s is omitted, because it is too large, is missing or contains a secret", field.Name)
		}
	}
	for i, field := range fields {
		if children, isDict := field.Value.(value.Dict); isDict && field.Key == "steps" {
			fields[i].Value = w.buildChildMocks(step, children)
		}
	}
	return w.mask.Value(fields).(value.Dict) // a secret may have been registered after this step ended
}

// isImplied reports whether field has the value that a simulation derives from the absence of "error".
func isImplied(definition *action.Definition, field value.Entry) bool {
	return slices.ContainsFunc(definition.Fields, func(declared action.Field) bool {
		return declared.Name == field.Key && declared.FailureDefault != nil && reflect.DeepEqual(declared.Default, field.Value)
	})
}

func (w *testGenerator) readOutput(step *engine.StepReport) value.Value {
	output := step.Result.Output
	if content, isSecretFree := artifact.ReadSecretFree(w.report.ArtifactDir, step.Result, output.Artifact); isSecretFree {
		return value.String(content)
	}
	if !output.Inline && output.Size > engine.InlineBytes {
		w.addNote(step, "its output is truncated, because it is too large, is missing or contains a secret")
	}
	return value.String(output.Head)
}

// buildSignals returns the signals to send: at the start of the run, or after a delay if an earlier wait timed out.
func (w *testGenerator) buildSignals() (signals value.Dict) {
	waits := slices.DeleteFunc(slices.Clone(w.report.Steps), func(step engine.StepReport) bool { return step.Action != action.WaitFor.Name })
	slices.SortStableFunc(waits, func(a, b engine.StepReport) int { return a.Ended.Compare(b.Ended) })
	var names []string
	sent, hasTimedOut := map[string]value.List{}, false
	for _, step := range waits {
		hasTimedOut = hasTimedOut || step.Status == engine.Failed || len(step.AttemptRecords) > 1
		if step.Result == nil || step.Result.Signal == "" {
			continue
		}
		name, val := step.Result.Signal, w.mask.Value(step.Result.Fields.Get("value"))
		if step.Step.Sensitive {
			w.addNote(&step, "it is sensitive, so its signal's value is a placeholder")
			val = value.String(secret.Masked)
		}
		if hasTimedOut {
			val = value.Struct{{Key: "after", Value: formatInterval(w.report.Started, step.Ended)}, {Key: "value", Value: val}}
		}
		if sent[name] == nil {
			names = append(names, name)
		}
		sent[name] = append(sent[name], val)
	}
	for _, name := range names {
		signals = appendEntry(signals, name, unwrapSingleton(sent[name]))
	}
	return signals
}

// buildChildMocks converts a subflow's .steps to mocks. It omits fields that the child stores in files, which a
// simulation must not read.
func (w *testGenerator) buildChildMocks(step *engine.StepReport, children value.Dict) (mocks value.Dict) {
	for _, child := range children {
		fields, _ := child.Value.(value.Struct)
		var mock value.Dict
		for _, field := range fields {
			pointer, _ := field.Value.(value.Struct)
			switch {
			case slices.Contains([]string{"ok", "lines", "json"}, field.Key) || value.IsNone(field.Value):
			case action.Args(pointer).Has("in_file") || field.Key == "steps":
				w.addNote(step, ".%s of its step %s is omitted", field.Key, quoteString(child.Key))
			default:
				mock = append(mock, field)
			}
		}
		mocks = appendEntry(mocks, child.Key, mock)
	}
	return mocks
}
