package display

import (
	"fmt"
	"strconv"

	"github.com/ruflo-engine/ruflo/engine/admission"
)

// PrintPools prints a table of the pools, then one of their holders and waiters.
func (p *Page) PrintPools(pools []*admission.PoolStatus) {
	var poolRows, entryRows [][]Cell
	for _, pool := range pools {
		name, used := pool.Name, strconv.Itoa(pool.Used)
		if pool.Key != "" {
			name += "[" + pool.Key + "]"
		}
		if pool.Size > 0 {
			used += fmt.Sprintf(" of %d", pool.Size)
		}
		poolRows = append(poolRows, []Cell{{Text: name}, {Text: used}, {Text: strconv.Itoa(len(pool.Waiters))}, {Text: describePool(pool)}})
		addEntries := func(status string, entries []admission.PermitEntry) {
			for _, entry := range entries {
				entryRows = append(entryRows, []Cell{
					{Text: name}, {Text: status}, {Text: strconv.Itoa(entry.Weight)}, {Text: formatTime(entry.Since)},
					{Text: entry.Run}, {Text: entry.Flow}, {Text: entry.Step},
				})
			}
		}
		addEntries("holding", pool.Holders)
		addEntries("waiting", pool.Waiters)
	}
	p.PrintTable([]string{"POOL", "USED", "WAITING", "DETAIL"}, poolRows)
	if len(entryRows) > 0 {
		p.Printf("")
		p.PrintTable([]string{"POOL", "STATUS", "PERMITS", "SINCE", "RUN", "FLOW", "STEP"}, entryRows)
	}
}

func describePool(pool *admission.PoolStatus) string {
	var perKey, rate, pause string
	if pool.PerKey && pool.Key == "" {
		perKey = "per key"
	}
	if pool.Rate != "" {
		rate = fmt.Sprintf("rate %d of %s", pool.RateUsed, pool.Rate)
	}
	if !pool.PausedUntil.IsZero() {
		pause = "paused until " + formatTime(pool.PausedUntil)
	}
	return joinNonEmpty("; ", perKey, rate, pause)
}
