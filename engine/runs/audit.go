package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

const (
	// Every entry is stored under auditKeyPrefix and its ID. An entry about a run, except its start, is also stored
	// under the run's activity prefix.
	auditKeyPrefix, activityKeyPrefix = "audit/", "activity/"
	// auditRetention is the age from which Prune deletes an entry.
	auditRetention = 400 * 24 * time.Hour
	auditBatchSize = 256
)

// AuditAction is the kind of an AuditEntry. Its values are stored.
type AuditAction string

const (
	AuditStart       AuditAction = "start"
	AuditSignal      AuditAction = "signal"
	AuditCancel      AuditAction = "cancel"
	AuditResume      AuditAction = "resume"
	AuditPause       AuditAction = "pause"
	AuditUnpause     AuditAction = "unpause"
	AuditStateSet    AuditAction = "state_set"
	AuditStateDelete AuditAction = "state_delete"
	AuditUserAdd     AuditAction = "user_add"
	AuditUserRemove  AuditAction = "user_remove"
)

// AuditEntry records a change that an actor made. It outlives its run.
type AuditEntry struct {
	// ID is lower for a later entry.
	ID     string      `json:"id"`
	Time   time.Time   `json:"time"`
	Actor  string      `json:"actor"`
	Action AuditAction `json:"action"`
	Flow   string      `json:"flow,omitzero"`
	Run    string      `json:"run,omitzero"`
	Detail string      `json:"detail,omitzero"`
}

// AuditFilter selects entries. Its zero value selects all.
type AuditFilter struct {
	Run, Flow, Actor string
	// Before is the ID of an entry: only older entries are selected.
	Before string
	Limit  int
}

func (f AuditFilter) matches(entry AuditEntry) bool {
	return (f.Run == "" || f.Run == entry.Run) && (f.Flow == "" || f.Flow == entry.Flow) && (f.Actor == "" || f.Actor == entry.Actor) && entry.ID > f.Before
}

func formatAuditTime(timestamp time.Time) string {
	return fmt.Sprintf("%016x", math.MaxInt64-timestamp.UnixNano())
}

// formatActivityPrefix includes the start time, because the ID of a pruned run may be reused.
func formatActivityPrefix(run engine.RunInfo) string {
	return activityKeyPrefix + run.ID + "/" + formatAuditTime(run.Started) + "/"
}

func newStartEntry(run engine.RunInfo) AuditEntry {
	entry := AuditEntry{ID: formatAuditTime(run.Started) + "-" + run.ID, Time: run.Started, Actor: run.Actor, Action: AuditStart, Flow: run.Flow, Run: run.ID}
	if run.Trigger == engine.TriggerBackfill {
		entry.Detail = "backfill"
	}
	return entry
}

// buildAuditRecords completes entry, which is about run unless that is the zero
// value, and returns its records. It returns none if ctx has no actor.
func (s *Service) buildAuditRecords(ctx context.Context, run engine.RunInfo, entry AuditEntry) ([]backend.Record[[]byte], error) {
	if entry.Actor = GetActor(ctx); entry.Actor == "" {
		return nil, nil
	}
	prefixes := []string{auditKeyPrefix}
	if entry.Action != AuditStart {
		entry.Time = cmp.Or(entry.Time, s.Now().Round(0))
		entry.ID, entry.Run, entry.Flow = formatAuditTime(entry.Time)+"-"+strings.ToLower(rand.Text()[:8]), run.ID, cmp.Or(entry.Flow, run.Flow)
		if run.ID != "" {
			prefixes = append(prefixes, formatActivityPrefix(run))
		}
	}
	encoded, err := json.Marshal(entry, engine.RecordOptions())
	records := make([]backend.Record[[]byte], len(prefixes))
	for i, prefix := range prefixes {
		records[i] = backend.Record[[]byte]{Key: prefix + entry.ID, Value: encoded}
	}
	return records, err
}

// RecordAudit stores entry for a change that the actor of ctx has made, if ctx has one. It sets the entry's ID, Time and Actor.
func (s *Service) RecordAudit(ctx context.Context, entry AuditEntry) error {
	return s.recordAudit(ctx, engine.RunInfo{}, entry)
}

// RecordRunAudit is RecordAudit for a change to run id.
func (s *Service) RecordRunAudit(ctx context.Context, id string, entry AuditEntry) error {
	if GetActor(ctx) == "" {
		return nil
	}
	run, err := s.ReadSummary(context.WithoutCancel(ctx), id)
	if ignoreNotFound(err) != nil {
		return err
	}
	run.ID = id // flow(keep=) may have deleted it
	return s.recordAudit(ctx, run.RunInfo, entry)
}

func (s *Service) recordAudit(ctx context.Context, run engine.RunInfo, entry AuditEntry) error {
	records, err := s.buildAuditRecords(ctx, run, entry)
	if err == nil {
		err = backend.WriteRecords(context.WithoutCancel(ctx), s, records)
	}
	if err != nil {
		return fmt.Errorf("the %s took effect, but cannot be added to the audit log: %w", entry.Action, err)
	}
	return nil
}

// ListAudit returns the entries that filter selects, newest first.
func (s *Service) ListAudit(ctx context.Context, filter AuditFilter) (entries []AuditEntry, err error) {
	if filter.Run != "" {
		run, err := s.ReadSummary(ctx, filter.Run)
		if err == nil {
			return s.listActivity(ctx, run.RunInfo, filter)
		} else if ignoreNotFound(err) != nil {
			return nil, err
		}
	}
	for after, batchSize := auditKeyPrefix+filter.Before, cmp.Or(filter.Limit, auditBatchSize); ; batchSize = max(batchSize, auditBatchSize) {
		records, err := backend.ListJSON[AuditEntry](ctx, s, auditKeyPrefix, after, batchSize)
		for _, record := range records {
			if after = record.Key; filter.matches(record.Value) {
				if entries = append(entries, record.Value); len(entries) == filter.Limit {
					return entries, nil
				}
			}
		}
		if err != nil || len(records) < batchSize {
			return entries, err
		}
	}
}

// listActivity is ListAudit for a run that exists. Its cost does not depend on other runs.
func (s *Service) listActivity(ctx context.Context, run engine.RunInfo, filter AuditFilter) (entries []AuditEntry, err error) {
	records, err := backend.ListJSON[AuditEntry](ctx, s, formatActivityPrefix(run), "", 0)
	for _, record := range records {
		entries = append(entries, record.Value)
	}
	if run.Actor != "" {
		entries = append(entries, newStartEntry(run))
	}
	if entries = slices.DeleteFunc(entries, func(entry AuditEntry) bool { return !filter.matches(entry) }); filter.Limit > 0 {
		entries = entries[:min(len(entries), filter.Limit)]
	}
	return entries, err
}

// pruneAudit deletes the entries that are older than auditRetention.
func (s *Service) pruneAudit(ctx context.Context) error {
	cutoff := formatAuditTime(s.Now().Add(-auditRetention))
	expired, err := s.ListRecords(ctx, auditKeyPrefix, auditKeyPrefix+cutoff, 0)
	if err != nil || len(expired) == 0 {
		return err
	}
	activity, err := s.ListRecords(ctx, activityKeyPrefix, "", 0)
	if err != nil {
		return err
	}
	activity = slices.DeleteFunc(activity, func(record backend.Record[[]byte]) bool {
		return record.Key[strings.LastIndexByte(record.Key, '/')+1:] < cutoff
	})
	// Concurrent deletions share a commit.
	var deletions errgroup.Group
	deletions.SetLimit(32)
	for _, record := range slices.Concat(activity, expired) {
		deletions.Go(func() error { return backend.DeleteRecord(ctx, s, record.Key) })
	}
	return deletions.Wait()
}

// auditResume adds the entry for request to prepared, unless ruflo resumes the run by itself.
func (s *Service) auditResume(ctx context.Context, request backend.ResumeRequest, prepared *backend.PreparedRun) (err error) {
	if request.Recovery || request.AncestorFlows != nil {
		return nil
	}
	entry := AuditEntry{Action: AuditResume}
	if request.Cancel {
		entry.Action = AuditCancel
	}
	var options []string
	for _, name := range request.Rerun {
		options = append(options, "--rerun "+name)
	}
	for _, name := range request.MarkDone {
		options = append(options, "--mark-done "+name)
	}
	if request.RerunFailed {
		options = append(options, "--rerun-failed")
	}
	entry.Detail = strings.Join(options, " ")
	prepared.Records, err = s.buildAuditRecords(ctx, prepared.Plan.Run, entry)
	return err
}
