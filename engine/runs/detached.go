package runs

import (
	"context"
	"sort"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/backend"
)

// feedPageSize limits one read of the feed of finished runs.
const feedPageSize = 256

// detachedRuns are the runs on a cluster that a Manager stopped following because they only waited.
// They continue without it, so it only collects their results.
type detachedRuns struct {
	// downloadMu is held while a result is collected.
	downloadMu sync.Mutex

	mu  sync.Mutex
	ids map[string]bool
	// position is the last entry of the feed that has been read.
	position int64
}

// trackDetached adds the run id to m.detached.
func (m *Manager) trackDetached(id string) {
	m.detached.mu.Lock()
	if len(m.detached.ids) == 0 {
		m.detached.ids, m.detached.position = map[string]bool{}, m.findFeedEnd(m.detached.position)
	}
	m.detached.ids[id] = true
	m.detached.mu.Unlock()
	m.collectResult(m.ctx, id) // it may have ended before position
}

// findFeedEnd returns the last position of the feed, which is at least after. After an error it returns an earlier one.
func (m *Manager) findFeedEnd(after int64) int64 {
	isEnd := func(distance int) bool {
		entries, _ := m.Service.ListFinished(m.ctx, after+int64(distance), 1)
		return len(entries) == 0
	}
	bound := 1
	for !isEnd(bound) {
		bound *= 2
	}
	return after + int64(sort.Search(bound, isEnd))
}

// collectDetached collects the results of the detached runs that have ended.
func (m *Manager) collectDetached() error {
	m.detached.mu.Lock()
	defer m.detached.mu.Unlock()
	for count := feedPageSize; count == feedPageSize && len(m.detached.ids) > 0; {
		entries, err := m.Service.ListFinished(m.ctx, m.detached.position, feedPageSize)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if m.detached.position = entry.Position; m.detached.ids[entry.ID] && m.registerRun() == nil {
				go func() {
					defer m.active.Done()
					m.collectResult(m.ctx, entry.ID)
				}()
			}
		}
		count = len(entries)
	}
	return nil
}

// collectResult downloads the outputs of the detached run id and records its result, if it has ended.
func (m *Manager) collectResult(ctx context.Context, id string) {
	if run, err := m.Service.ReadSummary(ctx, id); err != nil || !run.Status.Ended() {
		return
	}
	m.detached.downloadMu.Lock()
	defer m.detached.downloadMu.Unlock()
	m.detached.mu.Lock()
	isDetached := m.detached.ids[id]
	delete(m.detached.ids, id)
	m.detached.mu.Unlock()
	if !isDetached {
		return
	}
	result := &ManagedRun{ID: id}
	run, err := m.Service.Watch(ctx, id, backend.Session{})
	if result.err = err; err == nil {
		result.report, result.err = run.Wait()
	}
	m.recordResult(result)
}
