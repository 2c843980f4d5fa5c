package runs

import (
	"context"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// maxResumableScan limits ListResumable, whose cost must not grow with the history.
const maxResumableScan = 1000

// IsResumable reports whether run is unfinished, has no process, and is not suspended or deferred by a server.
func IsResumable(run engine.Summary) bool {
	return run.Parked && !IsServerRun(run) || run.Status == engine.Failed || run.Status == engine.Cancelled || run.Status == engine.Interrupted
}

// ListResumable returns the latest top-level run of each flow, if that run is resumable. It ignores skipped runs.
func (s *Service) ListResumable(ctx context.Context) (resumable []engine.Summary, err error) {
	recent, err := s.List(ctx, backend.Filter{Limit: maxResumableScan})
	seen := map[string]bool{}
	for _, run := range recent {
		if run.ParentRun != "" || run.Status == engine.Skipped || seen[run.Flow] {
			continue
		}
		if seen[run.Flow] = true; IsResumable(run) {
			resumable = append(resumable, run)
		}
	}
	return resumable, err
}

// ResolveRun returns the latest run that matches filter and for which exclude, which may be nil, is false.
// filter.Flow is tried as a complete run ID, then as a flow name, then as an ID prefix. Without a flow or
// file in filter, subflow runs are ignored.
func (s *Service) ResolveRun(ctx context.Context, filter backend.Filter, exclude func(engine.Summary) bool) (engine.Summary, error) {
	byID, lookupErr := engine.Summary{}, backend.ErrNotFound
	if filter.Flow != "" {
		if byID, lookupErr = s.Find(ctx, filter.Flow); lookupErr == nil && byID.ID == filter.Flow {
			return byID, nil
		}
	}
	for filter.Limit = 4; ; filter.Limit *= 2 {
		page, err := s.List(ctx, filter)
		if err != nil {
			return engine.Summary{}, err
		}
		for _, run := range page {
			if (filter.Flow != "" || filter.File != "" || run.ParentRun == "") && (exclude == nil || !exclude(run)) {
				return run, nil
			}
		}
		if len(page) < filter.Limit {
			return byID, lookupErr
		}
		filter.Before = page[len(page)-1].ID
	}
}
