package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const defaultParallel = 16

// planStart evaluates the flow of a new run.
func (s *Service) planStart(ctx context.Context, load engine.Loader, request backend.StartRequest) (*backend.PreparedRun, error) {
	now := s.Now().Round(0)
	run := engine.RunInfo{
		ID: cmp.Or(request.ID, NewRunID(now)), File: request.File, Started: now, Time: request.Time,
		Trigger: cmp.Or(request.Trigger, engine.TriggerCommand), ParentRun: request.ParentRun, ParentStep: request.ParentStep,
		Options: request.Options, Upstream: request.Upstream, Event: request.Event,
	}
	if run.Time.IsZero() {
		run.Time = now
	}
	if run.ParentRun != "" {
		run.ParentZone = run.Time.Location().String()
	} else {
		run.Actor = GetActor(ctx)
	}
	plan := engine.Plan{Run: run}
	if err := s.inheritOnceRecords(ctx, &plan, request.Replaces, request.Directive); err != nil {
		return nil, err
	}
	prepared, err := s.evaluate(ctx, load, plan, engine.LoadRequest{Params: request.Params, Print: request.Notify})
	if err != nil {
		return nil, err
	}
	prepared.Plan.Run.SetDeadline(prepared.Plan.Settings)
	if !request.Queue && run.Trigger != engine.TriggerBackfill && run.Trigger != engine.TriggerSubflow {
		prepared.Overlap = prepared.Plan.Settings.Overlap
	}
	return prepared, checkAncestorOverlap(prepared, request.Session)
}

// Reevaluate is called when an execution is admitted. If the flow state that inputs recorded has
// changed while it was queued, it evaluates the same sources again. Otherwise it returns nil.
func (s *Service) Reevaluate(ctx context.Context, load engine.Loader, plan *engine.Plan, inputs engine.Inputs, print func(string)) (*backend.PreparedRun, error) {
	isFixed := func(entry value.Entry) bool { return slices.Contains(inputs.FixedStateKeys, entry.Key) }
	fresh := slices.DeleteFunc(slices.Clone(inputs.State), isFixed)
	if len(fresh) == 0 {
		return nil, nil
	}
	state, err := s.ReadState(ctx, plan.Run.Flow)
	if err != nil || !slices.ContainsFunc(fresh, func(entry value.Entry) bool {
		return !value.AreEqual(entry.Value, state.Get(entry.Key))
	}) {
		return nil, err
	}
	inputs.State = slices.DeleteFunc(slices.Clone(inputs.State), func(entry value.Entry) bool { return !isFixed(entry) })
	prepared, err := s.evaluate(ctx, load, *plan, engine.LoadRequest{Recorded: &inputs, Pinned: true, Print: print})
	if err == nil && prepared.Plan.Run.OverlapKey != plan.Run.OverlapKey {
		return nil, errors.New("overlap_key changed while the run was queued; compute it from parameters or run.time, not from state.get()")
	}
	if err == nil && s.IsCluster() {
		prepared.Plan.Settings.Parallel = plan.Settings.Parallel // the default is the client's, not this worker's
	}
	return prepared, err
}

// evaluate completes plan with the flow that load returns. The launch is queued rather than skipped.
func (s *Service) evaluate(ctx context.Context, load engine.Loader, plan engine.Plan, request engine.LoadRequest) (*backend.PreparedRun, error) {
	run := &plan.Run
	request.File, request.RunID, request.Time, request.Started = run.File, run.ID, run.Time, run.Started
	request.State, request.DefaultName = s.newStateReader(ctx), run.Flow
	flow, err := load(ctx, request)
	if err != nil {
		return nil, NewMaskedError(run.File, err)
	}
	if request.Recorded != nil && !request.Refresh {
		for _, entry := range request.Recorded.State {
			flow.Inputs.FixedStateKeys = append(flow.Inputs.FixedStateKeys, entry.Key)
		}
	}
	if request.Recorded != nil && len(flow.Inputs.FixedStateKeys) == 0 {
		run.StateRead = s.Now().Round(0)
	}
	run.HasAlerts = flow.Project.OnAlert != nil
	declared := flow.Steps
	if flow.Steps, err = selectSteps(declared, run.Only); err != nil {
		return nil, err
	}
	plan.Revision, plan.Partial = engine.CurrentRevision, countSteps(flow.Steps) < countSteps(declared)
	run.Flow, run.Params = cmp.Or(run.Flow, flow.Settings.Name), secret.MaskParams(flow)
	if run.ParentRun != "" {
		run.Secrets = flow.Secrets
	}
	plan.Settings, plan.Steps, run.OverlapKey = flow.Settings, flow.Steps, flow.Settings.OverlapKey
	if plan.Lineage, err = s.listLineage(ctx, plan); err != nil {
		return nil, err
	}
	plan.Settings.Parallel = cmp.Or(run.Parallel, flow.Settings.Parallel, max(defaultParallel, runtime.NumCPU()))
	if !s.IsCluster() {
		plan.Settings.Parallel, err = capParallelism(plan.Settings.Parallel, request.Print), s.rejectClusterActions(flow.Steps)
	}
	return &backend.PreparedRun{Flow: flow, Plan: &plan, Overlap: admission.QueueInsteadOfSkip(flow.Settings.Overlap)}, err
}

// newStateReader returns a LoadRequest.State that reads a flow's state once, so that all keys are consistent.
func (s *Service) newStateReader(ctx context.Context) func(flow, key string) (value.Value, bool, error) {
	states := map[string]backend.FlowState{}
	return func(flow, key string) (_ value.Value, found bool, err error) {
		if states[flow] == nil {
			states[flow], err = s.ReadState(ctx, flow)
		}
		_, found = states[flow][key]
		return states[flow].Get(key), found, err
	}
}

func (s *Service) rejectClusterActions(steps []*engine.Step) error {
	for _, definition := range s.Actions {
		for i := 0; definition.ClusterOnly && i < len(steps); i++ {
			for _, step := range [...]*engine.Step{steps[i], steps[i].Undo, steps[i].Cleanup} {
				if step != nil && step.Action == definition.Name {
					return fmt.Errorf("%s: step %q uses %s(), which only a cluster can run; add --temporal HOST:PORT",
						steps[i].Position, step.Name, step.Action)
				}
			}
		}
	}
	return nil
}

// checkAncestorOverlap rejects a subflow that would queue behind the run that waits for it.
func checkAncestorOverlap(prepared *backend.PreparedRun, session backend.Session) error {
	overlap, flow := prepared.Plan.Settings.Overlap, prepared.Plan.Run.Flow
	if !admission.IsExclusive(overlap) || !slices.Contains(session.AncestorFlows, prepared.Plan.Run.OverlapGroup()) {
		return nil
	}
	return fmt.Errorf(`%s has overlap = %q, so it would queue for ever behind its own run that started it; set flow(overlap = "allow")`, flow, overlap)
}

// RequireSecrets makes the execution fail before its first step if a step that can run uses one of missing.
func RequireSecrets(prepared *backend.PreparedRun, missing []string) {
	if len(missing) > 0 {
		used := findSecretUse(prepared.Flow, prepared.Plan.Partial)
		missing = slices.DeleteFunc(missing, func(name string) bool {
			byRunnableStep, byAnyStep := used[name]
			return !byRunnableStep && (byAnyStep || prepared.Plan.Partial)
		})
	}
	switch len(missing) {
	case 0:
		prepared.Plan.Rejection = ""
	case 1:
		prepared.Plan.Rejection = fmt.Sprintf("the secret %[1]s is not set; export it, add it to .env beside the flow, or name a file that contains it in %[1]s_FILE", missing[0])
	default:
		prepared.Plan.Rejection = fmt.Sprintf("the secrets %s are not set; export them, or add them to .env beside the flow", strings.Join(missing, ", "))
	}
}
