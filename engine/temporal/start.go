package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// Backend implements backend.Backend for a cluster. It needs no workspace.
type Backend struct {
	cluster.Records
	*Connection
	// ctx is cancelled to detach all followers from their runs.
	ctx context.Context
	// parent is set if the back end starts subflows.
	parent transfer.Parent
	// logCopies maps a logCopyKey to its *logCopy.
	logCopies sync.Map
}

// Open connects to a cluster and returns its run service.
func Open(ctx context.Context, config Config) (*runs.Service, error) {
	c, err := Connect(ctx, config, slog.DiscardHandler)
	if err != nil {
		return nil, err
	}
	return c.Service, nil
}

// NewSubflowService returns the run service with which a worker starts the subflows
// of parent. When ctx ends, it detaches from their runs.
func (c *Connection) NewSubflowService(ctx context.Context, parent transfer.Parent) *runs.Service {
	return runs.NewService(&Backend{Records: c.Archive.Records(), Connection: c, ctx: ctx, parent: parent}, c.Service.Config)
}

// Close ends the connection. The runs continue.
func (b *Backend) Close() error {
	b.Client.Close()
	return nil
}

func (b *Backend) ClusterStorage() string { return b.Archive.String() }

// submission is an execution that has not been stored yet.
type submission struct {
	*Backend
	session backend.Session
	load    engine.Loader
	stored  cluster.ExecutionPlan
	state   *engine.State
	// number is the cluster.Execution.Number of the execution.
	number int
	// isIDGenerated is true for a new run whose caller did not choose its ID.
	isIDGenerated bool
}

func (b *Backend) BeginStart(_ context.Context, request backend.StartRequest) (_ backend.Submission, err error) {
	s := &submission{
		Backend: b, session: request.Session, load: b.parent.WrapLoader(b.Load), state: engine.NewState(), number: 1, isIDGenerated: request.ID == "",
	}
	if b.parent.Origin != nil {
		s.stored.Origin = *b.parent.Origin
	} else {
		s.stored.Origin, err = transfer.NewOrigin(b.Root, request.File, request.Time)
	}
	return s, err
}

func (s *submission) Loader() engine.Loader { return transfer.ApplyOrigin(s.stored.Origin, s.load) }

func (s *submission) Close() {}

func (s *submission) Probe(_ context.Context, prepared *backend.PreparedRun, _ *engine.State) (func(engine.Task) engine.Outcome, error) {
	return nil, protocol.ValidateSteps(prepared.Plan.Steps)
}

func (s *submission) Submit(ctx context.Context, prepared *backend.PreparedRun) (backend.Run, error) {
	if err := protocol.ValidateSteps(prepared.Plan.Steps); err != nil {
		return nil, err
	}
	head, err := s.storePlan(ctx, cluster.Execution{Run: prepared.Plan.Run.ID, Number: s.number}, prepared, s.stored)
	if err != nil {
		return nil, err
	}
	// From here on, a cancellation would leave the run half started.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	if s.number > 1 {
		err = s.prepareResume(ctx, head, prepared)
	} else if created, createErr := s.Archive.Runs().Create(ctx, head); createErr != nil || !created {
		err = cmp.Or(createErr, backend.ErrExists)
	}
	if err != nil {
		return nil, err
	}
	var run backend.Run
	if err = backend.WriteRecords(ctx, s, prepared.Records); err == nil {
		run, err = s.admitAndStart(ctx, head, prepared)
	}
	if err != nil && s.isIDGenerated {
		return nil, errors.Join(err, s.markFailed(ctx, head.Execution.Run, err))
	}
	return run, err
}

// markFailed fails a run that did not start. Otherwise a server would recover it as
// interrupted, in addition to the new run that the caller starts.
func (b *Backend) markFailed(ctx context.Context, id string, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	head, err := b.Archive.Runs().Head(ctx, id)
	if err != nil || head.Admitted {
		return err
	}
	head.Summary.Status, head.Summary.Error = engine.Failed, cause.Error()
	return b.Archive.Runs().SetStatus(ctx, head)
}

// storePlan writes the execution plan to the archive, and uploads the bundle unless stored.Pinned is true.
func (b *Backend) storePlan(ctx context.Context, execution cluster.Execution, prepared *backend.PreparedRun, stored cluster.ExecutionPlan) (head cluster.Head, err error) {
	if stored.Plan, stored.Inputs = prepared.Plan, prepared.Flow.Inputs; !stored.Pinned {
		if stored.Bundle, err = b.parent.BuildBundle(ctx, b.Archive, b.Load, execution.Run, prepared.Flow, stored.Origin); err != nil {
			return head, err
		}
	}
	now := time.Now()
	head = cluster.Head{
		Summary:   engine.Summary{RunInfo: prepared.Plan.Run, Status: engine.Queued, Updated: now},
		Execution: execution, Launched: now, Queue: protocol.SelectWorkflowQueue(prepared.Plan.Steps),
	}
	head.ExecutionPlan, err = b.Archive.StorePayload(ctx, execution.Run, stored)
	return head, err
}

// admitAndStart records the run as skipped, or starts its workflow, which waits if it is queued.
func (s *submission) admitAndStart(ctx context.Context, head cluster.Head, prepared *backend.PreparedRun) (_ backend.Run, err error) {
	var decision admission.Decision
	if !prepared.Plan.Cancel && admission.IsExclusive(prepared.Overlap) {
		if head.TicketNumber, err = s.Archive.Queues().Enqueue(ctx, head.Summary.OverlapGroup(), head.Execution); err == nil {
			decision, err = s.DecideAdmission(ctx, head, prepared.Overlap)
		}
	}
	if err == nil && decision.Status == engine.Skipped {
		head.Summary.Status, head.Summary.Error = engine.Skipped, decision.Error
		err = s.Archive.Runs().SetStatus(ctx, head)
	} else if err == nil {
		supervision := s.session.Supervision
		head.Deferred = supervision != nil && (supervision.Defer || decision.Status == engine.Queued)
		err = s.startWorkflow(ctx, head, prepared.Plan, s.state.Events())
	}
	if err == nil && head.Deferred && decision.Status != engine.Queued {
		_, _ = s.Archive.ReadyQueue().Add(ctx, head) // the worker that checks its admission adds it too
	}
	if err != nil {
		return nil, err
	}
	if s.session.Observer != nil && decision.Status != engine.Skipped {
		s.session.Observer.Began(prepared.Plan.Run)
	}
	if blocking := decision.BlockingRun; decision.Status == engine.Queued {
		s.session.Notify(fmt.Sprintf("Queued behind run %s, which is %s.", blocking.ID, blocking.Status))
	}
	run := s.newFollower(head, s.state, s.session)
	if head.Deferred {
		run.detach()
	}
	return run, nil
}

func (b *Backend) startWorkflow(ctx context.Context, head cluster.Head, plan *engine.Plan, eventCount int) error {
	options := client.StartWorkflowOptions{
		ID: b.Prefix.FormatWorkflowID(head.Execution), TaskQueue: b.Prefix.FormatTaskQueue(head.Queue), WorkflowTaskTimeout: protocol.ComputeWorkflowTaskTimeout(len(plan.Steps) + eventCount),
		WorkflowExecutionErrorWhenAlreadyStarted: true, StaticSummary: fmt.Sprintf("%.100s", head.Summary.Flow),
	}
	// The archive guarantees that the run ID is unique, so an existing workflow belongs to a pruned run.
	if head.Execution.Number == 1 {
		options.WorkflowIDConflictPolicy = enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
	}
	_, err := b.Client.ExecuteWorkflow(ctx, options, protocol.RunWorkflow,
		protocol.Input{Execution: head.Execution, Head: head, Plan: plan}, protocol.Journal{Execution: head.Execution, EventCount: eventCount})
	switch {
	case protocol.IsError[*serviceerror.WorkflowExecutionAlreadyStarted](err):
		return backend.NewActiveError(head.Execution.Run)
	case err != nil:
		return fmt.Errorf("cannot start run %s on %s: %w", head.Execution.Run, b.Address, err)
	case head.Execution.Number > 1:
		return b.Archive.Runs().SetLaunch(ctx, head)
	}
	return nil
}
