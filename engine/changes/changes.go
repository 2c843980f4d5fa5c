// Package changes compares runs without side effects.
//
//   - [Analyzer.Replay] compares recorded runs with what the current flow would have done (replay.go, steps.go).
//   - [Analyzer.Diff] compares two recorded runs (diff.go, cause.go).
//
// A run does not store its steps' arguments, so both recover them by a playback of its recorded sources.
package changes

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/sim"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// maxValueBytes limits the displayed size of a value.
const maxValueBytes = 2000

// Analyzer reads runs from Service. Root is engine.LoadRequest.Root.
type Analyzer struct {
	Service *runs.Service
	Root    string
}

// Kind is the type of a Difference.
type Kind string

const (
	KindAdded     Kind = "added"
	KindRemoved   Kind = "removed"
	KindStatus    Kind = "status"
	KindChanged   Kind = "changed"
	KindResult    Kind = "result"
	KindError     Kind = "error"
	KindSource    Kind = "source"
	KindParameter Kind = "parameter"
	KindVariable  Kind = "variable"
	KindState     Kind = "state"
	KindGlob      Kind = "glob"
	KindInput     Kind = "input"
	KindDuration  Kind = "duration"
)

// Difference is one difference between two runs. Its text is masked.
type Difference struct {
	Kind Kind `json:"kind"`
	// Step is empty for a difference of the whole run. A subflow's step has the form subflow/step.
	Step string `json:"step,omitzero"`
	// Name is that of the file, parameter, variable, key or field.
	Name   string `json:"name,omitzero"`
	Before string `json:"before,omitzero"`
	After  string `json:"after,omitzero"`
	// Detail is the cause of the difference, or for KindSource a unified diff.
	Detail string `json:"detail,omitzero"`
}

// playedRun is a flow with the trace of its playback.
type playedRun struct {
	*sim.Trace
	flow  *engine.Flow
	steps map[string]*engine.StepReport
}

func playFlow(ctx context.Context, playback sim.Playback) (*playedRun, error) {
	trace, err := sim.Play(ctx, playback)
	if err != nil {
		return nil, err
	}
	return &playedRun{Trace: trace, flow: playback.Flow, steps: sim.IndexSteps(trace.Report)}, nil
}

// playRecording returns the playback of the sources of recording.
func (a Analyzer) playRecording(ctx context.Context, recording *runs.Recording) (*playedRun, error) {
	flow, err := a.Service.EvaluateRecording(ctx, recording, a.Root, true)
	if err != nil {
		return nil, fmt.Errorf("cannot evaluate the recorded sources of run %s: %w", recording.ID, err)
	}
	return playFlow(ctx, sim.Playback{Flow: flow, Actions: a.Service.Actions, Recording: recording})
}

// formatter formats values with the secrets of several runs masked.
type formatter struct {
	definitions []*action.Definition
	listMasks   func() []*secret.Mask
}

func (a Analyzer) newFormatter(played ...*playedRun) formatter {
	return formatter{slices.Concat(action.Controls(), a.Service.Actions), sync.OnceValue(func() (masks []*secret.Mask) {
		for _, run := range played {
			flow := *run.flow
			flow.Secrets = slices.Concat(flow.Secrets, flow.FunctionSecrets)
			environment, _ := secret.ReadEnvironment(filepath.Dir(flow.File)) // on an error it still contains the process environment
			masks = append(masks, secret.NewMask(&flow, environment), run.Mask)
		}
		return masks
	})}
}

// Text implements action.Masker.
func (f formatter) Text(text string) string {
	for _, mask := range f.listMasks() {
		text = mask.Text(text)
	}
	return text
}

// Value implements action.Masker.
func (f formatter) Value(v value.Value) value.Value {
	for _, mask := range f.listMasks() {
		v = mask.Value(v)
	}
	return v
}

func truncateText(text string) string {
	if len(text) > maxValueBytes {
		return strings.ToValidUTF8(text[:maxValueBytes], "") + "…"
	}
	return text
}

// formatValue returns v as JSON, or "" if v is nil.
func (f formatter) formatValue(v value.Value) string {
	if v == nil {
		return ""
	}
	text, _ := value.AppendJSON(nil, f.Value(v)) // a value with no JSON form is truncated
	return truncateText(f.Text(string(text)))
}

// formatAction returns the command, URL or SQL of a, which may be nil.
func (f formatter) formatAction(a *engine.Action) string {
	return truncateText(action.Describe(f.definitions, a, f))
}

// formatActions returns the texts of two actions. If their commands are equal, it returns the arguments that differ.
func (f formatter) formatActions(before, after *engine.Action) (beforeText, afterText string) {
	beforeText, afterText = f.formatAction(before), f.formatAction(after)
	if beforeText != afterText {
		return beforeText, afterText
	}
	if before == nil || after == nil || before.Function != nil || value.HasReference(before.Args) || value.HasReference(after.Args) {
		return "", ""
	}
	formatDifferent := func(args, other value.Dict) string {
		var parts []string
		for _, argument := range args {
			if !value.AreEqual(argument.Value, other.Get(argument.Key)) {
				if _, isTemplate := argument.Value.(value.Template); isTemplate {
					argument.Value = value.String(action.FormatText(argument.Value))
				}
				parts = append(parts, argument.Key+" = "+f.formatValue(argument.Value))
			}
		}
		return strings.Join(parts, ", ")
	}
	return formatDifferent(before.Args, after.Args), formatDifferent(after.Args, before.Args)
}

// maskTainted returns d without its values if its step is tainted in one of played.
func maskTainted(d Difference, played ...*playedRun) Difference {
	if !slices.ContainsFunc(played, func(run *playedRun) bool { return run.Tainted[d.Step] }) {
		return d
	}
	texts := []*string{&d.Before, &d.After}
	if d.Kind == KindStatus {
		texts = []*string{&d.Detail}
	}
	for _, text := range texts {
		if *text != "" {
			*text = secret.Masked
		}
	}
	return d
}

// getDeclaredAction returns the unresolved action of step, or nil.
func getDeclaredAction(step *engine.Step) *engine.Action {
	if step.Work == nil {
		return nil
	}
	return step.Work.Action
}

// prefixSteps returns the differences of a subflow's run as those of the parent's step.
func prefixSteps(step string, differences []Difference) []Difference {
	for i := range differences {
		differences[i].Step = strings.TrimSuffix(step+"/"+differences[i].Step, "/")
	}
	return differences
}
