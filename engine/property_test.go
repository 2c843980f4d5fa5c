package engine_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ruflo-engine/ruflo/engine"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a command-line flag overrides this
	os.Exit(m.Run())
}

// randomFlow is a graph with the simulated behaviour of each step.
type randomFlow struct {
	plan      engine.Plan
	behaviour map[string]behaviour
}

type behaviour struct {
	fails, conditionFalse bool
	// flaky fails the first attempt only.
	flaky        bool
	children     []*engine.Step
	rounds       int
	awaitsSignal bool
}

func drawFlow(t *rapid.T, hooks bool) *randomFlow {
	flow := &randomFlow{behaviour: map[string]behaviour{}}
	flow.plan = engine.Plan{
		Run:      engine.RunInfo{ID: "run"},
		Settings: engine.Settings{Parallel: rapid.IntRange(1, 4).Draw(t, "parallel"), Pools: map[string]engine.Pool{"db": {Size: 1}}},
		Steps:    flow.drawSteps(t, "", 8, hooks),
	}
	return flow
}

func (f *randomFlow) drawSteps(t *rapid.T, prefix string, maxSteps int, hooks bool) []*engine.Step {
	oneIn := func(n int) bool { return rapid.IntRange(1, n).Draw(t, "chance") == n }
	steps := make([]*engine.Step, rapid.IntRange(1, maxSteps).Draw(t, "steps"))
	for i := range steps {
		step, spec := newWorkStep(prefix+"s"+strconv.Itoa(i)), behaviour{}
		for _, earlier := range steps[:i] {
			if oneIn(3) {
				step.Needs = append(step.Needs, earlier.Name)
			}
		}
		step.RunOn = rapid.SampledFrom([]engine.RunOn{"", "", "", "no_failure", "failure", "always"}).Draw(t, "run_on")
		step.AllowFailure = oneIn(6)
		if oneIn(5) {
			step.When, spec.conditionFalse = "ref", oneIn(2)
		}
		switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
		case kind == 9 && maxSteps > 2:
			step.Kind, spec.children = engine.KindFunction, f.drawSteps(t, step.Name+"/", maxSteps/2, hooks)
		case kind == 8:
			step.Kind, spec.rounds = engine.KindLoop, rapid.IntRange(1, 3).Draw(t, "rounds")
		case kind == 7:
			step.Kind, spec.awaitsSignal = engine.KindWait, oneIn(2)
		default:
			if spec.fails = oneIn(6); oneIn(4) {
				step.Retries, step.RetryDelay, step.Backoff, step.MaxDelay, spec.flaky = 1, time.Second, 1, time.Hour, true
			}
			if oneIn(3) {
				step.Pool = "db"
			}
		}
		if hooks && oneIn(3) {
			step.Undo = newHook(step, engine.RoleUndo)
		}
		if hooks && oneIn(3) {
			step.Cleanup = newHook(step, engine.RoleCleanup)
		}
		steps[i], f.behaviour[step.Name] = step, spec
	}
	return steps
}

func (f *randomFlow) computeOutcome(state *engine.State, task engine.Task) engine.Outcome {
	snapshot, _ := state.Snapshot(task.Step)
	switch spec := f.behaviour[task.Step]; {
	case task.Check && spec.conditionFalse:
		return engine.Outcome{Kind: engine.OutcomeConditionFalse}
	case task.Check || task.Stage > 0:
	case snapshot.Round >= 0:
		return engine.Outcome{Kind: engine.OutcomeSucceeded, Done: snapshot.Round == f.behaviour[snapshot.Parent].rounds-1}
	case spec.children != nil:
		return engine.Outcome{Kind: engine.OutcomeExpanded, Children: spec.children, Next: &engine.Stage{Kind: engine.KindFunction}}
	case spec.rounds > 0:
		return engine.Outcome{Kind: engine.OutcomeLooping, Limit: 10}
	case spec.awaitsSignal:
		return engine.Outcome{Kind: engine.OutcomeAwaitingSignal, Signal: task.Step}
	case task.Kind == engine.KindWait:
		return engine.Outcome{Kind: engine.OutcomeSleeping, Delay: time.Minute}
	case spec.fails || spec.flaky && task.Attempt == 1:
		return engine.Outcome{Kind: engine.OutcomeFailed, Error: "boom"}
	}
	return engine.Outcome{Kind: engine.OutcomeSucceeded}
}

// runToCompletion runs w to its final status and checks each start. pickIndex selects the task that ends next, and
// cancelAt is the history length at which to cancel.
func (f *randomFlow) runToCompletion(w *fakeBackend, first engine.Decision, pickIndex func(int) int, cancelAt int) (succeeded []string) {
	stopped := map[string]bool{}
	for decision := first; ; {
		f.checkStarts(w, decision)
		for _, step := range decision.Stop {
			stopped[step] = true
		}
		switch names := slices.Sorted(maps.Keys(w.running)); {
		case decision.Finished:
			return succeeded
		case cancelAt > 0 && len(w.history) >= cancelAt:
			decision, cancelAt = w.applyEvent(engine.Event{Kind: engine.RunCancelled}), 0
		case len(names) > 0:
			task := w.running[names[pickIndex(len(names))]]
			outcome := f.computeOutcome(w.state, task)
			if stopped[task.Step] {
				outcome = engine.Outcome{Kind: engine.OutcomeStopped}
			} else if outcome.Kind == engine.OutcomeSucceeded && task.Kind == engine.KindWork {
				succeeded = append(succeeded, task.Step)
			}
			decision = w.applyEvent(engine.Event{Kind: engine.TaskEnded, Step: task.Step, Outcome: &outcome})
		case len(w.timers) > 0:
			decision = w.fireTimer()
		default:
			steps := w.state.Report().Steps
			i := slices.IndexFunc(steps, func(step engine.StepReport) bool { return step.Signal != "" })
			if i < 0 {
				w.t.Fatalf("the run is unfinished but has no task, timer or signal wait:\n%s", formatReport(w.state.Report()))
			}
			decision = w.applyEvent(engine.Event{Kind: engine.SignalReceived, Signal: &engine.Signal{Name: steps[i].Signal}})
		}
	}
}

func (f *randomFlow) checkStarts(w *fakeBackend, decision engine.Decision) {
	for _, task := range decision.Start {
		snapshot, _ := w.state.Snapshot(task.Step)
		for _, name := range snapshot.Step.Needs {
			if need, _ := w.state.Snapshot(name); !need.Status.Ended() {
				w.t.Fatalf("%s started while %s was %s", task.Step, name, need.Status)
			}
		}
	}
	runningCount, poolCount := 0, 0
	for _, task := range w.running {
		if snapshot, _ := w.state.Snapshot(task.Step); task.Kind == engine.KindWork {
			runningCount++
			if snapshot.Step.Pool != "" {
				poolCount++
			}
		}
	}
	if runningCount > f.plan.Settings.Parallel || poolCount > 1 {
		w.t.Fatalf("%d steps run concurrently, %d of them in the pool", runningCount, poolCount)
	}
}

// computeStatuses is the reference model: it computes each step's expected status sequentially.
func (f *randomFlow) computeStatuses(steps []*engine.Step, expected map[string]engine.Status) (failed bool) {
	failedOrBlocked := map[string]bool{}
	for _, step := range steps {
		has := func(status engine.Status) bool {
			return slices.ContainsFunc(step.Needs, func(need string) bool { return expected[need] == status })
		}
		spec, status := f.behaviour[step.Name], engine.Success
		blocked := slices.ContainsFunc(step.Needs, func(need string) bool { return failedOrBlocked[need] })
		met := map[engine.RunOn]bool{
			engine.OnSuccess: !blocked && !has(engine.Skipped), engine.OnNoFailure: !blocked,
			engine.OnFailure: blocked || has(engine.Failed), engine.OnAlways: true,
		}[step.RunOn]
		switch {
		case !met && blocked:
			status = engine.Blocked
		case !met || spec.conditionFalse:
			status = engine.Skipped
		case spec.fails || f.computeStatuses(spec.children, expected):
			status = engine.Failed
		}
		for round := 0; round < spec.rounds && status == engine.Success; round++ {
			expected[fmt.Sprint(step.Name, "/", round)] = engine.Success
		}
		expected[step.Name] = status
		failedOrBlocked[step.Name] = status == engine.Blocked || status == engine.Failed && !step.AllowFailure
		failed = failed || status == engine.Failed && !step.AllowFailure
	}
	return failed
}

func (f *randomFlow) checkStatuses(w *fakeBackend) {
	expected, got := map[string]engine.Status{"": engine.Success}, map[string]engine.Status{"": w.state.Summary().Status}
	if f.computeStatuses(f.plan.Steps, expected) {
		expected[""] = engine.Failed
	}
	for _, step := range w.state.Report().Steps {
		if step.Step.Role == "" {
			got[step.Step.Name] = step.Status
		}
		if step.Status == engine.Skipped && step.Reason == "" {
			w.t.Fatalf("%s was skipped with an empty Reason", step.Step.Name)
		}
	}
	if !maps.Equal(got, expected) {
		w.t.Fatalf("got      %v\nexpected %v", got, expected)
	}
}

func (f *randomFlow) startRun(t *rapid.T, cancelAt int) (*fakeBackend, []string) {
	w := newFakeBackend(t)
	pickIndex := func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "next") }
	return w, f.runToCompletion(w, w.applyEvent(engine.Event{Kind: engine.RunStarted, Plan: &f.plan}), pickIndex, cancelAt)
}

func TestRandomFlowsMatchReferenceModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flow := drawFlow(t, true)
		w, succeeded := flow.startRun(t, 0)
		flow.checkStatuses(w)
		flow.checkHooks(w, succeeded)
		w.checkReplay()
	})
}

func TestCancelledRandomFlowsRunHooks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flow := drawFlow(t, true)
		w, succeeded := flow.startRun(t, rapid.IntRange(1, 30).Draw(t, "cancel at"))
		flow.checkHooks(w, succeeded)
		w.checkReplay()
	})
}

// checkHooks verifies that each due hook ran, after the hooks of the step's dependants.
func (f *randomFlow) checkHooks(w *fakeBackend, succeeded []string) {
	report := w.state.Report()
	if progress := w.state.Progress(); progress.Ended != len(report.Steps) || strings.Contains(report.Error, "stalled") {
		w.t.Fatalf("%+v at the end of\n%s", progress, formatReport(report))
	}
	for _, step := range report.Steps {
		name, started := step.Step.Name, step.Attempts > 0
		for hook, due := range map[string]bool{
			"/undo":    started && step.Step.Undo != nil && report.Status != engine.Success,
			"/cleanup": started && step.Step.Cleanup != nil,
		} {
			index := slices.Index(succeeded, name+hook)
			if due != (index >= 0) {
				w.t.Fatalf("%s%s is due: %v, but these ran: %v", name, hook, due, succeeded)
			}
			for _, need := range step.Step.Needs {
				if needIndex := slices.Index(succeeded, need+hook); needIndex >= 0 && needIndex < max(index, slices.Index(succeeded, name)) {
					w.t.Fatalf("%s%s ran too early: %v", need, hook, succeeded)
				}
			}
		}
	}
}

func TestTruncatedHistoryResumesToSameStatuses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flow := drawFlow(t, false)
		completeRun, _ := flow.startRun(t, 0)
		for eventCount := 1; eventCount <= len(completeRun.history); eventCount++ {
			w := newFakeBackend(t)
			w.history, w.now = slices.Clone(completeRun.history[:eventCount]), completeRun.now
			before := w.replayHistory()
			for _, name := range flow.runToCompletion(w, w.resumeRun(flow.plan), func(int) int { return 0 }, 0) {
				if snapshot, _ := before.Snapshot(name); snapshot.Status == engine.Success && !followsFailure(before, snapshot) {
					t.Fatalf("history truncated to %d events, %s ran again", eventCount, name)
				}
			}
			flow.checkStatuses(w)
		}
	})
}

// followsFailure reports whether a step transitively depends on a failed step, which a resume reruns.
func followsFailure(state *engine.State, snapshot engine.StepSnapshot) bool {
	for _, name := range snapshot.Step.Needs {
		need, _ := state.Snapshot(name)
		if need.Status == engine.Failed && !need.Step.AllowFailure || followsFailure(state, need) {
			return true
		}
	}
	parent, found := state.Snapshot(snapshot.Parent)
	return found && followsFailure(state, parent)
}

func TestCancelledRunResumesToSameStatuses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flow := drawFlow(t, false)
		w, _ := flow.startRun(t, rapid.IntRange(1, 30).Draw(t, "cancel at"))
		flow.runToCompletion(w, w.resumeRun(flow.plan), func(int) int { return 0 }, 0)
		flow.checkStatuses(w)
	})
}
