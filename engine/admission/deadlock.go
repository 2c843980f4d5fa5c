package admission

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
)

// RunWaits is what prevents a run from ending, apart from the requests of its own steps.
type RunWaits struct {
	// Runs are its unfinished child runs or, if it is queued, the admitted runs of its overlap group.
	Runs []string
	// ResumedThrough lists runs whose subflow steps need their permits again before the run can continue.
	ResumedThrough []string
}

// HasSubflowHolder reports whether the subflow step of one of runs holds a permit.
func (t *Table) HasSubflowHolder(runs []string) bool {
	return slices.ContainsFunc(t.Requests, func(r *Request) bool { return r.isHolder() && slices.Contains(runs, r.ChildRun) })
}

// DescribeOverlapDeadlock describes the cycle through the overlap rule and a pool that blocks a queued run, or returns
// "". lineage has the IDs of that run's ancestors, then its own. readWaits is called at most once for a run.
func (t *SharedTable) DescribeOverlapDeadlock(lineage, dead []string, readWaits func(run string) RunWaits) string {
	graph := waitGraph{runs: map[string]RunWaits{}}
	graph.requests = slices.DeleteFunc(slices.Clone(t.Requests), func(r *Request) bool {
		return slices.Contains(dead, r.Owner) || !r.isWaiter() && (!r.isHolder() || r.ChildRun == "")
	})
	if !slices.ContainsFunc(graph.requests, (*Request).isWaiter) {
		return ""
	}
	for _, r := range graph.requests {
		if r.isHolder() {
			graph.addRun(r.ChildRun, readWaits)
		}
	}
	graph.removeUnblocked()
	queued := lineage[len(lineage)-1]
	waits, isBlocked := graph.runs[queued]
	for _, holder := range graph.requests {
		if !isBlocked || !holder.isHolder() || !slices.Contains(lineage, holder.ChildRun) {
			continue
		}
		if waiter, pool := graph.findWaiter(holder); waiter != nil {
			return fmt.Sprintf("deadlock: step %s of run %s holds pool %s while run %s is queued behind run %s, which cannot end until "+
				"step %s of run %s gets that pool; resume after that run has ended, or move the pool from the subflow step to the child's steps",
				holder.Step, holder.Run, pool, queued, strings.Join(waits.Runs, ", "), waiter.Step, waiter.Run)
		}
	}
	return ""
}

// waitGraph contains the runs, waiters and subflow holders that may be blocked for ever.
type waitGraph struct {
	requests []*Request
	runs     map[string]RunWaits
}

func (g *waitGraph) addRun(run string, readWaits func(string) RunWaits) {
	if g.hasRun(run) {
		return
	}
	g.runs[run] = readWaits(run)
	for _, other := range g.runs[run].Runs {
		g.addRun(other, readWaits)
	}
}

func (g *waitGraph) hasRun(run string) bool {
	_, exists := g.runs[run]
	return exists
}

// removeUnblocked repeatedly removes each run and request that nothing in g blocks.
func (g *waitGraph) removeUnblocked() {
	for previousCount := -1; previousCount != len(g.runs)+len(g.requests); {
		previousCount = len(g.runs) + len(g.requests)
		for run, waits := range g.runs {
			isAwaited := func(r *Request) bool {
				return r.isWaiter() && (r.Run == run || slices.Contains(waits.ResumedThrough, r.ChildRun))
			}
			if !slices.ContainsFunc(waits.Runs, g.hasRun) && !slices.ContainsFunc(g.requests, isAwaited) {
				delete(g.runs, run)
			}
		}
		g.requests = slices.DeleteFunc(slices.Clone(g.requests), func(r *Request) bool {
			if r.isHolder() {
				return !g.hasRun(r.ChildRun)
			}
			return !slices.ContainsFunc(r.Uses, func(use engine.PoolUse) bool { return g.lacksPermits(r, use) })
		})
	}
}

// lacksPermits reports whether the holders in g, and the reservations that waiter cannot overtake, leave too few permits for use.
func (g *waitGraph) lacksPermits(waiter *Request, use engine.PoolUse) bool {
	heldCount, reservedCount, isEarlier, isNested := 0, 0, true, false
	for _, r := range g.requests {
		isEarlier = isEarlier && r != waiter
		isNested = isNested || r.isHolder() && slices.Contains(waiter.Lineage, r.ChildRun)
		for i, other := range r.Uses {
			if other.ID == use.ID && r.isHolder() {
				heldCount += other.Weight
			} else if other.ID == use.ID && isEarlier && slices.Contains(r.Reserved, i) {
				reservedCount += other.Weight
			}
		}
	}
	if isNested {
		reservedCount = 0
	}
	return use.Limits.Size > 0 && heldCount+reservedCount+use.Weight > use.Limits.Size
}

// findWaiter returns a waiter in g that lacks a pool of holder, and the name of that pool.
func (g *waitGraph) findWaiter(holder *Request) (waiter *Request, pool string) {
	for _, r := range g.requests {
		for _, use := range r.Uses {
			if r.isWaiter() && slices.ContainsFunc(holder.Uses, func(held engine.PoolUse) bool { return held.ID == use.ID }) && g.lacksPermits(r, use) {
				return r, use.ID.Name
			}
		}
	}
	return nil, ""
}
