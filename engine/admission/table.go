package admission

import (
	"cmp"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// maxPause limits the pause that one Retry-After can cause. It equals the default of step(max_delay=).
const maxPause = time.Hour

// Table contains the holders and waiters of a set of pools, and their recent use. It reads no clock.
type Table struct {
	// Requests are in ascending order of Since.
	Requests []*Request `json:"requests,omitzero"`
	Windows  []*Window  `json:"windows,omitzero"`

	// windowsByID is nil until findWindow needs it.
	windowsByID map[engine.PoolID]*Window
	// retainedCount is the number of Windows after the latest removeExpired.
	retainedCount int
}

// Request is a holder or a waiter.
type Request struct {
	engine.PermitRequest
	// Owner is the process or workflow that the request does not outlive. It is empty in a Broker's own table.
	Owner string `json:"owner,omitzero"`
	// Serial is unique among the requests of one Run and Owner.
	Serial int       `json:"serial"`
	Since  time.Time `json:"since"`
	// Granted is zero for a waiter. Started is zero until the action has started, and if no pool has a rate.
	Granted time.Time `json:"granted,omitzero"`
	Started time.Time `json:"started,omitzero"`
	// Error, if set, is why the request can never be granted.
	Error string `json:"error,omitzero"`
	// Reserved lists the indexes of the Uses for which the request has been the first waiter.
	Reserved []int `json:"reserved,omitzero"`
	// Answered is true if Owner has seen Granted or Error.
	Answered bool `json:"answered,omitzero"`

	wait waitCause
}

func (r *Request) isHolder() bool { return !r.Granted.IsZero() }
func (r *Request) isWaiter() bool { return r.Granted.IsZero() && r.Error == "" }

func (r *Request) hasRate() bool {
	return slices.ContainsFunc(r.Uses, func(use engine.PoolUse) bool { return use.Limits.Rate > 0 })
}

// Window is what a pool retains of the requests that have ended.
type Window struct {
	ID          engine.PoolID `json:"id"`
	PausedUntil time.Time     `json:"paused_until,omitzero"`
	// Expiries are in ascending order of time.
	Expiries []Expiry `json:"expiries,omitzero"`
}

// Expiry is the time, in Unix nanoseconds, at which Count permits no longer count against a rate.
type Expiry struct {
	At    int64 `json:"at"`
	Count int   `json:"count"`
}

// Change is one modification of a Table. It releases the request that Run and Serial identify, unless Add or Started is set.
type Change struct {
	Run    string   `json:"run"`
	Serial int      `json:"serial"`
	Add    *Request `json:"add,omitzero"`
	// Started is the time at which the action started.
	Started time.Time `json:"started,omitzero"`
	// Unused and RetryAfter are those of engine.PermitChange.
	Unused     bool          `json:"unused,omitzero"`
	RetryAfter time.Duration `json:"retry_after,omitzero"`
	// Windows are moved from a Broker's own table.
	Windows []*Window `json:"windows,omitzero"`
}

// Answer is the state of a request.
type Answer struct {
	Run     string `json:"run"`
	Serial  int    `json:"serial"`
	Granted bool   `json:"granted,omitzero"`
	Error   string `json:"error,omitzero"`
	// Reason is why the request waits. It is empty if a pool of the run itself is full, which is routine.
	Reason string `json:"reason,omitzero"`
}

func (r *Request) buildAnswer() Answer {
	return Answer{Run: r.Run, Serial: r.Serial, Granted: r.isHolder(), Error: r.Error, Reason: r.wait.reason}
}

// applyChange modifies a request of owner. It does not modify change, which may be applied to another copy of t.
func (t *Table) applyChange(owner string, change Change, now time.Time) {
	for _, window := range change.Windows {
		*t.getWindow(window.ID) = Window{window.ID, window.PausedUntil, slices.Clone(window.Expiries)}
	}
	if change.Add != nil {
		request := *change.Add
		request.Owner, request.Reserved = owner, slices.Clone(request.Reserved)
		index := len(t.Requests)
		for index > 0 && t.Requests[index-1].Since.After(request.Since) {
			index--
		}
		t.Requests = slices.Insert(t.Requests, index, &request)
		return
	}
	index := slices.IndexFunc(t.Requests, func(r *Request) bool { return r.Serial == change.Serial && r.Run == change.Run && r.Owner == owner })
	switch {
	case index < 0:
	case !change.Started.IsZero():
		t.Requests[index].Started = change.Started
	default:
		t.recordRelease(t.Requests[index], change, now)
		t.Requests = slices.Delete(t.Requests, index, index+1)
	}
}

// removeOwner releases all requests of an owner that has died.
func (t *Table) removeOwner(owner string, now time.Time) {
	t.Requests = slices.DeleteFunc(t.Requests, func(r *Request) bool {
		if r.Owner == owner {
			t.recordRelease(r, Change{Unused: !r.Answered}, now)
		}
		return r.Owner == owner
	})
}

// recordRelease counts r against its rates, and pauses its pools that have a rate, or else all its pools.
func (t *Table) recordRelease(r *Request, release Change, now time.Time) {
	if !r.isHolder() || release.Unused {
		return
	}
	for _, use := range r.Uses {
		if use.Limits.Rate > 0 {
			expiry := now.Add(use.Limits.Period)
			if latest := r.computeRateExpiry(use.Limits); !latest.IsZero() && latest.Before(expiry) {
				expiry = latest
			}
			t.getWindow(use.ID).addExpiry(expiry, use)
		}
		if release.RetryAfter > 0 && (use.Limits.Rate > 0 || !r.hasRate()) {
			window := t.getWindow(use.ID)
			if until := now.Add(min(release.RetryAfter, maxPause)); until.After(window.PausedUntil) {
				window.PausedUntil = until
			}
		}
	}
}

// computeRateExpiry returns when a running request no longer counts against the rate of
// pool, or zero if it has not started. A service sees a call some time after its action
// starts. An attempt therefore counts until one period after its end or, if it runs
// longer than any plausible start-up, until one period after that.
func (r *Request) computeRateExpiry(pool engine.Pool) time.Time {
	if r.Started.IsZero() {
		return time.Time{}
	}
	maxStartup := max(time.Second, pool.Period/10)
	return r.Started.Add(maxStartup + pool.Period)
}

// findWindow returns the window of id, or nil.
func (t *Table) findWindow(id engine.PoolID) *Window {
	if t.windowsByID == nil {
		t.windowsByID = make(map[engine.PoolID]*Window, len(t.Windows))
		for _, window := range t.Windows {
			t.windowsByID[window.ID] = window
		}
	}
	return t.windowsByID[id]
}

// getWindow returns the window of id, which it creates if necessary.
func (t *Table) getWindow(id engine.PoolID) *Window {
	window := t.findWindow(id)
	if window == nil {
		window = &Window{ID: id}
		t.Windows, t.windowsByID[id] = append(t.Windows, window), window
	}
	return window
}

// maxExpiries approximately bounds the size of a Window. For a higher rate, expiries are rounded up and merged.
const maxExpiries = 100

func (w *Window) addExpiry(expiry time.Time, use engine.PoolUse) {
	at := expiry.UnixNano()
	if resolution := int64(use.Limits.Period / maxExpiries); use.Limits.Rate > maxExpiries && resolution > 0 {
		at = (at + resolution - 1) / resolution * resolution
	}
	index, isFound := slices.BinarySearchFunc(w.Expiries, at, func(e Expiry, at int64) int { return cmp.Compare(e.At, at) })
	if !isFound {
		w.Expiries = slices.Insert(w.Expiries, index, Expiry{At: at})
	}
	w.Expiries[index].Count += use.Weight
}

// removeExpired reports whether w still limits its pool.
func (w *Window) removeExpired(now time.Time) bool {
	for len(w.Expiries) > 0 && w.Expiries[0].At <= now.UnixNano() {
		w.Expiries = w.Expiries[1:]
	}
	if !w.PausedUntil.After(now) {
		w.PausedUntil = time.Time{}
	}
	return len(w.Expiries) > 0 || !w.PausedUntil.IsZero()
}

func (t *Table) removeExpired(now time.Time) {
	t.Windows = slices.DeleteFunc(t.Windows, func(w *Window) bool {
		isExpired := !w.removeExpired(now)
		if isExpired {
			delete(t.windowsByID, w.ID)
		}
		return isExpired
	})
	t.retainedCount = len(t.Windows)
}
