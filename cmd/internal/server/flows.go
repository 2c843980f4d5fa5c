package server

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

const recentRuns = 20

// servedFlow is a flow with its schedule state and recent runs.
type servedFlow struct {
	view.Flow
	view.TriggerStatus
	// Steps shadows Flow.Steps, so that a list can omit it.
	Steps   []view.Node     `json:"steps,omitzero"`
	Error   string          `json:"error,omitzero"`
	NextRun time.Time       `json:"next_run,omitzero"`
	Missed  schedule.Missed `json:"missed,omitzero"`
	LastRun *view.Run       `json:"last_run,omitzero"`
	Recent  []view.Run      `json:"recent"`
	// Incomplete is true if the flow has no graph until its required parameters have values.
	Incomplete bool `json:"incomplete,omitzero"`
}

func renderFlow(flow *registry.Entry, steps []*engine.Step) view.Flow {
	if flow.Settings.Name == "" { // the file has never evaluated
		return view.Flow{Name: flow.Name, File: flow.File}
	}
	rendered := view.FromFlow(&engine.Flow{File: flow.File, Settings: flow.Settings, Params: flow.Params, Secrets: flow.Secrets, Steps: steps})
	for _, param := range view.FromParams(flow.UnreachedParams) {
		// A start with the defaults would reject a parameter that it does not declare.
		param.Conditional, param.Required = true, param.Required && flow.Incomplete
		rendered.Params = append(rendered.Params, param)
	}
	return rendered
}

// getFlowHealth returns flow with its schedule state and error, but without runs.
func (s *Server) getFlowHealth(flow *registry.Entry) (servedFlow, error) {
	next, flowErr := s.scheduler.GetNextSlot(flow.Name)
	served := servedFlow{Flow: renderFlow(flow, nil), NextRun: next, Incomplete: flow.Incomplete}
	if flowErr = cmp.Or(flow.Err, flowErr); flowErr != nil {
		served.Error = flowErr.Error()
	}
	if flow.Settings.Schedule == "" {
		return served, nil
	}
	record, err := s.Schedules.Schedule(flow.Name)
	served.Missed = record.Missed
	return served, err
}

func (s *Server) describeFlow(ctx context.Context, flow *registry.Entry) (servedFlow, error) {
	served, err := s.getFlowHealth(flow)
	if err != nil {
		return served, err
	}
	status, err := trigger.ReadStatus(ctx, s.Service, flow, s.dispatcher.IsServed)
	if err != nil {
		return served, err
	}
	if served.TriggerStatus = view.FromTriggerStatus(flow.Triggers, status); !status.PausedSince.IsZero() {
		served.NextRun = time.Time{}
	}
	name, err := s.findHistoryName(ctx, flow)
	if err != nil {
		return served, err
	}
	if flow.Settings.Name == "" && !flow.Ambiguous {
		record, err := s.Schedules.Schedule(name)
		if err != nil {
			return served, err
		}
		served.Schedule, served.Timezone, served.Missed = record.Schedule, record.Timezone, record.Missed
	}
	runs, err := s.inspector.ListRuns(ctx, backend.Filter{Flow: name, Limit: recentRuns})
	if served.Recent = view.FromSummaries(runs); len(runs) > 0 {
		served.LastRun = &served.Recent[0]
	}
	return served, err
}

// findHistoryName returns the name under which the runs and the schedule of flow are stored. A file that has not
// evaluated completely since the server started may be listed under its default name instead.
func (s *Server) findHistoryName(ctx context.Context, flow *registry.Entry) (string, error) {
	if flow.Settings.Name != "" && !flow.Incomplete || flow.Ambiguous {
		return flow.Name, nil
	}
	return s.Service.FindFlowName(ctx, flow.File, flow.Name)
}

func (s *Server) listFlows(w http.ResponseWriter, r *http.Request) error {
	s.registry.Scan()
	flows := []servedFlow{}
	for _, flow := range s.registry.ListFlows() {
		served, err := s.describeFlow(r.Context(), flow)
		if err != nil {
			return err
		}
		flows = append(flows, served)
	}
	return writeJSON(w, http.StatusOK, flows)
}

func (s *Server) getFlow(w http.ResponseWriter, r *http.Request) error {
	flow, err := s.findFlow(r.Context(), r.URL.Query().Get("name"))
	if err != nil {
		return err
	}
	served, err := s.describeFlow(r.Context(), flow)
	if err != nil {
		return err
	}
	if flow.Settings.Name != "" {
		served.Steps = renderFlow(flow, flow.Steps).Steps
	}
	return writeJSON(w, http.StatusOK, served)
}

// findFlow returns the served flow name. Requests cannot select a flow file in any other way.
func (s *Server) findFlow(ctx context.Context, name string) (*registry.Entry, error) {
	if name == "" {
		return nil, newHTTPError(http.StatusBadRequest, "the flow name is required: GET /api/flows lists them")
	}
	flow, err := s.registry.FindFlow(ctx, name)
	if flow == nil && err == nil {
		err = newHTTPError(http.StatusNotFound, "no served flow is named %q: GET /api/flows lists them", name)
	}
	return flow, err
}
