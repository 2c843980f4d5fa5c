package alert

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

// settleTime is how long a file must stay invalid, or valid, before that is reported. A deployment is not atomic.
const settleTime = 5 * time.Second

// fileState is the result of the latest evaluations of a flow file or project file.
type fileState struct {
	target
	// err is nil if the file evaluates and its triggers work. since is when it last started or ceased to.
	err   error
	since time.Time
	// isReported is true once that change is stored. Reporting only changes keeps two
	// servers, which notice an edit at different times, from reverting each other.
	isReported bool
	// hasDefaultName is true if the file has not evaluated since the server started, so target.flow is a guess.
	hasDefaultName bool
	// reportedFlow is the flow name under which the file was last reported as invalid.
	reportedFlow string
}

// listFileStates returns the current state of each served file that has alerts. An invalid project file replaces its flows.
func (m *Monitor) listFileStates(ctx context.Context) (map[string]fileState, error) {
	states := map[string]fileState{}
	for _, flow := range m.flows {
		project := m.projects.findProject(ctx, flow.File)
		if project.OnAlert == nil {
			continue
		}
		states[project.File] = fileState{flow: m.formatProjectName(project.File), file: project.File, project: project.Project, err: project.err}
		if project.err == nil {
			triggerErr, err := trigger.ReadPersistentError(ctx, m.Runs, flow)
			if err != nil {
				return nil, err
			}
			states[flow.File] = fileState{
				flow: flow.Name, file: flow.File, project: project.Project, err: cmp.Or(flow.Err, triggerErr),
				hasDefaultName: flow.Settings.Name == "" && !flow.Ambiguous,
			}
		}
	}
	return states, nil
}

// formatProjectName returns the name that stands for a flow in the alerts about a project file.
func (m *Monitor) formatProjectName(file string) string {
	if dir, err := filepath.EvalSymlinks(m.Dir); err == nil {
		if name, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(name) {
			return name
		}
	}
	return filepath.Base(file)
}

// checkFiles reports the files that have started or ceased to evaluate.
func (m *Monitor) checkFiles(ctx context.Context) (time.Duration, error) {
	current, err := m.listFileStates(ctx)
	if err != nil {
		return 0, err
	}
	now := time.Now()
	for file, previous := range m.fileStates {
		if _, isServed := current[file]; isServed {
			continue
		}
		if previous.reportedFlow == "" {
			delete(m.fileStates, file)
		} else if m.projects.findProject(ctx, file).err == nil {
			current[file] = fileState{target: previous.target} // it was deleted, or is a library that evaluates again
		}
	}
	delay, errs := sweepInterval, []error(nil)
	for file, state := range current {
		state.since = now
		if previous := m.fileStates[file]; previous != nil {
			if state.reportedFlow = previous.reportedFlow; (previous.err == nil) == (state.err == nil) {
				state.since, state.isReported = previous.since, previous.isReported
			}
		}
		m.fileStates[file] = &state
		if remaining := settleTime - now.Sub(state.since); remaining > 0 {
			delay = min(delay, remaining)
		} else if !state.isReported {
			errs = append(errs, m.reportFile(ctx, &state))
		}
	}
	return delay, errors.Join(errs...)
}

func (m *Monitor) reportFile(ctx context.Context, state *fileState) (err error) {
	t := state.target
	if state.err == nil {
		t.flow = cmp.Or(state.reportedFlow, t.flow)
		if served := m.flows[t.flow]; served == nil || served.Err == nil { // another revision of the flow may be invalid too
			err = m.service.resolve(ctx, t, engine.Summary{}, func(_ cause, i *incident) bool { return i.IsInvalidFile })
		}
		if state.isReported = err == nil; err == nil {
			state.reportedFlow = ""
		}
		return err
	}
	if state.hasDefaultName {
		t.flow, err = m.Runs.FindFlowName(ctx, t.file, t.flow)
	}
	if err == nil {
		err = m.service.observeInvalidFile(ctx, t, state.err)
	}
	state.isReported, state.reportedFlow = err == nil, t.flow
	return err
}
