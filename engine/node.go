package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// phase is a step's internal scheduling state. Status is the user-visible state.
type phase uint8

const (
	awaitingNeeds phase = iota
	queued
	running
	awaitingRetry
	waiting
	awaitingChildren
	ended
)

// node is the state of a step in one execution of a run. An execution lasts from a start or resume to the next resume.
//
// The fields that are zero for most steps are behind embedded pointers, which refer to a shared zero value until the first
// write. Read them directly, and write them only through editLinks, editDetails and editHistory.
type node struct {
	step *Step
	// parent declared this step as a child, a loop iteration or a hook.
	parent *node
	round  int
	*stepLinks
	*stepDetails
	persistentState

	// kind is that of the current or next task; stage counts the tasks that the attempt has started.
	kind           Kind
	stage          int
	syncEventCount int

	// The one-byte fields are adjacent to minimize padding.

	phase  phase
	permit permitPhase
	// checking is true if the queued or running task evaluates the when condition.
	checking bool
	// verifying is true if that check is the comparison of a once step's arguments.
	verifying bool
	// renaming is true if that check renames the outputs of a step whose children failed.
	renaming bool
	// wasHeld is true if the step has been in execution.held.
	wasHeld                bool
	stopping               bool
	savedSideEffectStarted bool
	// outdatedChildren is true if the current flow may not declare the step's earlier children.
	outdatedChildren bool
	// continuesAttempt is true if the next task continues a wait instead of starting an attempt.
	continuesAttempt bool
	kept             bool
	// isUpstream and isRead are true if, on resume, a step that runs depends on or reads this step, and therefore its
	// children.
	isUpstream, isRead bool
	// isFinalizer is true for a handler, a hook, and their descendants.
	isFinalizer bool
	// releasing is true if only the step's children and hooks remain unreleased. released is true if no step or hook
	// depends on it.
	releasing, released bool
}

// stepLinks contains the dependency edges of a node.
type stepLinks struct {
	needs, dependants                  []*node
	unendedNeeds, unreleasedDependants int
}

// stepDetails contains the fields of a node that has children or hooks, waits, or fails.
type stepDetails struct {
	children      []*node
	undo, cleanup *node
	// previous contains the children and hooks of earlier executions and attempts that have not been declared again,
	// oldest first.
	previous           *previousNodes
	group              *childGroup
	unreleasedChildren int

	lostAttempts int
	permitQueue  *permitQueue

	wakeTime       time.Time
	signal, prompt string
	approvers      []string
	// signalRun is the descendant run that waits for signal.
	signalRun    string
	cancellation *childCancellation

	// attempt is the current attempt of a step that has hooks.
	attempt     *startedAttempt
	hookTargets *[]HookTarget
	errorCode   string
	// savedHooks and node.savedSideEffectStarted are restored if the action never starts.
	savedHooks pendingHooks

	sleepTimesOut, reattaches bool
}

// persistentState is the part of a node that the next execution can restore.
type persistentState struct {
	status Status
	// onlyField is set instead of result if that has nothing but one field. See setResult.
	result       *Result
	onlyField    *[1]value.Entry
	attempts     []AttemptRecord
	dependencies *Dependencies
	// firstStart is the start of the first attempt that led to this status, or nil.
	firstStart *time.Time
	// timeoutStart may be nil. Like retriesUsed, it is inherited only by a wait that continues.
	timeoutStart *time.Time
	*stepHistory

	cached bool
	// isLastIteration is true if this loop iteration returned done().
	isLastIteration bool
	once            bool
	// sideEffectStarted is true if a task with side effects may have run.
	sideEffectStarted bool
	// needsConfirmation is true if the step failed only because a once step requires --mark-done or --rerun.
	needsConfirmation bool
	undone, cleaned   bool
	// unverified is true if the references of a completed once step may have other values now.
	unverified bool
	// mustRun is true if a resume reruns the step, so it must not use the cache.
	mustRun bool
	removed bool
	// hasSuccessor is true if a step with another name has inherited the once state of this removed step.
	hasSuccessor bool
	// reusesOutputs is true if a descendant may have left its outputs unmodified.
	reusesOutputs bool
}

// stepHistory is the part of persistentState that is zero after a first, successful attempt of an ordinary step.
type stepHistory struct {
	// action is the last action that ran, unless that is the step's own.
	action            string
	err, tail, reason string
	// childOutputs is a digest of the declared outputs of its descendants, if they have any.
	childOutputs string
	// created and renamed are the latest Outcome.Created and Outcome.Renamed.
	created, renamed []string
	// completion is set once a once step has succeeded.
	completion *Completion
	// ignoredSignals counts the run's signals that precede the resume which repeated this wait.
	ignoredSignals int
	retriesUsed    int
	childLink
	// generation changes the idempotency key when a finished step runs again.
	generation    int
	invalidReason string
	pendingHooks
}

var (
	zeroLinks   = new(stepLinks)
	zeroDetails = new(stepDetails)
	zeroHistory = new(stepHistory)
)

func allocateNode(parent *node, step *Step) *node {
	return &node{
		step: step, parent: parent, round: -1, kind: step.Kind, stepLinks: zeroLinks, stepDetails: zeroDetails,
		status: Pending, stepHistory: zeroHistory,
	}
}

// unshare replaces *fields with a new value if it is zero, the shared one, and returns it.
func unshare[T any](fields **T, zero *T) *T {
	if *fields == zero {
		*fields = new(T)
	}
	return *fields
}

func (n *node) editLinks() *stepLinks     { return unshare(&n.stepLinks, zeroLinks) }
func (n *node) editDetails() *stepDetails { return unshare(&n.stepDetails, zeroDetails) }
func (n *node) editHistory() *stepHistory { return unshare(&n.stepHistory, zeroHistory) }

// setReason, setAction and clearSignal allocate nothing if they change nothing.
func (n *node) setReason(reason string) {
	if n.reason != reason {
		n.editHistory().reason = reason
	}
}

func (n *node) getAction() string { return cmp.Or(n.action, n.step.Action) }

func (n *node) setAction(action string) {
	if n.getAction() != action {
		n.editHistory().action = action
	}
}

func (n *node) clearSignal() {
	if n.stepDetails != zeroDetails {
		details := n.editDetails()
		details.signal, details.prompt, details.signalRun = "", "", ""
	}
}

// setResult stores result, which may be nil. It keeps only the field of a result that has nothing else, because a Result
// is ten times as large. It keeps a Result that a hook compares by address, or that a dependant would rebuild.
func (n *node) setResult(result *Result) {
	n.result, n.onlyField = result, nil
	if result != nil && len(result.Fields) == 1 && !n.hasPendingHook() && n.dependants == nil && result.hasOnlyFields() {
		n.result, n.onlyField = nil, (*[1]value.Entry)(result.Fields)
	}
}

// getResult returns the argument of setResult, or a copy. The copy is made in buffer, unless that is nil.
func (n *node) getResult(buffer *Result) *Result {
	if n.onlyField == nil {
		return n.result
	}
	if buffer == nil {
		buffer = new(Result)
	}
	buffer.Fields = n.onlyField[:]
	return buffer
}

// dereferenceTime returns the zero time for nil.
func dereferenceTime(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return *t
}

// childGroup tracks the children of a parent in its current attempt.
type childGroup struct {
	unendedCount, failedCount, unconfirmedCount int
	// startIndex is the number of children that the parent's earlier stages declared.
	startIndex  int
	firstFailed *node
	// cause is set once the parent has failed because of its children.
	cause *node
	// hasStartedOnceStep is true if a descendant once step started and failed.
	hasStartedOnceStep bool
	// next is nil for a loop, which has limit instead.
	next  *Stage
	limit int
	// previousInvalidated is true if an iteration ran again, which invalidates all later iterations.
	previousInvalidated bool
	stop                *stopRequest
}

// previousNodes is an ordered set of nodes by name. A nil pointer is the empty set.
type previousNodes struct {
	ordered []*node
	byName  map[string]*node
}

func (f *previousNodes) add(n *node) *previousNodes {
	if f == nil {
		f = &previousNodes{byName: map[string]*node{}}
	}
	f.ordered, f.byName[n.step.Name] = append(f.ordered, n), n
	return f
}

func (f *previousNodes) remove(name string) *node {
	if f == nil {
		return nil
	}
	n := f.byName[name]
	delete(f.byName, name)
	return n
}

func (f *previousNodes) list() []*node {
	if f == nil {
		return nil
	}
	var nodes []*node
	for _, n := range f.ordered {
		if f.byName[n.step.Name] == n {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// walkDescendants visits the descendants of n in this execution, in report order.
func (n *node) walkDescendants(visit func(*node)) {
	for _, nodes := range [][]*node{n.children, {n.undo, n.cleanup}} {
		for _, child := range nodes {
			if child != nil {
				visit(child)
				child.walkDescendants(visit)
			}
		}
	}
}

// walkPrevious visits the descendants of n from earlier executions.
func (n *node) walkPrevious(visit func(*node)) {
	for _, child := range n.previous.list() {
		visit(child)
		child.walkPrevious(visit)
	}
}

// walkAll visits the descendants of n from all executions.
func (n *node) walkAll(visit func(*node)) {
	n.walkPrevious(visit)
	n.walkDescendants(func(child *node) {
		visit(child)
		child.walkPrevious(visit)
	})
}

// matchesAnyPrevious reports whether predicate is true for n or for a node that walkPrevious visits.
func (n *node) matchesAnyPrevious(predicate func(*node) bool) bool {
	found := predicate(n)
	n.walkPrevious(func(child *node) { found = found || predicate(child) })
	return found
}

// archiveChildren recursively moves the children and hooks of n into n.previous.
func (n *node) archiveChildren() {
	if n.children == nil && n.undo == nil && n.cleanup == nil {
		return
	}
	var previous *previousNodes
	for _, child := range n.listChildrenToArchive() {
		child.archiveChildren()
		child.stepLinks = zeroLinks
		previous = previous.add(child)
	}
	details := n.editDetails()
	details.previous, details.children, details.undo, details.cleanup = previous, nil, nil, nil
}

// listChildrenToArchive returns the current and previous children and hooks of n.
func (n *node) listChildrenToArchive() []*node {
	children := slices.Concat(n.children, n.previous.list())
	for _, hook := range [...]*node{n.undo, n.cleanup} {
		if hook != nil {
			children = append(children, hook)
		}
	}
	return children
}

// inheritOption returns the first non-zero value of option for n or an ancestor. A hook does not inherit its owner's
// options.
func (n *node) inheritOption[T comparable](option func(*Step) T) T {
	var unset T
	for ; n.parent != nil; n = n.parent {
		if value := option(n.step); value != unset || n.step.Role != "" {
			return value
		}
	}
	return unset
}

func (n *node) hasBlockingFailure() bool { return n.status == Failed && !n.step.AllowFailure }

func (n *node) isHandler() bool { return n.step.Role == RoleOnSuccess || n.step.Role == RoleOnFailure }

func (n *node) lastAttempt() *AttemptRecord {
	if len(n.attempts) == 0 {
		return &AttemptRecord{}
	}
	return &n.attempts[len(n.attempts)-1]
}
