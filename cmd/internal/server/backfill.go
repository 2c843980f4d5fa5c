package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

// maxBackfillSlots bounds the size of a backfill's response.
const maxBackfillSlots = 10_000

type backfillBody struct {
	Flow   string   `json:"flow"`
	From   string   `json:"from"`
	To     string   `json:"to"`
	Rerun  []string `json:"rerun"`
	DryRun bool     `json:"dry_run"`
	paramsBody
}

// backfillSlot is a slot with its current run, and the action that the backfill will take.
type backfillSlot struct {
	Time   time.Time          `json:"time"`
	Action trigger.SlotAction `json:"action"`
	Run    view.Run           `json:"run"`
}

// parsePeriod returns the schedule of flow and the bounds of the backfill.
func (b backfillBody) parsePeriod(flow *registry.Entry, now time.Time) (slots *schedule.Schedule, from, to time.Time, err error) {
	if flow.Err != nil {
		return nil, from, to, flow.Err
	}
	if flow.Settings.Schedule == "" {
		return nil, from, to, errors.New("the flow has no schedule, and so no slots")
	}
	if slots, err = schedule.Parse(flow.Settings.Schedule, flow.Settings.Timezone); err == nil {
		from, to, err = schedule.ParsePeriod("", b.From, b.To, slots.Location(), now)
	}
	if err != nil {
		return nil, from, to, err
	}
	if to.After(now) {
		to = now
	}
	for slot, count := slots.Next(from.Add(-1)), 1; !slot.After(to); slot, count = slots.Next(slot), count+1 {
		if count > maxBackfillSlots {
			return nil, from, to, errors.New("the period has more than 10,000 slots: shorten it, or use ruflo backfill")
		}
	}
	return slots, from, to, nil
}

func (s *Server) startBackfill(w http.ResponseWriter, r *http.Request) error {
	var body backfillBody
	if err := readBody(r, &body); err != nil {
		return err
	}
	flow, err := s.findFlow(r.Context(), body.Flow)
	if err != nil {
		return err
	}
	slots, from, to, err := body.parsePeriod(flow, s.Service.Now())
	if err != nil {
		return httpError{err, http.StatusBadRequest}
	}
	backfill := trigger.Backfill{Service: s.Service, Flow: flow.Name, File: flow.File, Rerun: body.Rerun}
	if backfill.Params, err = body.parseParams(); err != nil {
		return err
	}
	planned := []backfillSlot{}
	backfill.OnSlot = func(slot time.Time, run engine.Summary, action trigger.SlotAction) {
		planned = append(planned, backfillSlot{slot, action, view.FromSummary(run)})
	}
	if err := backfill.Run(r.Context(), slots, from, to); err != nil {
		return err
	}
	if body.DryRun {
		return writeJSON(w, http.StatusOK, planned)
	}
	if err := s.scheduler.StartBackfill(runs.GetActor(r.Context()), backfill, slots, from, to); errors.Is(err, context.Canceled) {
		return err
	} else if err != nil {
		return httpError{err, http.StatusBadRequest}
	}
	return writeJSON(w, http.StatusAccepted, planned)
}
