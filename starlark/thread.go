package starlark

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// limitedThread is an interpreter thread that is cancelled when it exceeds a limit or ctx is done.
type limitedThread struct {
	thread    starlark.Thread
	ctx       context.Context
	scope     *scope
	printLine func(string)
	limits    limits
	cause     atomic.Pointer[error]
	// monitorTimer registers the thread with the heap monitor. It is nil before the first call.
	monitorTimer *time.Timer
	threadUsage
}

const threadKey = "limitedThread"

func getLimitedThread(thread *starlark.Thread) *limitedThread {
	return thread.Local(threadKey).(*limitedThread)
}
func getScope(thread *starlark.Thread) *scope { return getLimitedThread(thread).scope }

func (e *evaluation) acquireThread() *limitedThread {
	if g, isCached := e.idleThreads.Get().(*limitedThread); isCached {
		return g
	}
	g := new(limitedThread)
	g.thread.Load, g.thread.OnMaxSteps, g.thread.Print = executeLoad, g.checkLimits, g.printMessage
	g.thread.SetLocal(threadKey, g)
	return g
}

// stepsPerCheck is small, because a few interpreter steps can allocate much memory.
const stepsPerCheck = 16

// runThread calls work on a thread of this scope, enforces the limits, and diagnoses any error.
func (s *scope) runThread(ctx context.Context, printLine func(string), work func(*starlark.Thread) error) error {
	g := s.acquireThread()
	g.ctx, g.scope, g.printLine, g.limits, g.thread.Steps = ctx, s, printLine, s.limits, 0
	g.thread.SetMaxExecutionSteps(stepsPerCheck)
	if g.monitorTimer == nil {
		g.monitorTimer = time.AfterFunc(memoryCheckInterval, func() { processHeapMonitor.addThread(g) })
	} else {
		g.monitorTimer.Reset(memoryCheckInterval)
	}
	err := action.RecoverPanic(func() error { return recoverTruthPanic(func() error { return work(&g.thread) }) })
	stopCause := g.cause.Load()
	// A thread that was registered with the heap monitor or cancelled cannot be reused.
	if g.monitorTimer.Stop() && stopCause == nil {
		g.ctx, g.scope, g.printLine = nil, nil, nil
		s.idleThreads.Put(g)
	} else {
		g.exited.Store(true)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case stopCause != nil:
		return s.diagnoseError(err, *stopCause)
	}
	return s.diagnoseError(err, nil)
}

func (g *limitedThread) printMessage(_ *starlark.Thread, line string) {
	if g.printLine != nil {
		g.printLine(line)
	}
}

// checkLimits runs on the thread's goroutine, between two interpreter steps.
func (g *limitedThread) checkLimits(thread *starlark.Thread) {
	thread.SetMaxExecutionSteps(thread.Steps + stepsPerCheck)
	if thread.Steps >= g.limits.steps {
		g.cancelThread(lang.NewError(fmt.Sprintf("the evaluation exceeded the limit of %d million interpreter steps", g.limits.steps/1e6),
			"check for an infinite loop; run long computations in a python() or shell() step"))
	}
	for g.pauseRequested.Load() && g.cause.Load() == nil && g.ctx.Err() == nil {
		g.paused.Store(true)
		time.Sleep(memoryCheckInterval)
	}
	if g.ctx.Err() != nil {
		g.cancelThread(context.Cause(g.ctx))
	}
}

func (g *limitedThread) cancelThread(cause error) {
	g.cause.CompareAndSwap(nil, &cause)
	g.thread.Cancel(cause.Error())
}

// Starlark's float hashes collide, so building a set can take hours inside one builtin,
// where the interpreter does not check for cancellation.

// getThreadContext returns the context of thread. A thread that evaluates a deferred operation has none.
func getThreadContext(thread *starlark.Thread) context.Context {
	if thread != nil {
		if g, isLimited := thread.Local(threadKey).(*limitedThread); isLimited {
			return g.ctx
		}
	}
	return context.Background()
}

// callInterruptibly calls builtin, which hashes the items of args, and stops if the context is cancelled.
func callInterruptibly(thread *starlark.Thread, builtin *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	ctx, normalize := getThreadContext(thread), normalizeKey
	if _, isDictMethod := builtin.Receiver().(*starlark.Dict); isDictMethod || builtin.Name() == "dict" {
		normalize = normalizePair
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if items, isSequence := arg.(starlark.Sequence); isSequence && arg.Type() != "dict" {
			args[i] = keySequence{items, ctx, normalize}
		}
	}
	result, err := builtin.CallInternal(thread, args, kwargs)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return result, err
}

// keySequence yields normalized keys or pairs, and ends early when ctx is cancelled.
type keySequence struct {
	starlark.Sequence
	ctx       context.Context
	normalize func(starlark.Value) starlark.Value
}

func (s keySequence) Iterate() starlark.Iterator { return keyIterator{s.Sequence.Iterate(), s} }

type keyIterator struct {
	starlark.Iterator
	sequence keySequence
}

func (i keyIterator) Next(item *starlark.Value) bool {
	if i.sequence.ctx.Err() != nil || !i.Iterator.Next(item) {
		return false
	}
	*item = i.sequence.normalize(*item)
	return true
}
