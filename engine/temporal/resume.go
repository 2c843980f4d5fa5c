package temporal

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// BeginResume reads the history of a run that has ended or lost its workflow.
func (b *Backend) BeginResume(ctx context.Context, request *backend.ResumeRequest) (backend.Submission, backend.StoredRun, error) {
	head, err := b.readHead(ctx, request.ID)
	if err == nil && backend.IsActive(head.Summary) {
		err = backend.NewActiveError(request.ID)
	}
	// The client that started the run may have exited before the run did.
	if err == nil && !request.DryRun {
		err = b.downloadOutputs(ctx, head, request.Notify)
	}
	if err != nil {
		return nil, backend.StoredRun{}, err
	}
	s := &submission{Backend: b, session: request.Session, state: engine.NewState(), number: head.Execution.Number + 1}
	storedRun, err := s.readStored(ctx, head)
	s.selectSources(head.Summary.File, request)
	return s, storedRun, err
}

func (s *submission) readStored(ctx context.Context, head cluster.Head) (storedRun backend.StoredRun, err error) {
	id, delivered := head.Execution.Run, cluster.DeliveredSignals{}
	if s.stored, err = head.ExecutionPlan.Open(ctx, s.Archive, id); err != nil {
		return storedRun, err
	}
	storedRun = backend.StoredRun{Summary: head.Summary, State: s.state, Inputs: &s.stored.Inputs}
	if err = s.Archive.Journal().VisitEvents(ctx, id, -1, func(event engine.Event) { s.state.Replay(event); delivered.AddEvent(event) }); err != nil {
		return storedRun, err
	}
	var errs [3]error
	storedRun.Downloads, errs[0] = s.listDownloads(ctx, id)
	storedRun.Signals, errs[1] = s.Archive.Journal().PendingSignals(ctx, id, delivered)
	storedRun.InvalidArtifacts, errs[2] = s.findInvalidArtifacts(ctx, id, s.state)
	return storedRun, cmp.Or(errs[:]...)
}

// selectSources pins request if this machine does not have file, and sets the loader accordingly.
func (s *submission) selectSources(file string, request *backend.ResumeRequest) {
	if _, err := os.Stat(file); err != nil && !request.Pinned && !s.parent.HasSubflow(file) {
		request.Pinned = true
		request.Notify(file + " is not on this machine, so the run continues with its stored sources.")
	}
	if s.parent.Origin != nil {
		s.stored.Directory = s.parent.Origin.Directory
	} else if s.stored.ShownFrom, _ = os.Getwd(); !request.Pinned { // without a working directory, paths are shown in full
		s.stored.Directory = transfer.IdentifyDirectory(file)
	}
	s.load = s.parent.WrapLoader(s.Load)
	if s.stored.Pinned, s.stored.Refresh = request.Pinned, request.Refresh; request.Pinned {
		s.load = transfer.PinScripts(s.stored.Scripts, s.Load)
	}
}

func (s *submission) listDownloads(ctx context.Context, runID string) ([]engine.Interval, error) {
	if s.parent.Origin != nil {
		return nil, nil // the client compares the files for all subflows
	}
	return transfer.ListDownloads(ctx, s.Archive.Tree(runID, s.stored.Origin))
}

func (s *submission) prepareResume(ctx context.Context, head cluster.Head, prepared *backend.PreparedRun) error {
	// Another resume may have started and ended while this one was planned.
	latest, err := s.Archive.Runs().Head(ctx, head.Execution.Run)
	switch {
	case err != nil:
		return err
	case latest.Execution.Number >= s.number:
		return backend.Conflictf("run %s has just been resumed by another process", head.Execution.Run)
	case admission.IsExclusive(prepared.Overlap):
		// A workflow that was terminated has not notified the runs queued behind it.
		return s.NotifyNextQueued(ctx, head.Summary.OverlapGroup(), 0)
	}
	return nil
}

// findInvalidArtifacts lists the succeeded steps whose files are missing from the archive or altered.
func (b *Backend) findInvalidArtifacts(ctx context.Context, id string, state *engine.State) (all []engine.InvalidArtifact, err error) {
	for _, step := range state.StepRecords() {
		if step.Status != engine.Success {
			continue
		}
		invalid, err := b.Archive.Artifacts(id).FindInvalid(ctx, step.Step.Name, step.Result)
		if err != nil {
			return nil, err
		}
		if pruned, err := b.findPrunedProducer(ctx, id, step.Result); err != nil {
			return nil, err
		} else if pruned != "" {
			invalid = append(invalid, engine.InvalidArtifact{Step: step.Step.Name, Reason: "run " + pruned + ", which had its files, was pruned"})
		}
		all = append(all, invalid...)
	}
	return all, nil
}

// findPrunedProducer returns the ID of a pruned run whose files result refers to, or "".
func (b *Backend) findPrunedProducer(ctx context.Context, run string, result *engine.Result) (string, error) {
	if result == nil || result.SidecarDigest == "" {
		return "", nil
	}
	metadata, err := cluster.Payload[protocol.ResultMetadata]{SHA256: result.SidecarDigest}.Open(ctx, b.Archive, run)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil // a step that reads the result reports the error
	}
	checkedRuns := map[string]bool{}
	for i := 0; err == nil && i < len(metadata.ArtifactRefs); i++ {
		if producerRun := metadata.ArtifactRefs[i].Run; !checkedRuns[producerRun] {
			checkedRuns[producerRun] = true
			if _, err = b.Archive.Runs().Head(ctx, producerRun); errors.Is(err, fs.ErrNotExist) {
				return producerRun, nil
			}
		}
	}
	return "", err
}
