package workflow

import (
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// recordInterval is how far the archive can lag behind a run with open offers.
// Temporal's history makes a result durable. The archive is for readers.
const recordInterval = 500 * time.Millisecond

// recorder copies an execution's events to the archive, one segment at a time.
type recorder struct {
	transport *activityTransport
	// startOffset is the number of events before this workflow history, and offset the number before buffer.
	startOffset, offset int
	buffer              cluster.Segment
	isFlushing          bool
	lastFlush           time.Time
	// err is the failure of a record activity. It ends the workflow, so the run is interrupted.
	err error
}

func (r *recorder) appendDecision(decision engine.Decision) {
	r.buffer.Events = append(r.buffer.Events, decision.Events...)
	for _, change := range decision.Changes {
		r.buffer.Changes = append(r.buffer.Changes, cluster.Change{Change: change, At: r.transport.Now()})
	}
}

func (r *recorder) isFlushed() bool { return !r.isFlushing && len(r.buffer.Events) == 0 }

// checkFlush reports whether a flush is due now. If hasOpenOffers delays it, it returns when it is due.
func (r *recorder) checkFlush(hasOpenOffers bool) (isDue bool, dueAt time.Time) {
	if r.isFlushing || len(r.buffer.Events) == 0 {
		return false, time.Time{}
	}
	if r.lastFlush.IsZero() {
		r.lastFlush = r.transport.Now()
	}
	if dueAt = r.lastFlush.Add(recordInterval); hasOpenOffers && r.transport.Now().Before(dueAt) {
		return false, dueAt
	}
	return true, time.Time{}
}

// flushBuffer sends record with the buffered events.
func (r *recorder) flushBuffer(record protocol.Record) {
	record.Execution, record.Offset, record.Segment, record.MergeOffset = record.Head.Execution, r.offset, r.buffer, r.startOffset
	r.offset, r.buffer = r.offset+len(r.buffer.Events), cluster.Segment{}
	r.isFlushing, r.lastFlush = true, r.transport.Now()
	options := r.transport.newArchiveOptions(100*time.Millisecond, protocol.HeartbeatInterval)
	r.transport.startActivity(options, protocol.RecordActivity, record, func(_ struct{}, err error) { r.isFlushing, r.err = false, err })
}
