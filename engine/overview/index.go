// Package overview reduces a run of any size to views of bounded size. It does no I/O.
//
//   - index.go has [Index], which arranges the steps of a report in scopes and counts them.
//   - graph.go folds the steps of one scope into a [Graph].
//   - list.go selects and pages steps, and grid.go aligns the graphs of several runs.
package overview

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// Counts is the number of steps with each status.
type Counts map[engine.Status]int

// Statuses lists the step statuses, from the one that most needs attention.
var Statuses = []engine.Status{
	engine.Failed, engine.Waiting, engine.Running, engine.Cancelled, engine.Blocked, engine.Pending, engine.Success, engine.Skipped,
}

// Step has the fields of a step that a graph or a timeline displays.
type Step struct {
	Name         string        `json:"name"`
	Status       engine.Status `json:"status"`
	Action       string        `json:"action"`
	Attempts     int           `json:"attempts,omitzero"`
	Parent       string        `json:"parent,omitzero"`
	Role         engine.Role   `json:"role,omitzero"`
	Started      time.Time     `json:"started,omitzero"`
	Ended        time.Time     `json:"ended,omitzero"`
	Cached       bool          `json:"cached,omitzero"`
	Kept         bool          `json:"kept,omitzero"`
	AllowFailure bool          `json:"allow_failure,omitzero"`
	Reason       string        `json:"reason,omitzero"`
	Error        string        `json:"error,omitzero"`
	Signal       string        `json:"signal,omitzero"`
	Prompt       string        `json:"prompt,omitzero"`
	Wake         time.Time     `json:"wake,omitzero"`
	ChildRun     string        `json:"child_run,omitzero"`
	// ChildCount is the size of the step's own scope, and Counts covers all its descendants.
	ChildCount int    `json:"child_count,omitzero"`
	Counts     Counts `json:"counts,omitzero"`
}

// NewStep returns the fields of step, without those about its children.
func NewStep(step *engine.StepReport) Step {
	return Step{
		Name: step.Step.Name, Status: step.Status, Action: getAction(step), Attempts: step.Attempts, Parent: step.Parent, Role: step.Step.Role,
		Started: step.Started.UTC(), Ended: step.Ended.UTC(), Cached: step.Cached, Kept: step.Kept, AllowFailure: step.Step.AllowFailure,
		Reason: step.Reason, Error: step.Error, Signal: step.Signal, Prompt: step.Prompt, Wake: step.Wake.UTC(), ChildRun: step.ChildRun,
	}
}

func getAction(step *engine.StepReport) string { return cmp.Or(step.Action, step.Step.Action) }

// Index answers queries about one report, which must not change. It is safe for concurrent use.
//
// A scope is the set of steps that one graph displays: the top-level steps, which have the scope "", or the children
// of a step. An undo or cleanup hook is in the scope of its owner.
type Index struct {
	*engine.Report

	// omittedCounts has, by scope, the number of successful steps without children that Report.Steps omits.
	omittedCounts map[string]int

	buildOnce sync.Once
	// byName and scopes contain indexes of Report.Steps.
	byName map[string]int
	scopes map[string][]int

	mu     sync.Mutex
	groups map[string][]*group
}

// NewIndex does no work until the first query.
func NewIndex(report *engine.Report) *Index { return &Index{Report: report} }

// NewFlowIndex returns the index of a run of steps in which nothing has started.
func NewFlowIndex(steps []*engine.Step) *Index {
	report := &engine.Report{}
	add := func(step *engine.Step, parent string) {
		report.Steps = append(report.Steps, engine.StepReport{Step: step, Parent: parent, Status: engine.Pending})
	}
	for _, step := range steps {
		add(step, "")
		for _, hook := range []*engine.Step{step.Undo, step.Cleanup} {
			if hook != nil {
				add(hook, step.Name)
			}
		}
	}
	return NewIndex(report)
}

func (x *Index) build() {
	x.buildOnce.Do(func() {
		x.byName, x.scopes, x.groups = make(map[string]int, len(x.Steps)), map[string][]int{}, map[string][]*group{}
		for i := range x.Steps {
			x.byName[x.Steps[i].Step.Name] = i
			scope := x.getScope(i)
			x.scopes[scope] = append(x.scopes[scope], i)
		}
	})
}

// FindStep returns the index of the step name in Report.Steps.
func (x *Index) FindStep(name string) (index int, found bool) {
	x.build()
	index, found = x.byName[name]
	return index, found
}

func isHook(step *engine.StepReport) bool {
	return step.Step.Role == engine.RoleUndo || step.Step.Role == engine.RoleCleanup
}

func (x *Index) getScope(index int) string {
	step := &x.Steps[index]
	if isHook(step) {
		if owner, found := x.byName[step.Parent]; found {
			return x.Steps[owner].Parent
		}
	}
	return step.Parent
}

// describeStep returns the step at index with the counts of its descendants.
func (x *Index) describeStep(index int) Step {
	step := NewStep(&x.Steps[index])
	if step.ChildCount = len(x.scopes[step.Name]) + x.omittedCounts[step.Name]; step.ChildCount > 0 {
		step.Counts = Counts{}
		x.countScope(step.Name, step.Counts)
	}
	return step
}

// countScope adds the steps in and below scope to counts. A step with children is
// counted only if it has ended with a status that none of its children has.
func (x *Index) countScope(scope string, counts Counts) {
	if count := x.omittedCounts[scope]; count > 0 {
		counts[engine.Success] += count
	}
	for _, index := range x.scopes[scope] {
		step := &x.Steps[index]
		children := x.scopes[step.Step.Name]
		hasSameStatus := func(child int) bool { return x.Steps[child].Status == step.Status }
		if len(children) == 0 || step.Status.Ended() && !slices.ContainsFunc(children, hasSameStatus) {
			counts[step.Status]++
		}
		if len(children) > 0 {
			x.countScope(step.Step.Name, counts)
		}
	}
}

// CountSteps returns the counts of the whole run.
func (x *Index) CountSteps() Counts {
	x.build()
	counts := Counts{}
	x.countScope("", counts)
	return counts
}

// findFirstFailure returns the innermost step of the first failure in scope that is not allowed, or "".
func (x *Index) findFirstFailure(scope string) string {
	for _, index := range x.scopes[scope] {
		if step := &x.Steps[index]; step.Status == engine.Failed && !step.Step.AllowFailure {
			if inner := x.findFirstFailure(step.Step.Name); inner != "" {
				return inner
			}
			return step.Step.Name
		}
	}
	return ""
}

// Span is the period in which a set of steps ran. Ended is the latest end so far.
type Span struct {
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
}

func (x *Index) measureSpan(indexes []int) (span Span) {
	for _, index := range indexes {
		step := &x.Steps[index]
		if !step.Started.IsZero() && (span.Started.IsZero() || step.Started.Before(span.Started)) {
			span.Started = step.Started.UTC()
		}
		if step.Ended.After(span.Ended) {
			span.Ended = step.Ended.UTC()
		}
	}
	return span
}
