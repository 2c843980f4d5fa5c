package runs

import (
	"context"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/overview"
)

const graphKeyPrefix = "graph/"

// storedGraph is the top-level graph of an ended run. It is derived from the history, so errors in reading and writing
// it are only logged.
type storedGraph struct {
	Started time.Time      `json:"started"`
	Ended   time.Time      `json:"ended"`
	Graph   overview.Graph `json:"graph"`
}

func newStoredGraph(run engine.Summary, graph overview.Graph) storedGraph {
	return storedGraph{run.Started, run.Updated, graph}
}

// isCurrent is false after run is resumed, or its ID is reused.
func (g storedGraph) isCurrent(run engine.Summary) bool {
	return g.Started.Equal(run.Started) && g.Ended.Equal(run.Updated)
}

func (s *Service) writeGraph(ctx context.Context, id string, graph storedGraph) (isStored bool) {
	err := backend.UpdateJSON(ctx, s, graphKeyPrefix+id, func(*storedGraph) (*storedGraph, error) { return &graph, nil })
	if err != nil {
		s.Log.Warn().Str("run", id).Err(err).Msg("cannot store the graph")
	}
	return err == nil
}

// readGraph returns the zero value if run id has no stored graph.
func (s *Service) readGraph(ctx context.Context, id string) storedGraph {
	graph, err := backend.ReadJSON[storedGraph](ctx, s, graphKeyPrefix+id)
	if err != nil {
		s.Log.Warn().Str("run", id).Err(err).Msg("cannot read the stored graph")
	}
	if graph == nil {
		return storedGraph{}
	}
	return *graph
}
