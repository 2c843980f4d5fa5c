package engine

import (
	"fmt"
	"time"
)

// Pool is a limit on the steps that use it.
type Pool struct {
	// Size is the number of permits, or 0 for no limit.
	Size int `json:"size,omitzero"`
	// At most Rate permits are used to start attempts in any window of length Period. Rate is 0 for no limit.
	Rate   int           `json:"rate,omitzero"`
	Period time.Duration `json:"period,omitzero"`
	// PerKey is true if each value of step(pool_key=) has its own limits.
	PerKey bool `json:"per_key,omitzero"`
	// Shared is true for a pool of the project, which all runs share.
	Shared bool `json:"shared,omitzero"`
}

// FormatRate returns the rate in the syntax of pool(rate=), or "" if there is none.
func (p Pool) FormatRate() string {
	if p.Rate == 0 {
		return ""
	}
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}} {
		if p.Period == unit.length {
			return fmt.Sprintf("%d/%s", p.Rate, unit.name)
		} else if p.Period%unit.length == 0 {
			return fmt.Sprintf("%d/%d%s", p.Rate, p.Period/unit.length, unit.name)
		}
	}
	return fmt.Sprintf("%d/%s", p.Rate, p.Period)
}

// PoolID identifies one set of permits.
type PoolID struct {
	// Run is empty for a shared pool, and Key for a pool that is not per key.
	Run  string `json:"run,omitzero"`
	Name string `json:"name"`
	Key  string `json:"key,omitzero"`
}

// PoolUse is the number of permits that a task needs from one pool.
type PoolUse struct {
	ID     PoolID `json:"id"`
	Weight int    `json:"weight"`
	Limits Pool   `json:"limits"`
}

// PermitRequest asks for all the permits of one task.
type PermitRequest struct {
	Run  string    `json:"run"`
	Flow string    `json:"flow"`
	Step string    `json:"step"`
	Uses []PoolUse `json:"uses"`
	// ChildRun is the run that a subflow step waits for while it holds the permits.
	ChildRun string `json:"child_run,omitzero"`
	// Lineage is Plan.Lineage.
	Lineage []string `json:"lineage,omitzero"`
}

// PermitChange requests the permits of Step or, if Request is nil, releases them or withdraws their request.
type PermitChange struct {
	Step    string
	Request *PermitRequest
	// Unused is true if no action started, so the permits do not count against a rate.
	Unused bool
	// Requeued is true if Step will request the permits again, and keeps its position among the waiters.
	Requeued bool
	// RetryAfter is the delay that the action's service asked for.
	RetryAfter time.Duration
}
