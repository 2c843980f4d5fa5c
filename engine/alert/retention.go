package alert

import (
	"context"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// ObserveExpired is a runs.Config.BeforeRemove. It raises the alerts for the runs in expired that no
// process has observed yet, and leaves their delivery to a command or a server.
func ObserveExpired(ctx context.Context, service *runs.Service, expired []engine.Summary) error {
	s := &Service{Runs: service}
	cursors, err := backend.ListJSON[feedCursor](ctx, service, cursorKeyPrefix, "", 0)
	targets := targetCache{}
	for _, run := range slices.Backward(expired) {
		isMonitored := slices.ContainsFunc(cursors, func(cursor backend.Record[feedCursor]) bool { return run.Updated.After(cursor.Value.Since) })
		if err != nil || service.Now().Sub(run.Updated) > maxAge || !run.HasAlerts && !isMonitored {
			continue
		}
		switch t, hasAlerts := targets.findTarget(ctx, s, run.RunInfo); {
		case !hasAlerts:
		case run.Unevaluated && t.projectErr != nil: // a server reports the project file once for all its flows
		case run.Status != engine.Interrupted:
			err = s.observeEnd(ctx, t, run)
		case len(cursors) > 0 && run.ParentRun == "": // only a workspace that has had a server reports this kind
			err = s.observeExpiredInterruption(ctx, t, run)
		}
	}
	return err
}

func (s *Service) observeExpiredInterruption(ctx context.Context, t target, run engine.Summary) error {
	current, err := s.Runs.List(ctx, backend.Filter{Flow: run.Flow, Status: engine.Interrupted})
	if err != nil {
		return err
	}
	return s.observeInterrupted(ctx, t, current, []engine.Summary{run})
}
