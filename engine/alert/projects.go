package alert

import (
	"context"
	"path/filepath"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// loadProject evaluates the project of flowFile. If that fails, it returns the error together with the project as of
// the flow's latest run, or else of its latest successful run, so that an invalid project file can be reported.
func (s *Service) loadProject(ctx context.Context, flowFile string) (engine.Project, error) {
	ctx, cancel := context.WithTimeout(ctx, runs.EvaluationTimeout)
	defer cancel()
	project, loadErr := s.Runs.Load.LoadProject(ctx, filepath.Dir(flowFile))
	if loadErr == nil {
		return project, nil
	}
	for _, status := range []engine.Status{"", engine.Success} {
		if latest, _ := s.Runs.List(ctx, backend.Filter{File: flowFile, Status: status, Limit: 1}); len(latest) > 0 && !latest[0].Unevaluated {
			return s.loadStoredProject(ctx, latest[0].RunInfo), loadErr
		}
	}
	return project, loadErr
}

// loadStoredProject returns the project as run evaluated it, or the zero value if that had no on_alert or fails.
func (s *Service) loadStoredProject(ctx context.Context, run engine.RunInfo) engine.Project {
	if !run.HasAlerts {
		return engine.Project{}
	}
	ctx, cancel := context.WithTimeout(ctx, runs.EvaluationTimeout)
	defer cancel()
	inputs, err := s.Runs.ReadInputs(ctx, run.ID)
	if err != nil {
		return engine.Project{}
	}
	flow, err := s.Runs.Load(ctx, engine.LoadRequest{File: run.File, RunID: "preview", Recorded: inputs, Pinned: true, ProjectOnly: true})
	if err != nil {
		return engine.Project{}
	}
	return flow.Project
}

// newTarget returns false if the flow of run has no alerts. If the project file is invalid, or is
// missing as on a worker's machine, the project with which run was evaluated decides.
func (s *Service) newTarget(ctx context.Context, run engine.RunInfo) (_ target, hasAlerts bool) {
	t := target{flow: run.Flow, file: run.File}
	if t.project, t.projectErr = s.loadProject(ctx, run.File); t.project.File != "" || !run.HasAlerts {
		return t, t.project.OnAlert != nil
	}
	if t.project = s.loadStoredProject(ctx, run); t.project.File == "" {
		t.project = engine.Project{Root: filepath.Dir(run.File), Flow: &engine.Flow{}}
	}
	return t, true
}

// targetCache has the results of newTarget by flow name and file. An entry is nil if the flow has no alerts.
type targetCache map[[2]string]*target

func (c targetCache) findTarget(ctx context.Context, s *Service, run engine.RunInfo) (_ target, hasAlerts bool) {
	key := [2]string{run.Flow, run.File}
	if cached, isCached := c[key]; cached != nil {
		return *cached, true
	} else if isCached && !run.HasAlerts {
		return target{}, false
	}
	t, hasAlerts := s.newTarget(ctx, run)
	if c[key] = nil; hasAlerts {
		c[key] = &t
	}
	return t, hasAlerts
}

// loadedProject is the last valid evaluation of a project file, and the error of its current content.
type loadedProject struct {
	engine.Project
	err error
}

// projectCache evaluates each project file once between two calls of invalidate. It is not safe for concurrent use.
type projectCache struct {
	service *Service
	// files maps a flow's directory to its project file, or to "".
	files            map[string]string
	current, earlier map[string]loadedProject
}

func (c *projectCache) invalidate() {
	c.files, c.current, c.earlier = map[string]string{}, map[string]loadedProject{}, c.current
}

// findProject returns the project of flowFile. Its OnAlert is nil if the flow has no alerts.
func (c *projectCache) findProject(ctx context.Context, flowFile string) loadedProject {
	dir := filepath.Dir(flowFile)
	file, isKnown := c.files[dir]
	if !isKnown {
		file = host.FindProjectFile(dir)
		c.files[dir] = file
	}
	loaded, isLoaded := c.current[file]
	// Without a valid evaluation, the runs of another flow may have stored one.
	if file != "" && (!isLoaded || loaded.File == "") {
		if loaded.Project, loaded.err = c.service.loadProject(ctx, flowFile); loaded.err != nil && c.earlier[file].File != "" {
			loaded.Project = c.earlier[file].Project
		}
		c.current[file] = loaded
	}
	return loaded
}
