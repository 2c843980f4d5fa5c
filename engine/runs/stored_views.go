package runs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/overview"
)

// The views of a large run that has ended are its graph and its listing. They are derived from the history, so errors in
// reading and writing them are only logged. A run has a listing only if it has a graph.

const (
	listingKeyPrefix = "listing/"
	// minStoredViewSteps is the step count from which replaying a run would noticeably delay its display.
	minStoredViewSteps = 20_000
)

// StoreViews stores the views of report if the run is large and has ended, so that it can be displayed without a replay.
func (s *Service) StoreViews(ctx context.Context, report *engine.Report) {
	if !report.Status.Ended() || report.StepCount() < minStoredViewSteps {
		return
	}
	var listing []byte
	var rendering sync.WaitGroup
	if s.AppendListing != nil {
		rendering.Go(func() { listing = s.AppendListing(formatListingHeader(report.Summary), report) })
	}
	hasGraph := s.writeGraph(ctx, report.ID, newStoredGraph(report.Summary, overview.BuildTopLevelGraph(report)))
	if rendering.Wait(); !hasGraph || listing == nil {
		return
	}
	if err := s.UpdateRecord(ctx, listingKeyPrefix+report.ID, func([]byte) ([]byte, error) { return listing, nil }); err != nil {
		s.Log.Warn().Str("run", report.ID).Err(err).Msg("cannot store the listing")
	}
}

// formatListingHeader returns a line that changes when run is resumed, or its ID is reused.
func formatListingHeader(run engine.Summary) []byte {
	return fmt.Appendf(nil, "%d %d\n", run.Started.UnixNano(), run.Updated.UnixNano())
}

// ReadListing returns the stored result of Config.AppendListing for run, and a report without steps. Both are nil if
// there is no current listing.
func (s *Service) ReadListing(ctx context.Context, run engine.Summary) ([]byte, *engine.Report) {
	if !run.Status.Ended() {
		return nil, nil
	}
	record, err := s.ReadRecord(ctx, listingKeyPrefix+run.ID)
	if err != nil {
		s.Log.Warn().Str("run", run.ID).Err(err).Msg("cannot read the stored listing")
	}
	listing, isCurrent := bytes.CutPrefix(record, formatListingHeader(run))
	if !isCurrent {
		return nil, nil
	}
	return listing, s.BuildReport(ctx, engine.NewState(), run)
}

// deleteViews deletes the stored views of the removed runs.
func (s *Service) deleteViews(ctx context.Context, removed []engine.Summary) error {
	graphs, err := s.ListRecords(ctx, graphKeyPrefix, "", 0)
	for i := 0; i < len(graphs) && err == nil; i++ {
		id := graphs[i].Key[len(graphKeyPrefix):]
		if slices.ContainsFunc(removed, func(run engine.Summary) bool { return run.ID == id }) {
			err = errors.Join(backend.DeleteRecord(ctx, s, listingKeyPrefix+id), backend.DeleteRecord(ctx, s, graphs[i].Key))
		}
	}
	return err
}
