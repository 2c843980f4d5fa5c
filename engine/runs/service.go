package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/eventqueue"
)

// Config is the part of a Service that does not depend on its back end.
type Config struct {
	Load    engine.Loader
	Actions []*action.Definition
	// Now is the clock. It defaults to time.Now.
	Now func() time.Time
	// Log receives the events that no request reports. Its zero value discards them.
	Log zerolog.Logger
	// BeforeRemove, if set, receives the runs that pruning is about to delete, newest first. An error retains them.
	BeforeRemove func(ctx context.Context, service *Service, expired []engine.Summary) error
	// AppendListing, if set, appends to buffer what is needed to print the steps of report. StoreViews stores it.
	AppendListing func(buffer []byte, report *engine.Report) []byte
	// recursion is shared by the services that are created from one Service.Config.
	recursion *recursionLimiter
}

// Service starts, resumes, cancels, reports and prunes runs on a back end. It is safe for concurrent use.
type Service struct {
	backend.Backend
	Config
	// HashTable is set by a back end that stores the hashes of files.
	HashTable *artifact.HashTable
}

func NewService(storage backend.Backend, config Config) *Service {
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.recursion == nil {
		config.recursion = &recursionLimiter{trees: map[string]*runTree{}}
	}
	return &Service{Backend: storage, Config: config}
}

// Events returns the queue of the triggers' events.
func (s *Service) Events() eventqueue.Queue { return eventqueue.Queue{Backend: s.Backend, Now: s.Now} }

// IsCluster reports whether runs execute on other processes, and so outlast this one.
func (s *Service) IsCluster() bool { return s.ClusterStorage() != "" }

// Start evaluates a flow and starts, queues or skips its run. An error means that nothing
// ran. If request.ID already names a run of the flow, Start returns that run.
func (s *Service) Start(ctx context.Context, request backend.StartRequest) (backend.Run, error) {
	if request.ID != "" {
		if err := CheckID(request.ID); err != nil {
			return nil, err
		}
		if existing, err := s.ReadSummary(ctx, request.ID); err == nil && existing.File == request.File {
			return s.Watch(ctx, request.ID, request.Session)
		}
	}
	submission, err := s.BeginStart(ctx, request)
	if err != nil {
		return nil, err
	}
	defer submission.Close()
	prepared, err := s.planStart(ctx, submission.Loader(), request)
	if err != nil {
		return nil, EvaluationError{request.File, err}
	}
	if run := prepared.Plan.Run; run.Actor != "" {
		if prepared.Records, err = s.buildAuditRecords(ctx, run, newStartEntry(run)); err != nil {
			return nil, err
		}
	}
	run, err := submission.Submit(ctx, prepared)
	if !errors.Is(err, backend.ErrExists) {
		return run, wrapEnvironmentError(request.File, err)
	}
	existing, err := s.ReadSummary(ctx, prepared.Plan.Run.ID)
	if err != nil {
		return nil, err
	}
	if existing.Flow != prepared.Plan.Run.Flow {
		return nil, backend.Conflictf("the ID %s belongs to a run of another flow, %s; choose another", existing.ID, existing.Flow)
	}
	return s.Watch(ctx, existing.ID, request.Session)
}

// Resume continues a run that has no process.
func (s *Service) Resume(ctx context.Context, request backend.ResumeRequest) (backend.Run, error) {
	submission, stored, err := s.BeginResume(ctx, &request)
	if err != nil {
		return nil, err
	}
	defer submission.Close()
	prepared, err := s.planResume(ctx, submission.Loader(), request, stored)
	if err == nil {
		err = s.auditResume(ctx, request, prepared)
	}
	if err != nil {
		return nil, err
	}
	return submission.Submit(ctx, prepared)
}

// Cancel stops a run. If the run has no process, Cancel starts an execution that only
// runs its hooks, and waits for that unless it is on a cluster.
func (s *Service) Cancel(ctx context.Context, id string) error {
	for {
		entry := AuditEntry{Action: AuditCancel, Time: s.Now().Round(0)}
		if delivered, err := s.RequestCancel(ctx, id); err != nil {
			return err
		} else if delivered {
			return s.RecordRunAudit(ctx, id, entry)
		}
		run, err := s.Resume(ctx, backend.ResumeRequest{ID: id, Pinned: true, Cancel: true})
		switch {
		case errors.Is(err, backend.ErrActive) && ctx.Err() == nil:
			continue // another request has just resumed it
		case err != nil:
			return err
		case s.IsCluster():
			run.Detach()
			return nil
		}
		return waitForHooks(ctx, run)
	}
}

func waitForHooks(ctx context.Context, run backend.Run) error {
	defer context.AfterFunc(ctx, run.Detach)()
	report, err := run.Wait()
	if err == nil && report.Status == engine.Interrupted {
		return fmt.Errorf("the cleanup of run %s was interrupted; cancel it again to finish", run.ID())
	}
	return err
}
