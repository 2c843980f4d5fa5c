package workflow

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ruflo-engine/ruflo/engine"
)

// eventLoop turns Temporal's futures, signals and timers into callbacks.
type eventLoop struct {
	ctx workflow.Context
	// dirty is true if a callback has run since the last iteration.
	dirty bool
	// wakeTime is the deadline of the only Temporal timer, or zero.
	wakeTime    time.Time
	cancelTimer workflow.CancelFunc
}

func (l *eventLoop) Now() time.Time { return workflow.Now(l.ctx) }

func (l *eventLoop) handleResult[T any](future workflow.Future, handle func(T, error)) {
	workflow.Go(l.ctx, func(ctx workflow.Context) {
		var result T
		err := future.Get(ctx, &result)
		handle(result, err)
		l.dirty = true
	})
}

func (l *eventLoop) handleSignals[T any](name string, handle func(T)) {
	signals := workflow.GetSignalChannel(l.ctx, name)
	workflow.Go(l.ctx, func(ctx workflow.Context) {
		for {
			var signal T
			signals.Receive(ctx, &signal)
			handle(signal)
			l.dirty = true
		}
	})
}

// scheduleWake makes the loop iterate at the earliest nonzero element of times.
func (l *eventLoop) scheduleWake(times ...time.Time) {
	earliest := l.wakeTime
	for _, t := range times {
		earliest = engine.SelectEarlier(earliest, t)
	}
	if earliest.Equal(l.wakeTime) {
		return
	}
	if l.cancelTimer != nil {
		l.cancelTimer()
	}
	var ctx workflow.Context
	ctx, l.cancelTimer = workflow.WithCancel(l.ctx)
	l.wakeTime = earliest
	l.handleResult(workflow.NewTimer(ctx, max(earliest.Sub(l.Now()), time.Millisecond)), func(_ struct{}, err error) {
		if err == nil {
			l.wakeTime, l.cancelTimer = time.Time{}, nil
		}
	})
}
