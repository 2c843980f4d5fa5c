package worker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// A subflow task starts the child run through the client, and follows it. The child has
// its own workflow, so it continues while no worker runs the task.

// subflows implements executor.Subflows for a session.
type subflows struct {
	*session
	plan    cluster.ExecutionPlan
	project engine.Inputs
}

// newRunner returns the runner for child runs that have these refs and sources.
func (s subflows) newRunner(refs []cluster.ArtifactRef, sources []engine.Source) runs.Subflows {
	origin := s.plan.Origin
	origin.ArtifactRefs, origin.RootRun = refs, cmp.Or(origin.RootRun, s.execution.Run)
	parent := transfer.Parent{Bundle: s.plan.Bundle, Origin: &origin, SharedDirectory: s.mirror.IsShared(), Sources: sources, Project: s.project}
	return runs.Subflows{
		Service: s.worker.NewSubflowService(s.followCtx, parent),
		Parent:  s.plan.Plan.Run, Pinned: s.plan.Pinned, Refresh: s.plan.Refresh, Log: s.log.write,
	}
}

func (s subflows) Run(ctx context.Context, child executor.Child) (*engine.Report, error) {
	child.File, child.Killed = s.mirror.ToPortablePath(child.File), s.graceCtx.Done()
	sources, err := s.mirror.ReadFlowFiles(child.File)
	if err != nil {
		return nil, err
	}
	var producers []cluster.Producer
	for entry := range s.mirror.findEntries(value.AppendStored(nil, child.Params)) {
		if producer, known := s.mirror.findProducer(entry); known {
			producers = append(producers, producer)
		}
	}
	report, err := s.newRunner(s.mirror.exportRefs(producers), sources).Run(ctx, child)
	isPartiallyStarted := report != nil && report.Status == engine.Interrupted && len(report.Steps) == 0
	if isPartiallyStarted || protocol.IsError[*serviceerror.Unavailable](err) || protocol.IsError[*serviceerror.DeadlineExceeded](err) {
		// A worker or the server failed during the start. The same attempt is retried.
		return &engine.Report{Parked: true, Wake: time.Now().Add(protocol.HeartbeatInterval)}, nil
	}
	if report != nil {
		report.ArtifactDir = s.mirror.root
	}
	if err == nil {
		err = transfer.FetchChildOutputs(ctx)
	}
	return report, err
}

func (s subflows) Cancel(ctx context.Context, id string, _ <-chan struct{}) error {
	return s.newRunner(nil, nil).Cancel(ctx, id, s.graceCtx.Done())
}

// runSubflowTask runs task until the worker detaches from it. It then returns
// OutcomeParked with no delay, so that another worker continues the attempt.
func (s *session) runSubflowTask(ctx context.Context, task engine.Task) engine.Outcome {
	ctx, detach := context.WithCancelCause(ctx)
	defer detach(nil)
	defer context.AfterFunc(s.followCtx, func() { detach(runs.ErrDetached) })()
	outcome := s.runner.Run(ctx, task)
	if s.followCtx.Err() != nil && outcome.Kind != engine.OutcomeSucceeded {
		return engine.Outcome{Kind: engine.OutcomeParked, Wake: time.Now()}
	}
	return outcome
}

// listChildRefs returns references to the results of child run id and to those that it imported.
func (r publisher) listChildRefs(id string) (refs []cluster.ArtifactRef, err error) {
	s, state := r.session, engine.NewState()
	if err := s.worker.Archive.Journal().VisitEvents(s.ctx, id, -1, state.Replay); err != nil {
		return nil, err
	}
	offered := map[cluster.Producer]bool{}
	for _, step := range state.Report().Steps {
		if step.Result == nil || step.Result.Redacted {
			continue
		}
		metadata, err := r.loadMetadata(id, step.Result)
		if err != nil {
			return nil, err
		}
		stepRef := cluster.ArtifactRef{Run: id, Step: step.Step.Name, Result: step.Result}
		for _, ref := range append(slices.Clip(metadata.ArtifactRefs), stepRef) {
			if ref.OnDemand = true; !offered[ref.Producer] {
				offered[ref.Producer], refs = true, append(refs, ref)
			}
		}
	}
	return refs, nil
}
