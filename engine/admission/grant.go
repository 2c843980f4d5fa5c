package admission

import (
	"fmt"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// waitCause is what a waiter waited for in the latest call of grantPermits.
type waitCause struct {
	reason string
	// wake, unless zero, is when grantPermits must be called again although no request has changed.
	wake time.Time
	// blockers are the requests whose removal may let the waiter, or one behind it, proceed.
	blockers []*Request
}

// poolUsage is the state of one pool during grantPermits.
type poolUsage struct {
	id      engine.PoolID
	holders []*Request
	// held counts the permits of holders, and counted those that count against the rate.
	held, counted           int
	nextExpiry, pausedUntil time.Time
	// reserved counts the permits that earlier waiters need. reservedForNested counts those
	// whose waiters do not depend on a subflow; a subflow's steps overtake the others.
	reserved, reservedForNested int
	lastReserver                *Request
	// hasWaiter is true if an earlier waiter is queued for this pool.
	hasWaiter, hasSubflowHolder bool
}

// poolUsages contains the pools that the requests use, so that other windows cost nothing.
type poolUsages struct {
	table *Table
	now   time.Time
	byID  map[engine.PoolID]*poolUsage
	// latest is the previous result of get, because most requests use the same pool as their predecessor.
	latest *poolUsage
}

func (u *poolUsages) get(id engine.PoolID) *poolUsage {
	if u.latest != nil && u.latest.id == id {
		return u.latest
	}
	if u.latest = u.byID[id]; u.latest != nil {
		return u.latest
	}
	usage := &poolUsage{id: id}
	if window := u.table.findWindow(id); window != nil && window.removeExpired(u.now) {
		usage.pausedUntil = window.PausedUntil
		for _, expiry := range slices.Backward(window.Expiries) {
			usage.counted, usage.nextExpiry = usage.counted+expiry.Count, time.Unix(0, expiry.At)
		}
	}
	u.byID[id], u.latest = usage, usage
	return usage
}

func (t *Table) measureUsage(now time.Time) *poolUsages {
	usages := &poolUsages{table: t, now: now, byID: map[engine.PoolID]*poolUsage{}}
	for _, r := range t.Requests {
		if r.isHolder() {
			usages.addHolder(r)
		}
	}
	return usages
}

func (u *poolUsages) addHolder(r *Request) {
	for _, use := range r.Uses {
		usage := u.get(use.ID)
		usage.holders, usage.held = append(usage.holders, r), usage.held+use.Weight
		usage.hasSubflowHolder = usage.hasSubflowHolder || r.ChildRun != ""
		if expiry := r.computeRateExpiry(use.Limits); use.Limits.Rate > 0 && (expiry.IsZero() || expiry.After(u.now)) {
			usage.counted, usage.nextExpiry = usage.counted+use.Weight, engine.SelectEarlier(usage.nextExpiry, expiry)
		}
	}
}

// grantPermits serves the waiters in order. A waiter gets all its permits or none. One that cannot
// be served reserves permits, so that later and smaller requests do not starve it.
func (t *Table) grantPermits(now time.Time) {
	usages, ancestors := t.measureUsage(now), t.mapAncestors()
	rejectDeadlocks(t.Requests, ancestors)
	for _, r := range t.Requests {
		if r.wait = (waitCause{}); !r.isWaiter() {
			continue
		}
		isNested := ancestors[r] != nil
		index := slices.IndexFunc(r.Uses, func(use engine.PoolUse) bool { return !usages.get(use.ID).hasCapacity(use, isNested) })
		if index < 0 {
			r.Granted, r.Reserved = now, nil
			usages.addHolder(r)
		} else {
			usages.addWaiter(r, index, isNested)
		}
	}
}

func (u *poolUsage) hasCapacity(use engine.PoolUse, isNested bool) bool {
	needed, limits := use.Weight+u.reserved, use.Limits
	if isNested {
		needed = use.Weight + u.reservedForNested
	}
	return u.pausedUntil.IsZero() && (limits.Size == 0 || u.held+needed <= limits.Size) && (limits.Rate == 0 || u.counted+needed <= limits.Rate)
}

// addWaiter queues r for the pool r.Uses[index]. It reserves permits of that pool, and of each pool for
// which r has been the first waiter. Reserving all would let one busy key block a pool for the other keys.
func (u *poolUsages) addWaiter(r *Request, index int, isNested bool) {
	lacking := u.get(r.Uses[index].ID)
	r.wait = lacking.describeWait(r.Uses[index], !lacking.hasWaiter || isNested)
	if !lacking.hasWaiter && !slices.Contains(r.Reserved, index) {
		r.Reserved = append(r.Reserved, index)
	}
	lacking.hasWaiter = true
	dependsOnSubflow := slices.ContainsFunc(r.Uses, func(use engine.PoolUse) bool {
		usage := u.get(use.ID)
		return usage.hasSubflowHolder || usage.reserved > usage.reservedForNested
	})
	for i, use := range r.Uses {
		if i != index && !slices.Contains(r.Reserved, i) {
			continue
		}
		usage := u.get(use.ID)
		if usage.reserved, usage.lastReserver = usage.reserved+use.Weight, r; !dependsOnSubflow {
			usage.reservedForNested += use.Weight
		}
	}
}

// describeWait makes only a waiter that may be served next depend on the holders and on time. The others depend on their predecessor.
func (u *poolUsage) describeWait(use engine.PoolUse, mayBeNext bool) waitCause {
	wait := waitCause{reason: u.formatReason(use)}
	if u.lastReserver != nil {
		wait.blockers = []*Request{u.lastReserver}
	}
	if !mayBeNext {
		return wait
	}
	wait.blockers, wait.wake = append(wait.blockers, u.holders...), u.pausedUntil
	if wait.wake.IsZero() && u.counted+u.reserved+use.Weight > use.Limits.Rate {
		wait.wake = u.nextExpiry
	}
	return wait
}

func (u *poolUsage) formatReason(use engine.PoolUse) string {
	switch limits := use.Limits; {
	case !u.pausedUntil.IsZero():
		return "waiting for pool " + use.ID.Name + ", which a Retry-After has paused"
	case limits.Rate > 0 && (limits.Size == 0 || u.counted+use.Weight > limits.Rate):
		return "waiting for the rate of pool " + use.ID.Name
	case limits.Shared:
		return "waiting for a permit of pool " + use.ID.Name
	}
	return ""
}

// mapAncestors maps each waiter to the holders that wait for it: the subflow steps above its run.
func (t *Table) mapAncestors() (ancestors map[*Request][]*Request) {
	var holders map[string]*Request
	for _, r := range t.Requests {
		if !r.isWaiter() || len(r.Lineage) == 0 {
			continue
		}
		if holders == nil {
			holders, ancestors = map[string]*Request{}, map[*Request][]*Request{}
			for _, holder := range t.Requests {
				if holder.isHolder() && holder.ChildRun != "" {
					holders[holder.ChildRun] = holder
				}
			}
		}
		for _, run := range r.Lineage {
			if holder := holders[run]; holder != nil {
				ancestors[r] = append(ancestors[r], holder)
			}
		}
	}
	return ancestors
}

// rejectDeadlocks rejects each waiter that needs a pool which its own ancestor holds, even
// if permits are free now. It then breaks each cycle through several subflows.
func rejectDeadlocks(requests []*Request, ancestors map[*Request][]*Request) {
	if len(ancestors) == 0 {
		return
	}
	var nested []*Request
	for _, r := range requests {
		for _, holder := range ancestors[r] {
			for _, use := range r.Uses {
				if use.Limits.Size > 0 && slices.ContainsFunc(holder.Uses, func(held engine.PoolUse) bool { return held.ID == use.ID }) {
					r.Error = fmt.Sprintf("it needs pool %s, which the subflow step %s of %s holds until this run ends, so it could wait for ever; "+
						"remove the pool from one of the two steps", use.ID.Name, holder.Step, holder.Flow)
				}
			}
		}
		if ancestors[r] != nil && r.Error == "" {
			nested = append(nested, r)
		}
	}
	for nested = selectDeadlocked(nested, ancestors); len(nested) > 0; nested = selectDeadlocked(nested[:len(nested)-1], ancestors) {
		youngest := nested[len(nested)-1]
		holder := ancestors[youngest][0]
		youngest.Error = fmt.Sprintf("deadlock: the subflow step %s of %s holds pool %s and waits for this step, whose pools are held by "+
			"subflow steps that also wait; do not use a pool both for a subflow and for steps in subflows", holder.Step, holder.Flow, holder.Uses[0].ID.Name)
	}
}

// selectDeadlocked returns the waiters that would still lack permits after every holder that waits for none of them has ended.
func selectDeadlocked(waiters []*Request, ancestors map[*Request][]*Request) []*Request {
	for previousCount := 0; len(waiters) != previousCount; {
		previousCount = len(waiters)
		isBlocked, held := map[*Request]bool{}, map[engine.PoolID]int{}
		for _, r := range waiters {
			for _, holder := range ancestors[r] {
				for i := 0; i < len(holder.Uses) && !isBlocked[holder]; i++ {
					held[holder.Uses[i].ID] += holder.Uses[i].Weight
				}
				isBlocked[holder] = true
			}
		}
		waiters = slices.DeleteFunc(waiters, func(r *Request) bool {
			return !slices.ContainsFunc(r.Uses, func(use engine.PoolUse) bool {
				return use.Limits.Size > 0 && held[use.ID]+use.Weight > use.Limits.Size
			})
		})
	}
	return waiters
}
