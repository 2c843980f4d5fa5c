package runs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// Question is an unanswered wait_for(). Run.ID, Step and Attempt identify it, and no other wait.
type Question struct {
	// Root is the top-level run above Run, or Run itself.
	Run, Root      engine.RunInfo
	Step           string
	Attempt        int
	Signal, Prompt string
	// Approvers is empty if any actor may answer.
	Approvers []string
	// Deadline is zero if the wait has no timeout.
	Since, Deadline time.Time
}

// parkedQuestions are the questions of a parked run, which stay valid until its summary changes.
type parkedQuestions struct {
	summary   engine.Summary
	questions []Question
}

// ListQuestions returns the questions of run id and the runs below it or, if id is empty, of all runs. The oldest is first.
func (i *Inspector) ListQuestions(ctx context.Context, id string) (questions []Question, err error) {
	if id == "" {
		questions, err = i.collectAllQuestions(ctx)
	} else {
		questions, err = i.collectQuestions(ctx, id)
	}
	roots := map[string]engine.RunInfo{}
	for index := 0; index < len(questions) && err == nil; index++ {
		question := &questions[index]
		if _, isKnown := roots[question.Run.ID]; !isKnown {
			var ancestors []engine.RunInfo
			ancestors, err = i.service.listAncestors(ctx, question.Run)
			roots[question.Run.ID] = append(ancestors, question.Run)[0]
		}
		question.Root = roots[question.Run.ID]
	}
	slices.SortStableFunc(questions, func(a, b Question) int { return cmp.Or(a.Since.Compare(b.Since), strings.Compare(a.Run.ID, b.Run.ID)) })
	return questions, err
}

// collectQuestions returns the questions of run id and of its unfinished subflows.
func (i *Inspector) collectQuestions(ctx context.Context, id string) ([]Question, error) {
	// A subflow that is about to start has no run yet.
	if run, err := i.service.ReadSummary(ctx, id); err != nil || run.Status.Ended() {
		return nil, ignoreNotFound(err)
	}
	index, err := i.Reports.Read(ctx, id)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	questions, err := i.service.findQuestions(ctx, index.Report)
	for position := 0; position < len(index.Steps) && err == nil; position++ {
		if step := &index.Steps[position]; step.ChildRun != "" && !step.Status.Ended() {
			var below []Question
			below, err = i.collectQuestions(ctx, step.ChildRun)
			questions = append(questions, below...)
		}
	}
	return questions, err
}

func (i *Inspector) collectAllQuestions(ctx context.Context) (questions []Question, err error) {
	unfinished := map[string]engine.Summary{}
	// Running is listed twice, so that a run that changes between it and Waiting is not missed.
	for _, status := range []engine.Status{engine.Running, engine.Waiting, engine.Running, engine.Interrupted} {
		runs, err := i.service.List(ctx, backend.Filter{Status: status})
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			unfinished[run.ID] = run
		}
	}
	for _, run := range unfinished {
		own, err := i.readOwnQuestions(ctx, run)
		if ignoreNotFound(err) != nil {
			return nil, err
		}
		questions = append(questions, own...)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	maps.DeleteFunc(i.questions, func(id string, _ parkedQuestions) bool { return !unfinished[id].Parked })
	return questions, nil
}

// readOwnQuestions returns the questions of run, without those of its subflows. Callers must not modify them.
func (i *Inspector) readOwnQuestions(ctx context.Context, run engine.Summary) ([]Question, error) {
	i.mu.Lock()
	cached := i.questions[run.ID]
	i.mu.Unlock()
	if reflect.DeepEqual(cached.summary, run) {
		return cached.questions, nil
	}
	index, err := i.Reports.Read(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	questions, err := i.service.findQuestions(ctx, index.Report)
	// A signal changes the summary of a parked run only in a workspace.
	if err == nil && run.Parked && !i.service.IsCluster() {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.questions[run.ID] = parkedQuestions{run, questions}
	}
	return questions, err
}

// findQuestions returns the waits in report for which no signal is stored.
func (s *Service) findQuestions(ctx context.Context, report *engine.Report) (questions []Question, err error) {
	for position := range report.Steps {
		if step := &report.Steps[position]; isAwaitingSignal(step) && !report.Status.Ended() {
			questions = append(questions, Question{
				Run: report.RunInfo, Step: step.Step.Name, Attempt: step.Attempts, Signal: step.Signal, Prompt: step.Prompt,
				Approvers: step.Approvers, Since: step.Started, Deadline: step.Wake,
			})
		}
	}
	if len(questions) == 0 {
		return nil, nil
	}
	signals, err := s.ListSignals(ctx, report.ID)
	answeredAttempts := map[string]int{}
	for _, signal := range signals {
		answeredAttempts[signal.Step] = max(answeredAttempts[signal.Step], signal.Attempt)
	}
	return slices.DeleteFunc(questions, func(q Question) bool { return answeredAttempts[q.Step] == q.Attempt }), err
}

// isAwaitingSignal reports whether step itself, and not a subflow of it, waits for a signal.
func isAwaitingSignal(step *engine.StepReport) bool {
	return step.Status == engine.Waiting && step.Signal != "" && step.ChildRun == ""
}

func ignoreNotFound(err error) error {
	if errors.Is(err, backend.ErrNotFound) {
		return nil
	}
	return err
}
