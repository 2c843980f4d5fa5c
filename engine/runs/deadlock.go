package runs

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// The interval between the checks of a queued child run doubles from the first of these to the second.
const minDeadlockInterval, maxDeadlockInterval = time.Second, 8 * time.Second

// waitUnlessDeadlocked is waitForChild, but cancels run and returns an error if it is queued behind a run that needs
// a permit which a subflow step of ancestors holds.
func (s Subflows) waitUnlessDeadlocked(ctx context.Context, run backend.Run, child executor.Child, ancestors []engine.RunInfo) (*engine.Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	deadlockCh := make(chan error, 1)
	go func() {
		defer close(deadlockCh)
		if err := s.Service.watchForDeadlock(ctx, child.ID, ancestors); err != nil {
			deadlockCh <- err
			cancel()
		}
	}()
	report, err := waitForChild(ctx, run, child.Killed)
	cancel()
	if deadlock := <-deadlockCh; deadlock != nil && (report == nil || report.Status != engine.Success) {
		err = deadlock
	}
	return report, err
}

// watchForDeadlock returns nil when ctx ends, the run id is no longer queued, or no subflow step above it holds a shared permit.
func (s *Service) watchForDeadlock(ctx context.Context, id string, ancestors []engine.RunInfo) error {
	previous := ""
	for interval := minDeadlockInterval; host.Sleep(ctx, interval) == nil; interval = min(2*interval, maxDeadlockInterval) {
		description, isPossible, err := s.describeDeadlock(ctx, id, ancestors)
		switch {
		case err != nil:
			description = "" // the next check reads again
		case !isPossible:
			return nil
		case description != "" && description == previous: // the reads of one check are not atomic
			return errors.New(description)
		}
		previous = description
	}
	return nil
}

func (s *Service) describeDeadlock(ctx context.Context, id string, ancestors []engine.RunInfo) (description string, isPossible bool, err error) {
	if run, err := s.ReadSummary(ctx, id); err != nil || run.Status != engine.Queued {
		return "", false, err
	}
	var lineage, roots []string
	for _, run := range ancestors {
		lineage, roots = append(lineage, run.ID), append(roots, host.FindProjectRoot(filepath.Dir(run.File)))
	}
	lineage = append(lineage, id)
	for _, root := range slices.Compact(roots) {
		table, dead, err := s.ReadPools(ctx, root)
		if err != nil {
			return "", false, err
		}
		if !table.HasSubflowHolder(lineage) {
			continue
		}
		isPossible = true
		description = table.DescribeOverlapDeadlock(lineage, dead, func(id string) admission.RunWaits {
			waits, _ := s.readRunWaits(ctx, id) // a run that cannot be read counts as not blocked
			return waits
		})
		if description != "" {
			break
		}
	}
	return description, isPossible, nil
}

func (s *Service) readRunWaits(ctx context.Context, id string) (waits admission.RunWaits, err error) {
	run, err := s.ReadSummary(ctx, id)
	if err != nil || !backend.IsActive(run) {
		return waits, err
	}
	if run.Status == engine.Queued {
		waits.Runs, err = s.listAdmittedRuns(ctx, run.RunInfo)
		return waits, err
	}
	if run.Parked && !s.IsCluster() {
		ancestors, err := s.listAncestors(ctx, run.RunInfo)
		if err != nil {
			return waits, err
		}
		for _, resumed := range append(ancestors, run.RunInfo) {
			waits.ResumedThrough = append(waits.ResumedThrough, resumed.ID)
		}
	}
	report, err := s.Report(ctx, id)
	if err != nil {
		return waits, err
	}
	for _, step := range report.Steps {
		if step.ChildRun != "" && !step.Status.Ended() {
			waits.Runs = append(waits.Runs, step.ChildRun)
		}
	}
	return waits, nil
}

// listAdmittedRuns returns the IDs of the running and waiting runs in the overlap group of run.
func (s *Service) listAdmittedRuns(ctx context.Context, run engine.RunInfo) (ids []string, err error) {
	for _, status := range [...]engine.Status{engine.Running, engine.Waiting} {
		others, err := s.List(ctx, backend.Filter{Flow: run.Flow, Status: status})
		if err != nil {
			return nil, err
		}
		for _, other := range others {
			if other.OverlapKey == run.OverlapKey && other.ID != run.ID {
				ids = append(ids, other.ID)
			}
		}
	}
	return ids, nil
}
