package runs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/cache"
)

// PruneRequest selects runs to delete. A run is deleted only if both Keep and
// OlderThan allow it, so the zero value selects every run that is complete.
type PruneRequest struct {
	// Flow, if set, restricts the request to one flow.
	Flow string
	// Keep is the number of newest runs of each flow to retain.
	Keep int
	// OlderThan retains runs that ended more recently.
	OlderThan time.Duration
	// Force also selects the runs that would be listed in PruneResult.Retained.
	Force bool
	// Cache also deletes the newest cache entries of deleted runs, and the stored hashes of files.
	Cache  bool
	DryRun bool
}

// PruneResult lists what was deleted, or with DryRun what would be. Runs are newest first.
type PruneResult struct {
	Runs []engine.Summary
	// Bytes is the size of the logs and artifacts of Runs.
	Bytes int64
	// Retained are expired runs without a process that a server will resume, or that have a pending hook.
	Retained []engine.Summary
}

// IsServerRun reports whether a server resumes the run after an interruption.
// Any other interrupted run waits for the user who started it.
func IsServerRun(run engine.Summary) bool {
	return run.Served || run.Trigger == engine.TriggerAPI || run.Trigger == engine.TriggerSchedule || run.Trigger.IsEvent()
}

// Prune deletes the runs that request selects and their cache entries, and reclaims the space.
func (s *Service) Prune(ctx context.Context, request PruneRequest) (PruneResult, error) {
	candidates, err := s.List(ctx, backend.Filter{Flow: request.Flow})
	if err != nil {
		return PruneResult{}, err
	}
	result, err := s.removeExpired(ctx, request, candidates)
	if err != nil || request.DryRun {
		return result, err
	}
	if request.Flow == "" {
		if err := s.pruneAudit(ctx); err != nil {
			return result, err
		}
	}
	retainedEntries := cache.RetainedEntries
	if request.Cache {
		retainedEntries = 0
		if err := s.HashTable.Clear(); err != nil {
			return result, err
		}
	}
	if err := s.EvictCache(ctx, request.Flow, cache.NewEvictionPolicy(retainedEntries)); err != nil {
		return result, err
	}
	return result, s.Compact(ctx)
}

// ApplyRetention implements flow(keep=) when a run of flow ends. It does not compact
// the storage, so that the cost of a run does not grow with the workspace.
func (s *Service) ApplyRetention(ctx context.Context, flow string, settings engine.Settings) error {
	if settings.KeepRuns == 0 && settings.KeepFor == 0 {
		return nil
	}
	request := PruneRequest{Flow: flow, Keep: settings.KeepRuns, OlderThan: settings.KeepFor}
	candidates, err := s.listRetentionCandidates(ctx, request)
	if err != nil {
		return err
	}
	result, err := s.removeExpired(ctx, request, candidates)
	if err != nil || len(result.Runs) == 0 {
		return err
	}
	s.Log.Debug().Str("flow", flow).Int("runs", len(result.Runs)).Msg("deleted expired runs")
	return s.EvictCache(ctx, flow, cache.NewEvictionPolicy(cache.RetainedEntries))
}

// listRetentionCandidates returns, newest first, the runs that request may select. For an age limit it reads only the
// oldest runs, up to one that started within the limit, so its cost does not depend on the number of retained runs.
func (s *Service) listRetentionCandidates(ctx context.Context, request PruneRequest) ([]engine.Summary, error) {
	if request.Keep > 0 {
		return s.List(ctx, backend.Filter{Flow: request.Flow})
	}
	const initialLimit, growthFactor = 8, 8
	for limit := initialLimit; ; limit *= growthFactor {
		oldest, err := s.List(ctx, backend.Filter{Flow: request.Flow, OldestFirst: true, Limit: limit})
		if err != nil {
			return nil, err
		}
		// A start in the future is from an incorrect clock, and implies nothing about later runs.
		if now := s.Now(); len(oldest) < limit || oldest[limit-1].Started.After(now.Add(-request.OlderThan)) && !oldest[limit-1].Started.After(now) {
			slices.Reverse(oldest)
			return oldest, nil
		}
	}
}

// removeExpired deletes the runs that request selects from candidates, which are newest first.
func (s *Service) removeExpired(ctx context.Context, request PruneRequest, candidates []engine.Summary) (PruneResult, error) {
	result, err := s.selectExpired(ctx, request, candidates)
	if err == nil && len(result.Runs) > 0 && !request.DryRun {
		// Views can be rebuilt, and after a crash nothing would delete one without its run.
		err = errors.Join(s.applyEnds(ctx, result.Runs), s.deleteViews(ctx, result.Runs))
	}
	if err == nil {
		result.Runs, result.Bytes, err = s.RemoveRuns(ctx, result.Runs, request.DryRun)
	}
	return result, err
}

// applyEnds passes the ends of expired to triggers and alerts, because a deleted run has no entry in the feed.
func (s *Service) applyEnds(ctx context.Context, expired []engine.Summary) error {
	if _, err := s.Events().ConsumeFeed(ctx); err != nil || s.BeforeRemove == nil {
		return err
	}
	return s.BeforeRemove(ctx, s, expired)
}

// selectExpired fills in the result's Runs and Retained.
func (s *Service) selectExpired(ctx context.Context, request PruneRequest, candidates []engine.Summary) (result PruneResult, err error) {
	isSelected := map[string]bool{}
	for _, run := range slices.Backward(request.filterExpired(candidates, s.Now())) { // a parent is older than its children
		isUnused, err := s.isUnused(ctx, run, isSelected[run.ParentRun])
		hasWork := false
		if err == nil && isUnused && !request.Force {
			hasWork, err = s.hasRemainingWork(ctx, run)
		}
		switch {
		case errors.Is(err, backend.ErrNotFound): // another process deleted it
		case err != nil:
			return PruneResult{}, err
		case hasWork:
			result.Retained = append(result.Retained, run)
		case isUnused:
			isSelected[run.ID], result.Runs = true, append(result.Runs, run)
		}
	}
	slices.Reverse(result.Runs)
	slices.Reverse(result.Retained)
	return result, nil
}

// isUnused reports whether run is idle, and neither its event nor a parent that can be resumed depends on it.
func (s *Service) isUnused(ctx context.Context, run engine.Summary, isParentSelected bool) (bool, error) {
	if isPending, err := s.Events().IsStartPending(ctx, run.RunInfo); isPending || err != nil {
		return false, err
	}
	isIdle, err := s.IsIdle(ctx, run.ID)
	if err != nil || !isIdle || run.ParentRun == "" || isParentSelected {
		return isIdle, err
	}
	parent, err := s.ReadSummary(ctx, run.ParentRun)
	if errors.Is(err, backend.ErrNotFound) {
		return true, nil
	}
	return parent.Status == engine.Success, err
}

// hasRemainingWork reports whether an idle run will continue or has a pending hook.
func (s *Service) hasRemainingWork(ctx context.Context, run engine.Summary) (bool, error) {
	switch {
	case run.Status == engine.Success || run.Status == engine.Skipped:
		return false, nil
	case !run.Status.Ended() && IsServerRun(run):
		return true, nil
	}
	state := engine.NewState()
	_, err := s.ReadEvents(ctx, run.ID, 0, state.Replay)
	return state.HasPendingHook(), err
}

// filterExpired returns the runs that neither Keep nor OlderThan retains.
func (r PruneRequest) filterExpired(summaries []engine.Summary, now time.Time) []engine.Summary {
	// Skipped runs are counted separately, or those skipped during one long run would displace all others.
	type group struct {
		flow    string
		skipped bool
	}
	counts := map[group]int{}
	return slices.DeleteFunc(summaries, func(run engine.Summary) bool {
		key := group{run.Flow, run.Status == engine.Skipped}
		counts[key]++
		return counts[key] <= r.Keep || r.OlderThan > 0 && now.Sub(run.Updated) < r.OlderThan
	})
}
