package runs

import (
	"context"

	"github.com/ruflo-engine/ruflo/engine"
)

// Describe evaluates the flow of run with the stored state and with engine.LoadRequest.Describe.
func (s *Service) Describe(ctx context.Context, run engine.RunInfo) (*engine.Flow, error) {
	ctx, cancel := context.WithTimeout(ctx, EvaluationTimeout)
	defer cancel()
	return s.Load(ctx, engine.LoadRequest{
		File: run.File, DefaultName: run.Flow, RunID: run.ID, Time: run.Time, Started: run.Started, Describe: true, State: s.newStateReader(ctx),
	})
}
