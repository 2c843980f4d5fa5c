package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// readHead returns the head of run id, with status Interrupted if its workflow ended without a final status.
func (c *Connection) readHead(ctx context.Context, id string) (cluster.Head, error) {
	head, err := c.Archive.Runs().Head(ctx, id)
	if errors.Is(err, fs.ErrNotExist) {
		return head, backend.NewNotFoundError(id)
	}
	if err != nil || head.Summary.Status.Ended() {
		return head, err
	}
	isStarting := !head.Admitted && time.Since(head.Launched) < 2*startTimeout
	if isRunning, err := c.IsWorkflowRunning(ctx, head.Execution, isStarting); isRunning || err != nil {
		return head, err
	}
	// The run may have ended since the first read.
	latest, err := c.Archive.Runs().Head(ctx, id)
	if latest.Execution == head.Execution && !latest.Summary.Status.Ended() {
		latest.Summary.Status = engine.Interrupted
	}
	return latest, err
}

// List returns runs, newest first.
func (c *Connection) List(ctx context.Context, filter backend.Filter) ([]engine.Summary, error) {
	entries, err := c.Archive.Runs().Index(ctx)
	if err != nil {
		return nil, err
	}
	if filter.OldestFirst {
		slices.Reverse(entries)
	}
	if filter.Before != "" {
		index := slices.IndexFunc(entries, func(entry cluster.Entry) bool { return entry.ID == filter.Before })
		if index < 0 {
			return nil, backend.NewNotFoundError(filter.Before)
		}
		entries = entries[index+1:]
	}
	entries = slices.DeleteFunc(entries, func(entry cluster.Entry) bool { return !entry.Matches(filter.Flow, filter.File) })
	return c.readSummaries(ctx, entries, filter.Status, filter.Limit)
}

func (c *Connection) readSummaries(ctx context.Context, entries []cluster.Entry, status engine.Status, limit int) (runs []engine.Summary, err error) {
	for _, entry := range entries {
		head, err := c.readHead(ctx, entry.ID)
		if errors.Is(err, backend.ErrNotFound) {
			continue // it is being pruned
		} else if err != nil {
			return nil, err
		}
		if status == "" || head.Summary.Status == status {
			if runs = append(runs, head.Summary); len(runs) == limit {
				break
			}
		}
	}
	return runs, nil
}

func (b *Backend) ListByPrefix(ctx context.Context, prefix string, limit int) ([]engine.Summary, error) {
	entries, err := b.Archive.Runs().Index(ctx)
	if err != nil {
		return nil, err
	}
	return b.readSummaries(ctx, slices.DeleteFunc(entries, func(entry cluster.Entry) bool { return !strings.HasPrefix(entry.ID, prefix) }), "", limit)
}

func (b *Backend) ListFinished(ctx context.Context, after int64, limit int) ([]backend.FinishedRun, error) {
	return b.Archive.Runs().ListFinished(ctx, after, limit)
}

func (b *Backend) ReadSummary(ctx context.Context, id string) (engine.Summary, error) {
	head, err := b.readHead(ctx, id)
	return head.Summary, err
}

func (b *Backend) ReadState(ctx context.Context, flow string) (backend.FlowState, error) {
	return b.Archive.ReadState(ctx, flow)
}

func (b *Backend) UpdateState(ctx context.Context, flow string, change func(backend.FlowState)) error {
	return b.Archive.UpdateState(ctx, flow, change)
}

func (b *Backend) ReadHashKey(ctx context.Context) ([]byte, error) {
	return cluster.Cache{Archive: b.Archive, Context: ctx}.HashKey()
}

// LastWrite is unknown on a cluster.
func (b *Backend) LastWrite() time.Time { return time.Time{} }

func (b *Backend) ReadInputs(ctx context.Context, id string) (*engine.Inputs, error) {
	head, err := b.readHead(ctx, id)
	if err != nil {
		return nil, err
	}
	prepared, err := head.ExecutionPlan.Open(ctx, b.Archive, id)
	return &prepared.Inputs, err
}

func (b *Backend) ReadEvents(ctx context.Context, id string, from int, apply func(engine.Event)) (engine.Summary, error) {
	summary, err := b.ReadSummary(ctx, id)
	if err != nil {
		return summary, err
	}
	return summary, b.Archive.Journal().VisitSegments(ctx, id, from, func(segment cluster.Segment) {
		for _, event := range segment.Events {
			apply(event)
		}
	})
}

// CompleteReport also names the queues of an active run that no worker polls.
func (b *Backend) CompleteReport(ctx context.Context, report *engine.Report, state *engine.State) {
	if report.ArtifactDir = b.Archive.Artifacts(report.ID).LocalPath(); report.ArtifactDir == "" {
		report.ArtifactDir = b.getDownloadDir(report.ID)
	}
	if !backend.IsActive(report.Summary) {
		return
	}
	head, err := b.Archive.Runs().Head(ctx, report.ID)
	if err != nil {
		return
	}
	hints := b.findUnpolledQueues(ctx, head, state)
	if report.Notice = hints[""]; report.Notice != "" && state.Events() == 0 {
		report.Steps = b.previewSteps(ctx, head, report.Notice)
	}
	for i := range report.Steps {
		step := &report.Steps[i]
		step.Reason = cmp.Or(hints[step.Step.Name], step.Reason)
	}
}

// getDownloadDir returns the directory for the client's copies of the S3 artifacts of run id.
func (c *Connection) getDownloadDir(id string) string {
	cache, _ := os.UserCacheDir() // Materialize reports a missing cache directory
	return filepath.Join(cache, "ruflo", string(c.Prefix), id)
}

// previewSteps returns the planned steps of a run that no worker has started.
func (b *Backend) previewSteps(ctx context.Context, head cluster.Head, reason string) []engine.StepReport {
	prepared, err := head.ExecutionPlan.Open(ctx, b.Archive, head.Execution.Run)
	if err != nil {
		return nil
	}
	steps := runs.PreviewPlan(*prepared.Plan, engine.NewState(), time.Now(), nil).Steps
	for i := range steps {
		if step := &steps[i]; len(step.Step.Needs) == 0 && step.Step.Role == "" {
			step.Reason = cmp.Or(step.Reason, reason)
		}
	}
	return steps
}

// maxPollerAge is the maximum interval between two polls of a running worker.
const maxPollerAge = 75 * time.Second

// maxDescribedQueues limits the requests that one report makes to the server.
const maxDescribedQueues = 16

// findUnpolledQueues returns a hint for each running step whose queue has no poller. The key "" is for the workflow's queue.
func (b *Backend) findUnpolledQueues(ctx context.Context, head cluster.Head, state *engine.State) map[string]string {
	type queue struct {
		name       string
		isExternal bool
	}
	known, hints := map[queue]string{}, map[string]string{}
	checkQueue := func(step string, q queue) {
		if _, isChecked := known[q]; !isChecked && len(known) < maxDescribedQueues {
			known[q] = b.checkPollers(ctx, q.name, q.isExternal)
		}
		if known[q] != "" {
			hints[step] = known[q]
		}
	}
	checkQueue("", queue{name: head.Queue})
	for _, task := range state.Running() {
		if task.Action == action.ActivityName {
			checkQueue(task.Step, queue{cmp.Or(task.Queue, protocol.DefaultQueue), true})
		} else {
			checkQueue(task.Step, queue{name: protocol.SelectQueue(task, head.Queue)})
		}
	}
	return hints
}

func (b *Backend) checkPollers(ctx context.Context, queue string, isExternal bool) string {
	// A ruflo worker with no free slot stops polling for activities, but not for workflow tasks.
	name, kind := b.Prefix.FormatTaskQueue(queue), enums.TASK_QUEUE_TYPE_WORKFLOW
	if isExternal {
		name, kind = queue, enums.TASK_QUEUE_TYPE_ACTIVITY
	}
	ctx, cancel := context.WithTimeout(ctx, protocol.HeartbeatInterval)
	defer cancel()
	found, err := b.Client.DescribeTaskQueue(ctx, name, kind)
	if err != nil {
		return ""
	}
	for _, poller := range found.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < maxPollerAge {
			return ""
		}
	}
	if isExternal {
		return fmt.Sprintf("no worker polls the task queue %q; start the program that registers this activity", queue)
	}
	return fmt.Sprintf("no worker polls the queue %q; start one with: %s --queue %s", queue, b.Command("worker"), queue)
}

// Materialize makes every path in the report exist on this machine.
func (b *Backend) Materialize(ctx context.Context, report *engine.Report) error {
	if b.parent.Origin != nil {
		return nil // a worker downloads a subflow's files when a step reads them
	}
	if !filepath.IsAbs(report.ArtifactDir) {
		return errors.New("no cache directory is available for the run's files; set HOME or XDG_CACHE_HOME")
	}
	files := b.Archive.Artifacts(report.ID)
	for _, step := range report.Steps {
		if files.LocalPath() == "" {
			if err := files.Download(ctx, report.ArtifactDir, step.Result.Files()); err != nil {
				return err
			}
		}
		if err := artifact.Materialize(report.ArtifactDir, step.Result); err != nil {
			return err
		}
	}
	return nil
}

const logPollInterval = 250 * time.Millisecond

// Logs calls visit with each log entry in order. If follow is true, it continues until the run ends.
func (b *Backend) Logs(ctx context.Context, id string, follow bool, visit func(engine.LogEntry) error) error {
	reader := b.Archive.NewLogReader(id, time.Time{})
	for {
		// The status is read first, so that the last iteration reads all entries.
		head, err := b.readHead(ctx, id)
		if err == nil {
			err = reader.ReadNew(ctx, visit)
		}
		if err != nil || !follow || !backend.IsActive(head.Summary) {
			return err
		}
		if err := host.Sleep(ctx, logPollInterval); err != nil {
			return err
		}
	}
}
