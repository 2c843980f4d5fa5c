package runs

import (
	"context"
	"slices"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/overview"
)

// maxCachedGraphs limits the graphs of ended runs that an Inspector keeps in memory.
const maxCachedGraphs = 500

// Inspector answers the repeated queries of a server's clients, and reads again only the runs that may have changed.
// It is safe for concurrent use.
type Inspector struct {
	service *Service
	Reports *ReportCache[*overview.Index]

	mu sync.Mutex
	// graphs has the top-level graphs of ended runs, and questions those of parked runs, by run ID.
	graphs    map[string]storedGraph
	questions map[string]parkedQuestions
}

func NewInspector(service *Service) *Inspector {
	return &Inspector{
		service: service, Reports: NewReportCache(service, overview.NewIndex),
		graphs: map[string]storedGraph{}, questions: map[string]parkedQuestions{},
	}
}

// ReadIndex returns the current state of run id. A subflow step is waiting in it if a run below it has a question, and
// so is the run if it has no other running step.
func (i *Inspector) ReadIndex(ctx context.Context, id string) (*overview.Index, error) {
	index, err := i.Reports.Read(ctx, id)
	if err != nil || !backend.IsActive(index.Summary) {
		return index, err
	}
	var annotated *engine.Report
	for position := range index.Steps {
		if step := &index.Steps[position]; step.Status != engine.Running || step.ChildRun == "" {
			continue
		}
		questions, err := i.collectQuestions(ctx, index.Steps[position].ChildRun)
		if err != nil {
			return nil, err
		} else if len(questions) == 0 {
			continue
		}
		if annotated == nil {
			annotated = new(*index.Report)
			annotated.Steps = slices.Clone(annotated.Steps)
		}
		step := &annotated.Steps[position]
		step.Status, step.Reason = engine.Waiting, "waiting for run "+step.ChildRun
		step.Signal, step.Prompt, step.SignalRun = questions[0].Signal, questions[0].Prompt, questions[0].Run.ID
	}
	if annotated == nil {
		return index, nil
	}
	if index = overview.NewIndex(annotated); index.CountSteps()[engine.Running] == 0 {
		annotated.Status = engine.Waiting
	}
	return index, nil
}

// ListRuns returns the runs that match filter, with the status that ReadIndex reports. A filter by status matches and
// returns the stored status.
func (i *Inspector) ListRuns(ctx context.Context, filter backend.Filter) ([]engine.Summary, error) {
	runs, err := i.service.List(ctx, filter)
	for position, run := range runs {
		if filter.Status != "" || run.Status != engine.Running || len(run.ChildRuns) == 0 {
			continue
		}
		// A run that cannot be read keeps its stored status; its own page reports the error.
		if index, err := i.ReadIndex(ctx, run.ID); err == nil && index.Status == engine.Waiting {
			runs[position].Status = engine.Waiting
		}
	}
	return runs, err
}

// ReadGraph returns the graph of scope in run, and the summary that it belongs to.
func (i *Inspector) ReadGraph(ctx context.Context, run engine.Summary, scope string) (overview.Graph, engine.Summary, error) {
	if scope == "" && run.Status.Ended() {
		if graph, found := i.findEndedGraph(ctx, run); found {
			return graph, run, nil
		}
	}
	index, err := i.ReadIndex(ctx, run.ID)
	if err != nil {
		return overview.Graph{}, run, err
	}
	graph, found := index.BuildGraph(scope)
	if !found {
		return graph, run, NewStepNotFoundError(run.ID, scope)
	}
	if scope == "" && index.Status.Ended() {
		stored := newStoredGraph(index.Summary, graph)
		i.cacheGraph(run.ID, stored)
		if len(index.Steps) >= minStoredViewSteps {
			i.service.writeGraph(ctx, run.ID, stored)
		}
	}
	return graph, index.Summary, nil
}

func (i *Inspector) findEndedGraph(ctx context.Context, run engine.Summary) (overview.Graph, bool) {
	i.mu.Lock()
	stored := i.graphs[run.ID]
	i.mu.Unlock()
	if !stored.isCurrent(run) {
		if stored = i.service.readGraph(ctx, run.ID); !stored.isCurrent(run) {
			return overview.Graph{}, false
		}
		i.cacheGraph(run.ID, stored)
	}
	return stored.Graph, true
}

func (i *Inspector) cacheGraph(id string, stored storedGraph) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for evicted := range i.graphs { // in random order
		if len(i.graphs) < maxCachedGraphs {
			break
		}
		delete(i.graphs, evicted)
	}
	i.graphs[id] = stored
}

// ReadGrid returns the top-level nodes of runs, with one cell for each run in every row.
func (i *Inspector) ReadGrid(ctx context.Context, runs []engine.Summary) ([]overview.Row, error) {
	graphs := make([]overview.Graph, len(runs))
	for column, run := range runs {
		var err error
		if graphs[column], _, err = i.ReadGraph(ctx, run, ""); ignoreNotFound(err) != nil {
			return nil, err
		}
	}
	return overview.BuildGrid(graphs), nil
}

// NewStepNotFoundError returns the ErrNotFound for a step that run id does not have.
func NewStepNotFoundError(id, step string) error {
	return backend.NotFoundf("run %s has no step %q", id, step)
}
