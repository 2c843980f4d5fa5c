package temporal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// follower implements backend.Run by polling the archive for an execution's events.
type follower struct {
	backend   *Backend
	session   backend.Session
	existing  bool
	head      cluster.Head
	execution cluster.Execution
	log       *cluster.LogReader
	// notices is the set of messages passed to session.Notify.
	notices map[string]bool
	// since is the time of the first change to report.
	since time.Time
	// children maps each running subflow step to the follower of its child run.
	children   map[string]*follower
	childIndex int
	// isExclusive is true if the flow's runs must not overlap.
	isExclusive bool

	ctx    context.Context
	detach context.CancelFunc

	mu    sync.Mutex
	state *engine.State
}

func (b *Backend) newFollower(head cluster.Head, state *engine.State, session backend.Session) *follower {
	f := &follower{backend: b, session: session, head: head, execution: head.Execution, state: state, notices: map[string]bool{}, children: map[string]*follower{}}
	if session.Verbose && head.Execution.Number > 1 {
		f.log = b.Archive.NewLogReader(head.Execution.Run, head.Launched)
	} else if session.Verbose {
		f.log = b.Archive.NewLogReader(head.Execution.Run, time.Time{})
	}
	f.ctx, f.detach = context.WithCancel(b.ctx)
	return f
}

// Watch returns a handle that can stop the run only if session is that of its parent.
func (b *Backend) Watch(ctx context.Context, id string, session backend.Session) (backend.Run, error) {
	head, err := b.Archive.Runs().Head(ctx, id)
	if err != nil {
		return nil, err
	}
	if session.AncestorFlows != nil {
		return b.newFollower(head, engine.NewState(), session), nil
	}
	f := b.newFollower(head, engine.NewState(), backend.Session{})
	if f.existing = true; session.NoWait {
		f.detach()
	}
	return f, nil
}

func (f *follower) ID() string     { return f.execution.Run }
func (f *follower) Existing() bool { return f.existing }
func (f *follower) Detach()        { f.detach() }
func (f *follower) Cancel()        { f.requestCancel(protocol.CancelRequest{}) }

// Kill detaches after a short delay, because the run cannot end if no worker is available.
func (f *follower) Kill() {
	f.requestCancel(protocol.CancelRequest{Kill: true})
	time.AfterFunc(protocol.HeartbeatInterval, f.detach)
}

func (f *follower) requestCancel(request protocol.CancelRequest) {
	if f.existing || f.backend.ctx.Err() != nil {
		f.detach()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	if _, err := f.backend.signalWorkflow(ctx, f.ID(), protocol.CancelSignal, request); err != nil {
		f.session.Notify(fmt.Sprintf("The run continues, because the cancellation request to Temporal failed: %v", err))
	}
}

func (f *follower) Progress() engine.Progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state.Progress()
}

// Wait continues to poll during a server or storage outage.
func (f *follower) Wait() (*engine.Report, error) {
	defer f.detach()
	pollInterval := 15 * time.Millisecond
	if f.backend.Archive.LocalPath("") == "" {
		pollInterval = 100 * time.Millisecond
	}
	for lastServerCheck, lastEventTime := time.Now(), time.Now(); ; {
		events := f.state.Events()
		checkServer := time.Since(lastServerCheck) > protocol.HeartbeatInterval
		if checkServer {
			lastServerCheck = time.Now()
		}
		switch err := f.pollArchive(checkServer); {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, backend.ErrNotFound):
			return nil, backend.NewNotFoundError(f.ID())
		case err != nil:
			f.notifyOnce("Cannot read the run; retrying: " + err.Error())
		}
		if f.isDone() {
			report := f.backend.Service.BuildReport(context.Background(), f.state, f.head.Summary)
			if f.session.NoWait && f.isIdle() {
				report.Status = engine.Waiting
				f.backend.Service.AnnotateChildWaits(context.Background(), report)
			}
			if f.ctx.Err() != nil || f.session.Supervision != nil && backend.IsActive(f.head.Summary) {
				return report, nil
			}
			return report, f.backend.downloadOutputs(f.ctx, f.head, f.session.Notify)
		}
		if f.state.Events() != events {
			lastEventTime = time.Now()
		}
		_ = host.Sleep(f.ctx, min(pollInterval+time.Since(lastEventTime)/20, time.Second)) // isDone checks the cancellation
	}
}

// downloadOutputs does nothing for a subflow, whose outputs the root run's client downloads.
func (b *Backend) downloadOutputs(ctx context.Context, head cluster.Head, notify func(string)) error {
	if b.parent.Origin != nil {
		return nil
	}
	if err := transfer.DownloadOutputs(ctx, b.Archive, head, notify); err != nil {
		return fmt.Errorf("cannot download the declared outputs of run %s: %w", head.Execution.Run, err)
	}
	return nil
}

func (f *follower) isDone() bool {
	return !backend.IsActive(f.head.Summary) || f.head.Execution != f.execution || f.session.NoWait && f.isIdle() ||
		f.session.Supervision != nil && f.isSuspendable() || f.ctx.Err() != nil
}

// pollArchive reads the new events and log entries. It queries Temporal only if checkServer is true.
func (f *follower) pollArchive(checkServer bool) error {
	ctx := context.Background()
	head, err := f.backend.Archive.Runs().Head(ctx, f.ID())
	if err != nil {
		return err
	}
	if checkServer && !head.Summary.Status.Ended() {
		if verifiedHead, err := f.backend.readHead(f.ctx, f.ID()); err == nil {
			head = verifiedHead
		} else if f.ctx.Err() == nil {
			f.notifyOnce("Temporal is unavailable. The run continues when it is available again.")
		}
	}
	if f.head.Summary.ID == "" && f.session.Observer != nil { // the first poll of a child run
		f.session.Observer.Began(head.Summary.RunInfo)
	}
	if f.log != nil {
		err = f.log.ReadNew(ctx, f.emitOutput)
	}
	if err := errors.Join(err, f.backend.Archive.Journal().VisitSegments(ctx, f.ID(), f.state.Events(), f.applySegment)); err != nil {
		return err
	}
	if f.head = head; checkServer && backend.IsActive(head.Summary) && f.session.Observer != nil {
		for _, hint := range f.backend.findUnpolledQueues(f.ctx, head, f.state) {
			f.notifyOnce("Waiting: " + hint)
		}
	}
	f.pollChildren(checkServer)
	return nil
}

func (f *follower) applySegment(segment cluster.Segment) {
	f.mu.Lock()
	for _, event := range segment.Events {
		if f.state.Replay(event); event.Plan != nil {
			f.isExclusive = admission.IsExclusive(event.Plan.Settings.Overlap)
		}
	}
	f.mu.Unlock()
	childRuns := sync.OnceValue(f.mapChildRuns)
	for _, change := range segment.Changes {
		if change.At.Before(f.since) {
			continue
		}
		if change.Kind == engine.KindSubflow && (f.session.Observer != nil || f.session.NoWait || f.session.Supervision != nil) {
			f.handleSubflowChange(change, childRuns()[change.Step])
		}
		if f.session.Observer != nil {
			f.session.Observer.Changed(change.Change)
		}
	}
}

func (f *follower) emitOutput(entry engine.LogEntry) error {
	if entry.Stream != "" && f.session.Observer != nil {
		f.session.Observer.Output(entry)
	}
	return nil
}

func (f *follower) notifyOnce(text string) {
	if !f.notices[text] {
		f.notices[text] = true
		f.session.Notify(text)
	}
}

// maxPolledChildren limits the children that one poll reads, in round-robin order.
const maxPolledChildren = 16

func (f *follower) mapChildRuns() map[string]string {
	ids := map[string]string{}
	for _, step := range f.state.Report().Steps {
		if step.ChildRun != "" {
			ids[step.Step.Name] = step.ChildRun
		}
	}
	return ids
}

// handleSubflowChange starts following child run id, or reads its last changes when the step has ended.
func (f *follower) handleSubflowChange(change cluster.Change, id string) {
	child := f.children[change.Step]
	switch {
	case child != nil && change.Status.Ended():
		_ = child.pollArchive(false) // an error affects only the display
		child.detach()
		delete(f.children, change.Step)
	case change.Status == engine.Running && id != "" && (child == nil || child.ID() != id):
		session := f.session
		if session.Observer != nil {
			session.Observer = runs.ChildObserver{Parent: session.Observer, Step: change.Step, Run: id}
		}
		child = f.backend.newFollower(cluster.Head{Execution: cluster.Execution{Run: id}}, engine.NewState(), session)
		if child.since = change.At; session.Verbose {
			child.log = f.backend.Archive.NewLogReader(id, change.At)
		}
		f.children[change.Step] = child
	}
}

func (f *follower) pollChildren(checkServer bool) {
	steps := slices.Sorted(maps.Keys(f.children))
	for range min(len(steps), maxPolledChildren) {
		f.childIndex++
		_ = f.children[steps[f.childIndex%len(steps)]].pollArchive(checkServer) // the child run may not exist yet
	}
}

// isIdle reports whether the run and its subflows wait only for timers and signals.
func (f *follower) isIdle() bool {
	status := f.head.Summary.Status
	if len(f.children) == 0 || !backend.IsActive(f.head.Summary) {
		return status == engine.Waiting && f.state.Idle()
	}
	// A child may be queued behind a sibling that waits.
	blocking, queued := map[string]bool{}, []string{}
	for _, child := range f.children {
		switch run := child.head.Summary; {
		case run.Status == engine.Queued:
			queued = append(queued, run.Flow)
		case !child.isIdle():
			return false
		case child.isExclusive:
			blocking[run.Flow] = true
		}
	}
	return !slices.ContainsFunc(queued, func(flow string) bool { return !blocking[flow] }) &&
		!slices.ContainsFunc(f.state.Running(), func(task engine.Task) bool { return f.children[task.Step] == nil })
}
