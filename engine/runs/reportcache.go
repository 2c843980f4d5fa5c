package runs

import (
	"context"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

const (
	// MinCachedSteps is the step count from which a report stays cached between requests.
	MinCachedSteps = 100
	// reportTTL and MaxCachedReports limit the memory used by reports without a reader.
	reportTTL        = time.Minute
	MaxCachedReports = 8
)

// ReportCache shares the reads of a run among concurrent callers, so that each request does not replay
// the whole history. T is derived once from each report. Callers must not modify it.
type ReportCache[T any] struct {
	service *Service
	derive  func(*engine.Report) T
	mu      sync.Mutex
	readers map[string]*ReportReader[T]
}

// ReportReader reads one run for all callers of a ReportCache.
type ReportReader[T any] struct {
	// refCount and expiry are guarded by the mutex of the ReportCache.
	refCount int
	expiry   *time.Timer

	mu       sync.Mutex
	next     func(context.Context) (*engine.Report, error)
	derive   func(*engine.Report) T
	last     *engine.Report
	derived  T
	readTime time.Time
}

// NewReportCache returns a cache that calls derive once for each new report.
func NewReportCache[T any](service *Service, derive func(*engine.Report) T) *ReportCache[T] {
	return &ReportCache[T]{service: service, derive: derive, readers: map[string]*ReportReader[T]{}}
}

// Read returns the current state of the run id.
func (c *ReportCache[T]) Read(ctx context.Context, id string) (T, error) {
	r, release := c.Open(id)
	defer release()
	return r.ReadSince(ctx, time.Now())
}

// Open returns the reader of the run id, which stays cached until release is called.
func (c *ReportCache[T]) Open(id string) (r *ReportReader[T], release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r = c.readers[id]; r == nil {
		r = &ReportReader[T]{next: c.service.Follow(id), derive: c.derive}
		r.expiry = time.AfterFunc(reportTTL, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if r.refCount == 0 && c.readers[id] == r {
				delete(c.readers, id)
			}
		})
		c.readers[id] = r
	}
	r.refCount++
	return r, func() { c.release(id, r) }
}

func (c *ReportCache[T]) release(id string, r *ReportReader[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r.refCount--; {
	case r.refCount > 0:
	case r.last != nil && len(r.last.Steps) >= MinCachedSteps && len(c.readers) <= MaxCachedReports:
		r.expiry.Reset(reportTTL)
	default:
		r.expiry.Stop()
		delete(c.readers, id)
	}
}

// ReadSince returns the result of a read that started after minTime, a time from the monotonic clock.
func (r *ReportReader[T]) ReadSince(ctx context.Context, minTime time.Time) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.readTime.After(minTime) {
		return r.derived, nil
	}
	startTime := time.Now()
	report, err := r.next(ctx)
	if err != nil {
		return r.derived, err
	}
	if r.readTime = startTime; r.last != report {
		r.last, r.derived = report, r.derive(report)
	}
	return r.derived, nil
}
