package engine_test

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// failureReporter is the subset of *testing.T and *rapid.T that the tests use.
type failureReporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// fakeBackend applies events to a decider and stores its encoded history.
type fakeBackend struct {
	t       failureReporter
	state   *engine.State
	broker  *admission.Broker
	history [][]byte
	now     time.Time
	running map[string]engine.Task
	timers  []engine.Timer
	// checkpoint is that of the latest resume that had one.
	checkpoint []byte
}

func newFakeBackend(t failureReporter) *fakeBackend {
	state := engine.NewState()
	return &fakeBackend{t: t, state: state, broker: admission.NewBroker(state), now: epoch, running: map[string]engine.Task{}}
}

func (w *fakeBackend) applyEvent(event engine.Event) engine.Decision {
	event.Time = w.now
	if event.Kind == engine.TaskEnded {
		delete(w.running, event.Step)
	}
	decision := w.broker.Apply(event)
	for _, recorded := range decision.Events {
		data, err := engine.Encode(&recorded)
		if err != nil {
			w.t.Fatalf("encoding %+v: %v", recorded, err)
		}
		w.history = append(w.history, data)
	}
	for _, task := range decision.Start {
		if _, isRunning := w.running[task.Step]; isRunning {
			w.t.Fatalf("%s was started while it ran", task.Step)
		}
		w.running[task.Step] = task
	}
	w.timers = append(w.timers, decision.Timers...)
	slices.SortStableFunc(w.timers, func(a, b engine.Timer) int { return a.At.Compare(b.At) })
	return decision
}

// fireTimer advances the clock to the next timer and fires it.
func (w *fakeBackend) fireTimer() engine.Decision {
	timer := w.timers[0]
	w.timers = w.timers[1:]
	if timer.At.After(w.now) {
		w.now = timer.At
	}
	return w.applyEvent(engine.Event{Kind: engine.TimerFired, Step: timer.Step})
}

// replayHistory returns a new state that is replayed from the history.
func (w *fakeBackend) replayHistory() *engine.State { return w.replayOnto(engine.NewState()) }

func (w *fakeBackend) replayOnto(state *engine.State) *engine.State {
	for _, data := range w.history[state.Events():] {
		var event engine.Event
		if err := engine.Decode(data, &event); err != nil {
			w.t.Fatalf("decoding %s: %v", data, err)
		}
		state.Replay(event)
	}
	return state
}

// resumeRun resumes from the history alone, as after a crash.
func (w *fakeBackend) resumeRun(plan engine.Plan) engine.Decision {
	w.state, w.running, w.timers = w.replayHistory(), map[string]engine.Task{}, nil
	w.broker = admission.NewBroker(w.state)
	w.checkCheckpoint()
	checkpoint, err := w.state.Checkpoint()
	if err != nil {
		w.t.Fatalf("encoding the checkpoint: %v", err)
	} else if checkpoint != nil {
		w.checkpoint = checkpoint
	}
	decision := w.applyEvent(engine.Event{Kind: engine.RunResumed, Plan: &plan})
	w.checkCheckpoint()
	return decision
}

// checkCheckpoint compares a replay of the whole history with one that starts from the checkpoint.
func (w *fakeBackend) checkCheckpoint() {
	if w.checkpoint == nil {
		return
	}
	restored, err := engine.RestoreCheckpoint(w.checkpoint)
	if err != nil {
		w.t.Fatalf("decoding %s: %v", w.checkpoint, err)
	}
	describeState := func(state *engine.State) string {
		checkpoint, checkpointErr := state.Checkpoint()
		views := []any{state.Report(), state.StepRecords(), state.OnceRecords(), state.Running(), state.Timers(), string(checkpoint)}
		text, err := json.Marshal(views, engine.RecordOptions(), json.Deterministic(true))
		if err := errors.Join(err, checkpointErr); err != nil {
			w.t.Fatalf("encoding the state: %v", err)
		}
		return string(text)
	}
	if actual, expected := describeState(w.replayOnto(restored)), describeState(w.replayHistory()); actual != expected {
		w.t.Fatalf("the state from the checkpoint is\n%s\nexpected\n%s", actual, expected)
	}
}

func (w *fakeBackend) checkReplay() {
	w.t.Helper()
	w.checkCheckpoint()
	steps, index := w.state.Report().Steps, 0
	for step := range w.state.LazyReport().AllSteps() {
		if !reflect.DeepEqual(*step, steps[index]) {
			w.t.Fatalf("the lazy report has %+v, expected %+v", *step, steps[index])
		}
		index++
	}
	if live, stored := formatReport(w.state.Report()), formatReport(w.replayHistory().Report()); live != stored {
		w.t.Fatalf("the replayed report is\n%s\nbut the live report is\n%s", stored, live)
	}
}

func formatReport(report *engine.Report) string {
	var text strings.Builder
	fmt.Fprintln(&text, "run", report.Status, report.Error)
	for _, step := range report.Steps {
		fmt.Fprintln(&text, step.Step.Name, step.Status, step.Attempts, cmp.Or(step.Error, step.Reason), step.Kept)
	}
	return text.String()
}

func newWorkStep(name string, needs ...string) *engine.Step {
	return &engine.Step{Name: name, Template: &engine.Template{Action: "shell", Kind: engine.KindWork}, Needs: needs, Fingerprint: "command=1\n"}
}

func newHook(owner *engine.Step, role engine.Role) *engine.Step {
	hook := newWorkStep(owner.Name + "/" + string(role))
	hook.Role = role
	return hook
}
