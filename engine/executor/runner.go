package executor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/cache"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// maxParamsBytes limits RUFLO_PARAMS, because execve on Linux rejects a variable of 128 KiB.
const maxParamsBytes = 120 << 10

// Runner executes the tasks of one run. It is safe for concurrent use.
type Runner struct {
	*runnerState
	config   Config
	declared map[string]*engine.Step
	// expansions maps a step name to its *expansion. targetRunners maps the name of a hookFunction's child to its *Runner.
	expansions, targetRunners sync.Map
	// loops maps the name of a running loop to its *loopState.
	loops sync.Map
}

// runnerState is the state that a Runner shares with the Runners for its hook targets.
type runnerState struct {
	resultStore
	definitions map[string]*action.Definition
	environment secret.Environment
	tracker     *cache.Tracker
	flowDir     string

	inheritedEnv func() []string
	params       func() string

	killed   chan struct{}
	killOnce sync.Once
	// fallbackResources is used if Config.Resources is nil, and is closed after shared.
	shared, fallbackResources action.Resources
}

// NewRunner returns a Runner for config. It creates no files.
func NewRunner(config Config) (*Runner, error) {
	if config.Remote == nil {
		config.Remote = noopRemote{}
	}
	if config.Log == nil {
		config.Log = func(engine.LogEntry) {}
	}
	r := &Runner{config: config, declared: indexSteps(config.Flow.Steps)}
	r.runnerState = &runnerState{
		definitions: make(map[string]*action.Definition, len(config.Actions)),
		mask:        &secret.Mask{},
		files:       artifact.NewDirectory(config.ArtifactDir),
		flowDir:     filepath.Dir(config.Flow.File),
		killed:      make(chan struct{}),
	}
	for _, definition := range slices.Concat(action.Controls(), config.Actions) {
		r.definitions[definition.Name] = definition
	}
	if r.isSimulated() {
		r.tracker = &cache.Tracker{}
		return r, nil
	}
	var err error
	if r.environment, err = secret.ReadEnvironment(r.flowDir); err != nil {
		return nil, err
	}
	r.environment.SetUploaded(config.Dotenv)
	r.mask = secret.NewMask(config.Flow, r.environment)
	r.inheritedEnv = sync.OnceValue(func() []string { return slices.DeleteFunc(r.environment.List(), isNotInherited) })
	r.params = sync.OnceValue(func() string {
		params, err := value.AppendJSON(nil, config.Flow.Inputs.Params)
		if err != nil || len(params) > maxParamsBytes {
			return ""
		}
		return string(params)
	})
	r.tracker = cache.NewTracker(config.Flow, cache.Options{
		Store: config.Cache, Run: config.Run, Remote: config.Remote, Environment: r.environment, Mask: r.mask, Artifacts: r.files,
		Hashes: config.Hashes,
	})
	if config.ProcessLock != nil {
		// Remove the private files of a killed process.
		err = os.RemoveAll(r.files.Resolve(artifact.PrivateDir))
	}
	return r, err
}

func indexSteps(steps []*engine.Step) map[string]*engine.Step {
	index := make(map[string]*engine.Step, len(steps))
	for _, step := range steps {
		index[step.Name] = step
	}
	return index
}

// WarmUp prepares the action of the flow's first step, unless the cache may replace it. It requires Config.Resources.
func (r *Runner) WarmUp() {
	if steps := r.config.Flow.Steps; len(steps) > 0 && !steps[0].Cached {
		if definition := r.definitions[steps[0].Action]; definition != nil && definition.WarmUp != nil {
			definition.WarmUp(r.config.Resources, r.config.ProcessLock)
		}
	}
}

func (r *Runner) isSimulated() bool { return r.config.Simulator != nil }

// Run executes task. If ctx is cancelled, Run returns after the task has stopped.
func (r *Runner) Run(ctx context.Context, task engine.Task) (outcome engine.Outcome) {
	defer func() {
		if panicValue := recover(); panicValue != nil {
			outcome = NewFailedOutcome(action.Permanent(action.NewPanicError(panicValue)))
		}
		if outcome.Kind == engine.OutcomeFailed && ctx.Err() != nil {
			outcome.Kind, outcome.Error = engine.OutcomeStopped, ""
		}
		outcome.Error, outcome.Note = r.Mask(outcome.Error), r.Mask(outcome.Note)
	}()
	if err := ctx.Err(); err != nil {
		return newRejectedOutcome(err)
	}
	if len(task.CancelRuns) > 0 {
		return r.cancelChildRuns(ctx, task)
	}
	j, err := r.newJob(ctx, task)
	if err != nil {
		return newRejectedOutcome(err)
	}
	if task.Verify != nil {
		return j.verifyArguments(ctx)
	}
	if task.Check && task.Created != nil {
		j.Outputs, _ = j.resolvePaths("outputs", j.step.Work.Outputs) // an earlier stage has resolved them
		outcome.Kind, j.created = engine.OutcomeSucceeded, task.Created
		j.renameCreatedOutputs(&outcome)
		return outcome
	}
	if task.Check {
		return j.evaluateCondition()
	}
	outcome = j.run(ctx)
	j.finishOutputs(ctx, &outcome)
	outcome.Dependencies = j.Dependencies
	if outcome.Kind == engine.OutcomeSucceeded && j.canReleaseWork() {
		j.step.Work = nil
	}
	outcome.Done = outcome.Kind == engine.OutcomeSucceeded && j.stage.done
	if task.Sensitive && outcome.Result != nil && !r.isSimulated() {
		outcome.Result = r.redactResult(task.Step, outcome.Result)
	}
	return outcome
}

// NewFailedOutcome returns the outcome of an attempt that failed with err.
func NewFailedOutcome(err error) engine.Outcome {
	outcome := engine.Outcome{Kind: engine.OutcomeFailed, Error: err.Error()}
	if failure, ok := errors.AsType[*action.Failure](err); ok {
		outcome.Permanent, outcome.Delay, outcome.Code = failure.Permanent, failure.RetryAfter, failure.Code
	}
	return outcome
}

// newRejectedOutcome returns the outcome of a task that failed permanently before it started.
func newRejectedOutcome(err error) engine.Outcome {
	return engine.Outcome{Kind: engine.OutcomeFailed, Error: err.Error(), Permanent: true, Unstarted: true}
}

// logOutput logs text, which must already be masked.
func (r *Runner) logOutput(step string, attempt int, stream, text string) {
	r.config.Log(newOutputEntry(step, attempt, stream, text))
}

func newOutputEntry(step string, attempt int, stream, text string) engine.LogEntry {
	return engine.LogEntry{Time: time.Now(), Level: "info", Step: step, Attempt: attempt, Stream: stream, Message: text}
}

// readSecret rereads .env on each call, so that a retry uses a rotated secret.
func (r *Runner) readSecret(name string) (string, error) {
	if r.isSimulated() {
		return r.config.Simulator.Secret(name), nil
	}
	environment, err := secret.ReadEnvironment(r.flowDir)
	if err != nil {
		return "", err
	}
	value, err := environment.ReadSecret(name)
	r.mask.Add(value)
	return value, err
}

// MissingSecrets returns the names of the flow's secrets that cannot be read.
func (r *Runner) MissingSecrets() []string {
	return slices.DeleteFunc(slices.Clone(r.config.Flow.Secrets), func(name string) bool {
		_, err := r.readSecret(name)
		return err == nil
	})
}

// Mask masks the run's secrets in text.
func (r *Runner) Mask(text string) string { return r.mask.Text(text) }

// SharedMask returns the run's mask, for a back end that sends secrets to other Runners.
func (r *Runner) SharedMask() *secret.Mask { return r.mask }

// Kill closes the channel that Attempt.Killed returns.
func (r *Runner) Kill() { r.killOnce.Do(func() { close(r.killed) }) }

// HasLiveResources reports whether Close would stop something that a later step may use.
func (r *Runner) HasLiveResources() bool { return r.shared.HasLive() }

// Close closes the shared resources and removes temporary files. No task may be running.
func (r *Runner) Close() error {
	r.tracker.Close()
	errs := []error{r.shared.Close(), r.fallbackResources.Close()}
	if !r.isSimulated() {
		errs = append(errs, r.files.Close())
	}
	return errors.Join(errs...)
}

// ProbeCache returns the outcome of task without side effects: a cache hit, a miss with its Note, or
// the verification of a once step. For any other task the outcome is empty.
func (r *Runner) ProbeCache(ctx context.Context, task engine.Task) engine.Outcome {
	if task.Verify != nil {
		return r.Run(ctx, task)
	}
	if step := r.declared[task.Step]; step == nil || step.Work.Cache == nil || task.Check || task.CancelRuns != nil {
		return engine.Outcome{}
	}
	j, err := r.newJob(ctx, task)
	if err != nil || !j.IsCacheable() {
		return engine.Outcome{}
	}
	j.dryRun = true
	if _, _, err := j.prepareArguments(ctx); err != nil {
		return engine.Outcome{}
	}
	outcome, isHit := j.LookUp(ctx)
	if outcome.Dependencies = j.Dependencies; !isHit {
		outcome.Note = r.Mask("cache miss: " + j.MissReason)
	}
	return outcome
}

func (r *Runner) logWarning(step, message string) {
	r.config.Log(engine.LogEntry{Time: time.Now(), Level: "warn", Step: step, Message: r.Mask(message)})
}

// IsWarning reports whether an entry that a Runner logged came from a WarnFunc.
func IsWarning(entry engine.LogEntry) bool { return entry.Level == "warn" && entry.Stream == "" }

// ReadField resolves a reference to field of step.
func (r *Runner) ReadField(step, field string) (value.Value, error) {
	return (&resolver{runner: r}).readField(value.Ref{Step: step, Field: field})
}

// ResolveArguments resolves the declared arguments of task's action.
func (r *Runner) ResolveArguments(ctx context.Context, task engine.Task) (value.Dict, error) {
	j, err := r.newJob(ctx, task)
	if err != nil || j.stage.action == nil {
		return nil, err
	}
	return j.resolveDict(j.stage.action.Args)
}
