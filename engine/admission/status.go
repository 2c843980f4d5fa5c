package admission

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// PoolStatus describes a shared pool, or one key of it.
type PoolStatus struct {
	Name   string `json:"name"`
	Key    string `json:"key,omitzero"`
	Size   int    `json:"size,omitzero"`
	Rate   string `json:"rate,omitzero"`
	PerKey bool   `json:"per_key,omitzero"`
	// Used counts the permits that are held, and RateUsed those that count against Rate.
	Used        int           `json:"used"`
	RateUsed    int           `json:"rate_used"`
	PausedUntil time.Time     `json:"paused_until,omitzero"`
	Holders     []PermitEntry `json:"holders"`
	Waiters     []PermitEntry `json:"waiters"`
}

// PermitEntry is a holder or a waiter of one pool.
type PermitEntry struct {
	Run    string `json:"run"`
	Flow   string `json:"flow"`
	Step   string `json:"step"`
	Weight int    `json:"weight"`
	// Since is when a holder got its permits, or when a waiter requested them.
	Since  time.Time `json:"since"`
	Reason string    `json:"reason,omitzero"`
}

// ListPools returns the status of the declared pools, and of any other shared pool in use, as
// it is without the dead owners. It modifies t, which must not be stored afterwards.
func (t *SharedTable) ListPools(declared map[string]engine.Pool, dead []string, now time.Time) []*PoolStatus {
	t.removeOwners(dead, now)
	t.removeExpired(now)
	t.grantPermits(now)
	usages := t.measureUsage(now)
	pools, isNameListed := map[engine.PoolID]*PoolStatus{}, map[string]bool{}
	getStatus := func(id engine.PoolID, limits engine.Pool) *PoolStatus {
		if pools[id] == nil {
			pools[id], isNameListed[id.Name] = newPoolStatus(usages.get(id), cmp.Or(declared[id.Name], limits)), true
		}
		return pools[id]
	}
	for _, r := range t.Requests {
		for _, use := range r.Uses {
			if use.Limits.Shared {
				getStatus(use.ID, use.Limits).addEntry(r, use.Weight)
			}
		}
	}
	for _, window := range t.Windows {
		if window.ID.Run == "" {
			getStatus(window.ID, engine.Pool{})
		}
	}
	for name, limits := range declared {
		if !isNameListed[name] {
			getStatus(engine.PoolID{Name: name}, limits)
		}
	}
	return slices.SortedFunc(maps.Values(pools), func(a, b *PoolStatus) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Key, b.Key))
	})
}

func newPoolStatus(usage *poolUsage, limits engine.Pool) *PoolStatus {
	return &PoolStatus{
		Name: usage.id.Name, Key: usage.id.Key, Size: limits.Size, Rate: limits.FormatRate(), PerKey: limits.PerKey,
		Used: usage.held, RateUsed: usage.counted, PausedUntil: usage.pausedUntil,
	}
}

func (s *PoolStatus) addEntry(r *Request, weight int) {
	entry := PermitEntry{Run: r.Run, Flow: r.Flow, Step: r.Step, Weight: weight, Since: r.Granted}
	if r.isHolder() {
		s.Holders = append(s.Holders, entry)
	} else if r.isWaiter() {
		entry.Since, entry.Reason = r.Since, r.wait.reason
		s.Waiters = append(s.Waiters, entry)
	}
}
