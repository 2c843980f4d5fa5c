package alert

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

const (
	flowKeyPrefix = "alert-flow/"
	logKeyPrefix  = "alert-log/"
	// logRetention is how long the log keeps an alert whose delivery has ended.
	logRetention = 30 * 24 * time.Hour
	// maxPending limits the undelivered alerts of one flow.
	maxPending = 100
	// logPageSize is the number of log records that one request reads.
	logPageSize = 100
)

// queuedAlert is an element of flowRecord.Outbox.
type queuedAlert struct {
	Alert
	// IsClaimed is true if a process is delivering the alert. NextAttempt is then the end of its claim.
	IsClaimed bool `json:"claimed,omitzero"`
	// Completed names the steps of on_alert that succeeded in an earlier attempt.
	Completed []string `json:"completed,omitempty"`
}

// enqueue adds alert to the outbox. The older alerts become due with it, so that they arrive in order.
func (r *flowRecord) enqueue(alert Alert) {
	now := alert.Raised
	for i, queued := range r.Outbox {
		switch {
		case queued.Status != Pending || queued.IsClaimed:
		case i <= len(r.Outbox)-maxPending:
			queued.Status, queued.NextAttempt = Abandoned, time.Time{}
		default:
			queued.NextAttempt = now
		}
		if !alert.Raised.After(queued.Raised) {
			alert.Raised = queued.Raised.Add(time.Nanosecond)
		}
	}
	alert.ID = engine.Digest(fmt.Append(nil, alert.Flow, "\n", alert.Raised.UnixNano()))
	alert.Status, alert.NextAttempt = Pending, now
	r.Outbox = append(r.Outbox, &queuedAlert{Alert: alert})
}

// updateRecord stores the record of flow if change returns true. change is first called on
// a copy without a lock, so that the common case, which changes nothing, writes nothing.
func (s *Service) updateRecord(ctx context.Context, flow string, change func(*flowRecord) (isChanged bool)) error {
	record, err := s.readRecord(ctx, flow)
	queuedCount := len(record.Outbox)
	if err != nil || !change(record) {
		return err
	}
	if len(record.Outbox) > queuedCount {
		defer s.hasChangedOutbox.Store(true)
	}
	return backend.UpdateJSON(ctx, s.Runs, flowKeyPrefix+flow, func(record *flowRecord) (*flowRecord, error) {
		record = initRecord(record)
		change(record)
		return record, nil
	})
}

func (s *Service) readRecord(ctx context.Context, flow string) (*flowRecord, error) {
	record, err := backend.ReadJSON[flowRecord](ctx, s.Runs, flowKeyPrefix+flow)
	return initRecord(record), err
}

func initRecord(record *flowRecord) *flowRecord {
	if record == nil {
		record = &flowRecord{}
	}
	if record.Incidents == nil {
		record.Incidents = map[cause]*incident{}
	}
	if record.Latest == nil {
		record.Latest = map[cause]time.Time{}
	}
	return record
}

// listOutboxes returns the records that have alerts in their outboxes.
func (s *Service) listOutboxes(ctx context.Context) (records []*flowRecord, err error) {
	stored, err := backend.ListJSON[flowRecord](ctx, s.Runs, flowKeyPrefix, "", 0)
	for _, record := range stored {
		if len(record.Value.Outbox) > 0 {
			records = append(records, &record.Value)
		}
	}
	return records, err
}

// formatLogKey returns a key prefix that sorts newer alerts first.
func formatLogKey(raised time.Time) string {
	return fmt.Sprintf("%s%019d-", logKeyPrefix, math.MaxInt64-raised.UnixNano())
}

// archiveAlerts moves the alerts of flow whose delivery has ended to the log, and deletes expired log entries.
func (s *Service) archiveAlerts(ctx context.Context, flow string) error {
	record, err := s.readRecord(ctx, flow)
	archived := map[string]bool{}
	for _, queued := range record.Outbox {
		if queued.Status != Pending && err == nil {
			archived[queued.ID] = true
			err = backend.UpdateJSON(ctx, s.Runs, formatLogKey(queued.Raised)+queued.ID, func(*Alert) (*Alert, error) { return &queued.Alert, nil })
		}
	}
	if err != nil || len(archived) == 0 {
		return err
	}
	err = s.updateRecord(ctx, flow, func(r *flowRecord) bool {
		r.Outbox = slices.DeleteFunc(r.Outbox, func(queued *queuedAlert) bool { return archived[queued.ID] })
		return true
	})
	if err != nil {
		return err
	}
	expired, err := s.Runs.ListRecords(ctx, logKeyPrefix, formatLogKey(s.Runs.Now().Add(-logRetention)), logPageSize)
	for i := 0; i < len(expired) && err == nil; i++ {
		err = backend.DeleteRecord(ctx, s.Runs, expired[i].Key)
	}
	return err
}

// List returns up to limit alerts, newest first. An empty flow selects all flows, and a limit of 0 all alerts.
func (s *Service) List(ctx context.Context, flow string, limit int) ([]Alert, error) {
	// The outboxes are read first, because an alert is in the log before it leaves its outbox.
	records, err := s.listOutboxes(ctx)
	if err != nil {
		return nil, err
	}
	alerts, err := s.readLog(ctx, flow, limit)
	for _, record := range records {
		for _, queued := range record.Outbox {
			if (flow == "" || queued.Flow == flow) && !slices.ContainsFunc(alerts, func(logged Alert) bool { return logged.ID == queued.ID }) {
				alerts = append(alerts, queued.Alert)
			}
		}
	}
	slices.SortStableFunc(alerts, func(a, b Alert) int { return b.Raised.Compare(a.Raised) })
	if limit > 0 {
		alerts = alerts[:min(len(alerts), limit)]
	}
	return alerts, err
}

// readLog returns the newest entries of the log for List. It may return more than limit.
func (s *Service) readLog(ctx context.Context, flow string, limit int) (alerts []Alert, _ error) {
	for after := ""; limit == 0 || len(alerts) < limit; {
		page, err := backend.ListJSON[Alert](ctx, s.Runs, logKeyPrefix, after, logPageSize)
		if err != nil || len(page) == 0 {
			return alerts, err
		}
		for _, record := range page {
			if after = record.Key; flow == "" || record.Value.Flow == flow {
				alerts = append(alerts, record.Value)
			}
		}
	}
	return alerts, nil
}
