package cluster

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/store/blob"
)

// Runs stores the state and index of runs, and the feed of finished runs.
type Runs struct{ archive Archive }

// Execution identifies one start or resume of a run. Each is a separate workflow.
type Execution struct {
	Run string `json:"run"`
	// Number counts from 1.
	Number int `json:"number"`
}

// Head is the current state of a run.
type Head struct {
	Summary   engine.Summary `json:"summary"`
	Execution Execution      `json:"pass"`
	// Launched is when the execution was requested. Admitted is true once it has been admitted.
	Launched time.Time `json:"launched"`
	Admitted bool      `json:"begun,omitzero"`
	// TicketNumber is its number in the queue of a flow whose runs must not overlap, or 0.
	TicketNumber int64 `json:"ticket,omitzero"`
	// Deferred is true if the execution is admitted only once a server has released it.
	Deferred bool `json:"deferred,omitzero"`
	// Queue is the task queue of the run's workflow.
	Queue         string                 `json:"queue"`
	ExecutionPlan Payload[ExecutionPlan] `json:"launch"`
}

// Create stores a new run. It returns false if the id already exists.
func (r Runs) Create(ctx context.Context, head Head) (bool, error) {
	err := r.archive.write(ctx, runKey(head.Execution.Run, "launch"), head, true)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err == nil {
		err = r.archive.Put(ctx, indexKey(head.Summary.RunInfo), blob.NewObject([]byte(head.Execution.Run)))
	}
	return true, err
}

// SetLaunch stores a client's request for a later execution.
func (r Runs) SetLaunch(ctx context.Context, head Head) error {
	return r.archive.write(ctx, runKey(head.Execution.Run, "launch"), head, false)
}

// SetStatus records the progress of an execution, and adds a run that has ended to the feed.
func (r Runs) SetStatus(ctx context.Context, head Head) error {
	err := r.archive.write(ctx, runKey(head.Execution.Run, "status"), head, false)
	if err == nil && head.Summary.Status.Ended() {
		_, err = r.archive.appendNumbered(ctx, feedDir, backend.NewFinishedRun(head.Summary))
	}
	return err
}

// Head returns the latest stored state of run id, or fs.ErrNotExist.
func (r Runs) Head(ctx context.Context, id string) (Head, error) {
	if engine.CheckName("run id", id) != nil {
		return Head{}, fs.ErrNotExist
	}
	launch, err := r.archive.read[Head](ctx, runKey(id, "launch"))
	if err != nil {
		return launch, err
	}
	status, err := r.archive.read[Head](ctx, runKey(id, "status"))
	if isNotExist(err) || err == nil && status.Execution.Number < launch.Execution.Number {
		return launch, nil
	}
	return status, err
}

// Entry is a run's index entry, which allows filtering runs without reading them.
type Entry struct{ ID, flow, file string }

// Matches reports whether the run belongs to flow and file. An empty argument matches any run.
func (e Entry) Matches(flow, file string) bool {
	return (flow == "" || e.flow == engine.Digest([]byte(flow))) && (file == "" || e.file == engine.Digest([]byte(file)))
}

func indexKey(run engine.RunInfo) string {
	return "index/" + strings.Join([]string{formatTimestamp(run.Started), engine.Digest([]byte(run.Flow)), engine.Digest([]byte(run.File)), run.ID}, ".")
}

// Index lists the runs, newest first.
func (r Runs) Index(ctx context.Context) (entries []Entry, err error) {
	names, err := r.archive.List(ctx, "index")
	for _, name := range slices.Backward(names) {
		if parts := strings.SplitN(name, ".", 4); len(parts) == 4 {
			entries = append(entries, Entry{ID: parts[3], flow: parts[1], file: parts[2]})
		}
	}
	return entries, err
}

func (r Runs) Size(ctx context.Context, id string) (int64, error) {
	return r.archive.Size(ctx, runKey(id))
}

// Remove deletes run. It deletes "launch" first, so that readers never see a partial run.
func (r Runs) Remove(ctx context.Context, run engine.RunInfo) error {
	if err := r.archive.Delete(ctx, runKey(run.ID, "launch")); err != nil {
		return err
	}
	return errors.Join(r.archive.DeleteAll(ctx, runKey(run.ID)), r.archive.Delete(ctx, indexKey(run)))
}

// feedDir contains the feed of finished runs, one object for each position.
const feedDir = "finished"

// ListFinished returns up to limit entries of the feed whose positions are above after.
func (r Runs) ListFinished(ctx context.Context, after int64, limit int) (entries []backend.FinishedRun, err error) {
	err = r.archive.visitNumbered(ctx, feedDir, after, func(position int64, entry backend.FinishedRun) (bool, error) {
		entry.Position = position
		entries = append(entries, entry)
		return len(entries) != limit, nil
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// TrimFeed deletes the feed's entries of deleted runs. It keeps the newest
// entries, so that a slow writer cannot reuse a position.
func (r Runs) TrimFeed(ctx context.Context) error {
	const retainedCount = 64
	entries, err := r.ListFinished(ctx, 0, 0)
	for i := 0; i < len(entries)-retainedCount && err == nil; i++ {
		if _, headErr := r.Head(ctx, entries[i].ID); isNotExist(headErr) {
			err = r.archive.Delete(ctx, feedDir+"/"+formatOrdinal(entries[i].Position))
		}
	}
	return err
}
