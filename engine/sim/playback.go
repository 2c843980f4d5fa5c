package sim

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// A playback reproduces the order of events instead of their times: successes come first, then failures, then the
// cancellation of the run, then timeouts.
const (
	allowedFailureDelay = time.Nanosecond
	failureDelay        = time.Microsecond
	cancelDelay         = 100 * time.Millisecond
)

// Playback is a request to run Flow against the results of Recording.
type Playback struct {
	Flow      *engine.Flow
	Actions   []*action.Definition
	Recording *runs.Recording
	// Baseline is the trace of the recorded sources. It is nil if Flow is evaluated from those.
	Baseline *Trace
	// HasChildChanged, which is required with Baseline, reports whether the run of a subflow step would differ.
	HasChildChanged func(step *engine.StepReport) bool
}

// Trace is the result of a playback. A task without a recorded result never ends, so in Report neither do the steps
// that depend on it, nor the run.
type Trace struct {
	Report *engine.Report
	// Actions has the resolved action of each step that reached one, except functions. A secret is {{$NAME}}.
	Actions map[string]*engine.Action
	// Unknown has the reason for each step whose task has no recorded result.
	Unknown map[string]string
	// Mask has the secrets that were found in the recorded results.
	Mask *secret.Mask
	// Tainted has the steps whose arguments or value may derive from a large result that contains a secret. No mask may
	// have that secret, because it may have been rotated.
	Tainted map[string]bool
}

// Play runs a playback. It only reads the recording's files.
func Play(ctx context.Context, playback Playback) (*Trace, error) {
	flow := *playback.Flow
	flow.Settings.Pools = maps.Clone(flow.Settings.Pools)
	for name, pool := range flow.Settings.Pools { // a task that never ends must not hold up independent steps
		flow.Settings.Pools[name] = engine.Pool{Size: engine.MaxSteps, PerKey: pool.PerKey}
	}
	request := runs.Simulation{Flow: &flow, Run: playback.Recording.RunInfo}
	if request.Run.Parallel = engine.MaxSteps; playback.Recording.Status == engine.Cancelled {
		request.CancelAfter = new(cancelDelay)
	}
	p := &player{
		Playback: playback, simulation: newSimulation(request, playback.Actions),
		recorded: IndexSteps(playback.Recording.Report), adopted: map[string]*engine.StepReport{}, stoppable: map[string]bool{},
		trace: Trace{Actions: map[string]*engine.Action{}, Unknown: map[string]string{}, Tainted: map[string]bool{}},
	}
	if playback.Baseline != nil {
		p.baselineSteps = IndexSteps(playback.Baseline.Report)
	}
	r := p.simulation
	r.player, r.config.Simulator, r.config.History, r.config.ArtifactDir = p, p, playerHistory{r.state, p}, playback.Recording.ArtifactDir
	if err := r.prepareRun(); err != nil {
		return nil, err
	}
	err := r.runLoop(ctx)
	p.trace.Report, p.trace.Mask = r.state.Report(), r.runner.SharedMask()
	return &p.trace, err
}

// IndexSteps returns the steps of report by name.
func IndexSteps(report *engine.Report) map[string]*engine.StepReport {
	index := make(map[string]*engine.StepReport, len(report.Steps))
	for i := range report.Steps {
		index[report.Steps[i].Step.Name] = &report.Steps[i]
	}
	return index
}

// player supplies the outcomes of a playback's tasks.
type player struct {
	Playback
	simulation              *simulation
	trace                   Trace
	recorded, baselineSteps map[string]*engine.StepReport
	// adopted has the steps that received their recorded outcome, and stoppable those that run until they are cancelled.
	adopted   map[string]*engine.StepReport
	stoppable map[string]bool
	// hasDiverged is true once a condition or a function has had another result than in the baseline.
	hasDiverged bool

	// readResults and hasReadSecret are the reads of the task of currentStep.
	currentStep   string
	readResults   []*engine.Result
	hasReadSecret bool
}

// playerHistory records the results that a task reads.
type playerHistory struct {
	engine.History
	player *player
}

func (h playerHistory) Snapshot(step string) (engine.StepSnapshot, bool) {
	snapshot, found := h.History.Snapshot(step)
	isTainted := h.player.trace.Tainted[step] && (snapshot.Step == nil || !snapshot.Step.Kind.HasSideEffects())
	if recorded := h.player.adopted[step]; recorded != nil && snapshot.Status.Ended() {
		snapshot.Attempts = recorded.Attempts
		h.player.readResults = append(h.player.readResults, snapshot.Result)
		isTainted = isTainted || h.player.mayContainSecret(snapshot.Result)
	}
	if isTainted {
		h.player.trace.Tainted[h.player.currentStep] = true
	}
	return snapshot, found
}

// mayContainSecret reports whether the flow has secrets, and result has a large value that is not known to be free of them.
func (p *player) mayContainSecret(result *engine.Result) bool {
	if result == nil || len(p.Flow.Secrets)+len(p.Flow.FunctionSecrets)+len(result.Secrets) == 0 {
		return false
	}
	return refersToChildFiles(result) || result.PatchedFields() != nil || slices.ContainsFunc(runs.SelectValueFiles(result).Files(), func(file engine.Artifact) bool {
		return file.Size > engine.InlineBytes && !slices.Contains(result.SecretFreeDigests, file.SHA256)
	})
}

// refersToChildFiles reports whether result is a subflow's, and its .steps may point to files of the child run. On a
// cluster their paths are those of a worker.
func refersToChildFiles(result *engine.Result) bool {
	found := slices.ContainsFunc(result.Spilled, func(field engine.SpilledField) bool { return field.Name == action.StepsField })
	value.Walk(result.Fields.Get(action.StepsField), func(v value.Value) {
		pointer, _ := v.(value.Struct)
		found = found || action.Args(pointer).Has("in_file")
	})
	return found
}

// Secret returns a placeholder.
func (p *player) Secret(name string) string {
	p.hasReadSecret = true
	return "{{$" + name + "}}"
}

// isSpeculative reports whether event is a cancellation or a timeout that a step with an unknown result may precede.
func (p *player) isSpeculative(event engine.Event) bool {
	if len(p.trace.Unknown) == 0 {
		return false
	}
	snapshot, _ := p.simulation.state.Snapshot(event.Step)
	return event.Kind == engine.RunCancelled || event.Kind == engine.TimerFired && snapshot.Status != engine.Waiting
}

func (p *player) startTask(ctx context.Context, task engine.Task) {
	outcome := p.runTask(ctx, task)
	if outcome.Kind == "" {
		return
	}
	snapshot, _ := p.simulation.state.Snapshot(task.Step)
	var delay time.Duration
	if outcome.Kind == engine.OutcomeFailed && snapshot.Step.AllowFailure {
		delay = allowedFailureDelay
	} else if outcome.Kind == engine.OutcomeFailed {
		delay = failureDelay
	}
	p.simulation.scheduleEnd(task.Step, delay, outcome)
}

func (p *player) stopTask(step string) {
	if recorded := p.recorded[step]; p.stoppable[step] {
		delete(p.stoppable, step)
		p.simulation.scheduleEnd(step, 0, engine.Outcome{Kind: engine.OutcomeStopped, Result: recorded.Result, Unstarted: len(recorded.AttemptRecords) == 0})
	}
}

// runTask returns the outcome of task, which is empty if the task does not end.
func (p *player) runTask(ctx context.Context, task engine.Task) engine.Outcome {
	if recorded := p.recorded[task.Step]; recorded != nil && recorded.Status == engine.Cancelled && len(recorded.AttemptRecords) == 0 {
		return p.adoptOutcome(task.Step)
	}
	isFunction := task.Action == action.Call.Name || task.Kind == engine.KindLoop
	if task.Sensitive && isFunction {
		return p.adoptUnevaluated(task)
	}
	p.currentStep, p.readResults, p.hasReadSecret = task.Step, p.readResults[:0], false
	delete(p.adopted, task.Step)
	runner := p.simulation.runner
	outcome := runner.Run(ctx, task)
	switch {
	case p.adopted[task.Step] != nil || outcome.Kind == "":
		return outcome
	case p.hasReadSecret && task.Kind != engine.KindWait,
		outcome.Kind == engine.OutcomeFailed && slices.ContainsFunc(p.readResults, p.isUnavailable):
		return p.adoptUnevaluated(task)
	case task.Kind == engine.KindWait && outcome.Kind != engine.OutcomeFailed:
		args, _ := runner.ResolveArguments(ctx, task) // Run has resolved them
		return p.performAction(task, args)
	case task.Action == action.SetState.Name || task.Action == action.DeleteState.Name:
		args, _ := runner.ResolveArguments(ctx, task) // an error is in outcome
		p.trace.Actions[task.Step] = &engine.Action{Name: task.Action, Args: args}
	}
	p.hasDiverged = p.hasDiverged || p.differsFromBaseline(task, outcome)
	return outcome
}

// isUnavailable reports whether a value of result was not stored, or its file may be unreadable.
func (p *player) isUnavailable(result *engine.Result) bool {
	return result != nil && (result.Redacted || refersToChildFiles(result)) || slices.ContainsFunc(runs.SelectValueFiles(result).Files(), func(file engine.Artifact) bool {
		return artifact.CheckFile(p.Recording.ArtifactDir, file) != nil
	}) || (&artifact.PatchVerifier{Root: p.Recording.ArtifactDir}).Verify(result) != nil
}

func (p *player) differsFromBaseline(task engine.Task, outcome engine.Outcome) bool {
	baseline := p.baselineSteps[task.Step]
	switch {
	case baseline == nil:
		return p.Baseline != nil
	case outcome.Kind == engine.OutcomeFailed:
		return baseline.Status != engine.Failed
	case task.Check:
		return (outcome.Kind == engine.OutcomeConditionFalse) != (baseline.Status == engine.Skipped)
	case outcome.Result != nil:
		return baseline.Result == nil || !value.AreEqual(outcome.Result.Fields, baseline.Result.Fields)
	}
	return false
}

// Perform returns the recorded outcome of an action with side effects, if the action is unchanged.
func (p *player) Perform(_ context.Context, task engine.Task, _ *action.Definition, args action.Args) engine.Outcome {
	return p.performAction(task, value.Dict(args))
}

func (p *player) performAction(task engine.Task, args value.Dict) engine.Outcome {
	performed := &engine.Action{Name: task.Action, Kind: task.Kind, Args: args}
	if p.trace.Actions[task.Step] = performed; p.Baseline == nil {
		return p.adoptOutcome(task.Step)
	}
	previous, recorded := p.Baseline.Actions[task.Step], p.recorded[task.Step]
	if previous == nil || recorded == nil {
		return p.adoptUnevaluated(task)
	}
	if reason := DescribeActionChange(previous, performed); reason != "" {
		return p.markUnknown(task.Step, reason)
	}
	if reason := p.describeContextChange(task.Step); reason != "" {
		return p.markUnknown(task.Step, reason)
	}
	if task.Kind == engine.KindSubflow && recorded.ChildRun != "" && p.HasChildChanged(recorded) {
		return p.markUnknown(task.Step, "the subflow's run would differ")
	}
	return p.adoptOutcome(task.Step)
}

// adoptUnevaluated returns the recorded outcome of a task whose arguments cannot be compared, because it needs a value
// that is not stored. That requires the same declaration, and the same results of all steps so far.
func (p *player) adoptUnevaluated(task engine.Task) engine.Outcome {
	recorded := p.recorded[task.Step]
	if recorded == nil || recorded.Status == engine.Blocked || recorded.Status == engine.Skipped && !task.Check {
		return p.markUnknown(task.Step, "it did not run then")
	}
	if reason := p.describeDeclarationChange(task); reason != "" {
		return p.markUnknown(task.Step, reason)
	}
	switch {
	case task.Check && recorded.Status == engine.Skipped:
		return engine.Outcome{Kind: engine.OutcomeConditionFalse}
	case task.Check && (recorded.Status != engine.Failed || len(recorded.AttemptRecords) > 0):
		return engine.Outcome{Kind: engine.OutcomeSucceeded}
	}
	return p.adoptOutcome(task.Step)
}

func (p *player) markUnknown(step, reason string) engine.Outcome {
	p.trace.Unknown[step] = reason
	return engine.Outcome{}
}

// adoptOutcome returns the final recorded outcome of step, which includes all its retries.
func (p *player) adoptOutcome(step string) engine.Outcome {
	recorded := p.recorded[step]
	if recorded == nil {
		return p.markUnknown(step, "it did not run then")
	}
	p.adopted[step] = recorded
	switch recorded.Status {
	case engine.Success:
		isLastRound := recorded.Round >= 0 && p.recorded[recorded.Parent].Status == engine.Success &&
			p.recorded[recorded.Parent+"/"+strconv.Itoa(recorded.Round+1)] == nil
		return engine.Outcome{Kind: engine.OutcomeSucceeded, Result: recorded.Result, Done: isLastRound}
	case engine.Failed:
		// A step that failed before its action started has no cleanup.
		isUnstarted := recorded.Step.Cleanup != nil && p.recorded[recorded.Step.Cleanup.Name] == nil
		return engine.Outcome{
			Kind: engine.OutcomeFailed, Result: recorded.Result, Error: recorded.Error, Tail: recorded.Tail, Permanent: true, Unstarted: isUnstarted,
		}
	case engine.Cancelled:
		p.stoppable[step] = true
		return engine.Outcome{}
	}
	return p.markUnknown(step, "it did not end then")
}
