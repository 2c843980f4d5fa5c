package backend

import (
	"context"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// Queue is the part of a Backend that stores the runs which need a server to continue: those
// that a server has deferred and, in a workspace, those that are parked.
type Queue interface {
	// ListDue returns up to limit runs that can continue at now and for which skip is false: those with
	// CancelRequested, then the others in the order in which they became due. If it returns fewer, next is
	// when to call it again, or zero if only a write can make a run due. skip must not call the Backend.
	ListDue(ctx context.Context, now time.Time, limit int, skip func(engine.Summary) bool) (due []engine.Summary, next time.Time, err error)
	// Wake continues a run that ListDue returned. It fails with ErrConflict if another process was first.
	Wake(ctx context.Context, id string, session Session) (Run, error)
	// Sweep returns the interrupted runs, oldest first, and makes the runs that were queued behind them
	// due. hasBlocked is true if a deferred run depends on a later Sweep in the same way.
	Sweep(ctx context.Context) (interrupted []engine.Summary, hasBlocked bool, err error)
}

// MinSuspension is the shortest wait for which a server stops following a run.
const MinSuspension = 2 * time.Second

// Supervision contains the options of an execution that a server manages. Its Run.Wait also returns when the run is
// deferred, or only waits.
type Supervision struct {
	// Defer stores the run in the Queue instead of executing it. A run that the overlap rule queues is deferred too.
	Defer bool
	// SetWaiting reports that a run which cannot be suspended begins or ceases to only wait. It does not block.
	SetWaiting func(isWaiting bool)
	// StepSlots is a semaphore that limits the working steps of all runs in the process.
	StepSlots chan struct{}
}
