package changes

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/sim"
)

// Unknown is the status of a run or step that depends on a result that was not recorded.
const Unknown engine.Status = "unknown"

// ReplayReport is the result of Replay.
type ReplayReport struct {
	// ReplayedCount includes the runs that would not differ.
	ReplayedCount int           `json:"replayed"`
	Runs          []ReplayedRun `json:"runs"`
	NotReplayed   []SkippedRun  `json:"not_replayed"`
}

// ReplayedRun describes how a run would differ.
type ReplayedRun struct {
	ID          string        `json:"id"`
	Started     time.Time     `json:"started"`
	Status      engine.Status `json:"status"`
	NewStatus   engine.Status `json:"new_status"`
	Differences []Difference  `json:"differences"`
	// UnknownSteps have no recorded result, or depend on a step that has none.
	UnknownSteps []string `json:"unknown_steps"`
}

// SkippedRun is a run that cannot be replayed.
type SkippedRun struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// Replay runs the current content of file against its latest runCount ended runs.
func (a Analyzer) Replay(ctx context.Context, file string, runCount int) (report ReplayReport, err error) {
	summaries, err := a.listEndedRuns(ctx, file, runCount)
	if err != nil {
		return report, err
	}
	replayed, errs := make([]ReplayedRun, len(summaries)), make([]error, len(summaries))
	var workers sync.WaitGroup
	for worker, workerCount := 0, runtime.GOMAXPROCS(0); worker < workerCount; worker++ {
		workers.Go(func() {
			for i := worker; i < len(summaries); i += workerCount {
				replayed[i], errs[i] = a.replayRun(ctx, summaries[i].ID)
			}
		})
	}
	workers.Wait()
	for i, run := range replayed {
		if errs[i] != nil {
			report.NotReplayed = append(report.NotReplayed, SkippedRun{ID: summaries[i].ID, Reason: errs[i].Error()})
		} else if report.ReplayedCount++; len(run.Differences) > 0 {
			report.Runs = append(report.Runs, run)
		}
	}
	return report, ctx.Err()
}

func (a Analyzer) listEndedRuns(ctx context.Context, file string, runCount int) (ended []engine.Summary, err error) {
	const pageSize = 200
	for filter := (backend.Filter{File: file, Limit: pageSize}); ; {
		page, err := a.Service.List(ctx, filter)
		for _, run := range page {
			if run.Status.Ended() && run.Status != engine.Skipped && !run.Unevaluated && len(ended) < runCount {
				ended = append(ended, run)
			}
		}
		if err != nil || len(page) < pageSize || len(ended) == runCount {
			return ended, err
		}
		filter.Before = page[len(page)-1].ID
	}
}

func (a Analyzer) replayRun(ctx context.Context, id string) (run ReplayedRun, err error) {
	recording, err := a.Service.ReadRecording(ctx, id)
	if err != nil {
		return run, err
	}
	baseline, err := a.playRecording(ctx, recording)
	if err == nil {
		err = checkReproduced(recording, baseline)
	}
	if err != nil {
		return run, err
	}
	run = ReplayedRun{ID: id, Started: recording.Started, Status: recording.Status, NewStatus: engine.Failed}
	children := childReplays{byStep: map[string]ReplayedRun{}}
	playback := sim.Playback{
		Actions: a.Service.Actions, Recording: recording, Baseline: baseline.Trace,
		HasChildChanged: func(step *engine.StepReport) bool { return children.replayChild(ctx, a, step) },
	}
	var current *playedRun
	if playback.Flow, err = a.Service.EvaluateRecording(ctx, recording, a.Root, false); err == nil {
		current, err = playFlow(ctx, playback)
	}
	if err != nil {
		run.Differences = []Difference{{Kind: KindError, Detail: a.newFormatter(baseline).Text(err.Error())}}
		return run, nil
	}
	comparison := stepComparison{formatter: a.newFormatter(baseline, current), baseline: baseline, current: current, children: children.byStep}
	run.Differences, run.UnknownSteps = comparison.compareSteps()
	if run.NewStatus = current.Report.Status; !run.NewStatus.Ended() || exceedsNewTimeout(recording, baseline.flow, current.flow) {
		run.NewStatus = Unknown
	}
	if len(run.Differences) == 0 && run.NewStatus != run.Status {
		run.Differences = []Difference{{Kind: KindStatus, Before: string(run.Status), After: string(run.NewStatus), Detail: "an option of the flow or of a step changed"}}
	}
	return run, children.err
}

// checkReproduced returns an error unless the playback of the recorded sources has the recorded statuses.
func checkReproduced(recording *runs.Recording, baseline *playedRun) error {
	decided := []engine.Status{engine.Success, engine.Failed, engine.Skipped}
	for _, step := range recording.Steps {
		played := baseline.steps[step.Step.Name]
		if played != nil && played.Status != step.Status && slices.Contains(decided, step.Status) && slices.Contains(decided, played.Status) {
			return fmt.Errorf("its recorded results do not reproduce the status %s of step %q", step.Status, step.Step.Name)
		}
	}
	if baseline.Report.Status != recording.Status {
		return fmt.Errorf("its recorded results do not reproduce its status %s", recording.Status)
	}
	return nil
}

// exceedsNewTimeout reports whether the run's last execution reached the lower of two different flow timeouts.
func exceedsNewTimeout(recording *runs.Recording, before, after *engine.Flow) bool {
	activity := recording.State.Activity()
	elapsed := activity[len(activity)-1].End.Sub(activity[len(activity)-1].Start)
	isReached := func(timeout time.Duration) bool { return timeout > 0 && elapsed >= timeout }
	return before.Settings.Timeout != after.Settings.Timeout && (isReached(before.Settings.Timeout) || isReached(after.Settings.Timeout))
}

// childReplays has the replays of a run's subflows.
type childReplays struct {
	byStep map[string]ReplayedRun
	err    error
}

// replayChild reports whether the run of the subflow step would differ.
func (c *childReplays) replayChild(ctx context.Context, a Analyzer, step *engine.StepReport) bool {
	child, err := a.replayRun(ctx, step.ChildRun)
	if err != nil && step.Result != nil { // without a result, the child's run did not start or did not end
		c.err = cmp.Or(c.err, fmt.Errorf("the subflow of step %q: %w", step.Step.Name, err))
	}
	c.byStep[step.Step.Name] = child
	return len(child.Differences) > 0
}
