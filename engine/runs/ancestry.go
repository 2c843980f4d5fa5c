package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// maxAnnotatedChildren bounds the child runs that AnnotateChildWaits reads for one run.
const maxAnnotatedChildren = 32

// listAncestors returns the ancestors of run that still exist, root first.
func (s *Service) listAncestors(ctx context.Context, run engine.RunInfo) (ancestors []engine.RunInfo, err error) {
	for run.ParentRun != "" {
		parent, err := s.ReadSummary(ctx, run.ParentRun)
		if errors.Is(err, backend.ErrNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		run = parent.RunInfo
		ancestors = append(ancestors, run)
	}
	slices.Reverse(ancestors)
	return ancestors, nil
}

// listLineage returns the value for plan.Lineage.
func (s *Service) listLineage(ctx context.Context, plan engine.Plan) (ids []string, err error) {
	if plan.Run.ParentRun == "" || len(plan.Settings.Pools) == 0 {
		return nil, nil
	}
	ancestors, err := s.listAncestors(ctx, plan.Run)
	for _, run := range append(ancestors, plan.Run) {
		ids = append(ids, run.ID)
	}
	return ids, err
}

// FindRootRun returns the highest ancestor that is still waiting for run, or run itself.
func (s *Service) FindRootRun(ctx context.Context, run engine.Summary) (engine.Summary, error) {
	for run.ParentRun != "" {
		parent, err := s.Report(ctx, run.ParentRun)
		if errors.Is(err, backend.ErrNotFound) {
			break
		} else if err != nil {
			return run, err
		}
		if !slices.ContainsFunc(parent.Steps, func(step engine.StepReport) bool { return step.ChildRun == run.ID && !step.Status.Ended() }) {
			break
		}
		run = parent.Summary
	}
	return run, nil
}

// findSignalTarget returns the report of the nearest run at or below id that waits for the signal name, or of id if
// none does.
func (s *Service) findSignalTarget(ctx context.Context, id, name string) (target *engine.Report, err error) {
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		report, err := s.Report(ctx, queue[0])
		if errors.Is(err, backend.ErrNotFound) && queue[0] != id {
			continue // it is about to start
		} else if err != nil {
			return nil, err
		}
		target = cmp.Or(target, report)
		for _, step := range report.Steps {
			if step.ChildRun != "" && !step.Status.Ended() {
				queue = append(queue, step.ChildRun)
			} else if step.Status == engine.Waiting && step.Signal == name {
				return report, nil
			}
		}
	}
	return target, nil
}

// AnnotateChildWaits marks each running subflow step as waiting if a descendant run waits for a signal. The
// parent's history records that only after the child parks.
func (s *Service) AnnotateChildWaits(ctx context.Context, report *engine.Report) {
	for i, readCount := 0, 0; i < len(report.Steps) && readCount < maxAnnotatedChildren; i++ {
		step := &report.Steps[i]
		if step.Status != engine.Running || step.ChildRun == "" {
			continue
		}
		readCount++
		child, err := s.Report(ctx, step.ChildRun)
		if err != nil {
			continue // it is about to start
		}
		s.AnnotateChildWaits(ctx, child)
		if index := slices.IndexFunc(child.Steps, func(s engine.StepReport) bool { return s.Status == engine.Waiting && s.Signal != "" }); index >= 0 {
			waitingStep := &child.Steps[index]
			step.Status, step.Reason = engine.Waiting, "waiting for run "+child.ID
			step.Signal, step.Prompt, step.SignalRun = waitingStep.Signal, waitingStep.Prompt, child.SignalTarget(waitingStep)
		}
	}
}
