package starlark

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

var (
	projectKeywords = []string{"pools", "max_runs", "keep", "url", "on_alert"}
	// flowOnlyBuiltins need a flow or a run, so the top level of the project file cannot call them.
	flowOnlyBuiltins = []string{"flow", "step", "param", "glob", "state.get"}
)

// loadProject sets e.flow.Project. The project file has its own evaluation, so it is in no step's fingerprint.
func (e *evaluation) loadProject(ctx context.Context) error {
	file := e.findProjectFile()
	if file == "" {
		return nil
	}
	if file == e.request.File && !e.request.Describe {
		return lang.NewError(formatPath(e.request.DisplayDir, file)+" calls project(), so it is the project file and not a flow", "name the file of a flow")
	}
	project := newEvaluation(e.actions, e.newProjectRequest(file))
	project.isProjectFile = true
	if e.hasFixedEnvironment {
		project.environment = e.environment
	}
	project.flow.Project = engine.Project{File: file, Root: filepath.Dir(file), Flow: project.flow}
	if err := project.declareSteps(ctx, project.importFile); err != nil {
		return err
	}
	read := project.flow.Inputs
	e.flow.Project = project.flow.Project
	e.flow.Project.Recorded = engine.Inputs{Sources: read.Sources, Env: prefixEntries(read.Env), ResolvedPaths: prefixEntries(read.ResolvedPaths)}
	for name, pool := range e.flow.Project.Pools {
		pool.Shared = true
		putLazily(&e.flow.Settings.Pools, name, pool)
	}
	e.flow.Settings.KeepRuns, e.flow.Settings.KeepFor = e.flow.Project.KeepRuns, e.flow.Project.KeepFor
	return nil
}

// findProjectFile returns the nearest project file, recorded or on disk. A flow whose own source is recorded has only a recorded one.
func (e *evaluation) findProjectFile() string {
	_, isFlowRecorded := e.recorded.sources[e.request.File]
	for dir := range host.Ancestors(filepath.Dir(e.request.File)) {
		path := filepath.Join(dir, host.ProjectFileName)
		if content, isRecorded := e.recorded.sources[path]; isRecorded && host.CallsProject(content) || !isRecorded && !isFlowRecorded && host.IsProjectFile(path) {
			return path
		}
	}
	return ""
}

// newProjectRequest returns the request for the project file. Only a pinned
// evaluation reuses recorded inputs, so that a resume gets the current limits.
func (e *evaluation) newProjectRequest(file string) engine.LoadRequest {
	request := e.request
	request.File, request.DefaultName, request.Params, request.Recorded = file, "", engine.Params{}, nil
	if recorded := e.request.Recorded; recorded != nil && request.Pinned {
		request.Recorded = &engine.Inputs{
			Sources: recorded.Sources, ExactNumbers: true,
			Env: selectProjectEntries(recorded.Env), ResolvedPaths: selectProjectEntries(recorded.ResolvedPaths),
		}
	}
	return request
}

func selectProjectEntries(entries value.Dict) (selected value.Dict) {
	for _, entry := range entries {
		if key, isProjects := strings.CutPrefix(entry.Key, engine.ProjectKeyPrefix); isProjects {
			selected = append(selected, value.Entry{Key: key, Value: entry.Value})
		}
	}
	return selected
}

func prefixEntries(entries value.Dict) (prefixed value.Dict) {
	for _, entry := range entries {
		prefixed = append(prefixed, value.Entry{Key: engine.ProjectKeyPrefix + entry.Key, Value: entry.Value})
	}
	return prefixed
}

// addProjectInputs adds what the project file read to the flow's Inputs, which are stored and uploaded with a run.
func (e *evaluation) addProjectInputs() {
	project, inputs := e.flow.Project.Flow, &e.flow.Inputs
	if project == nil {
		return
	}
	for _, source := range project.Inputs.Sources {
		if !slices.ContainsFunc(inputs.Sources, func(other engine.Source) bool { return other.Path == source.Path }) {
			inputs.Sources = append(inputs.Sources, source)
		}
	}
	recorded := e.flow.Project.Recorded
	inputs.Env, inputs.ResolvedPaths = append(inputs.Env, recorded.Env...), append(inputs.ResolvedPaths, recorded.ResolvedPaths...)
	e.flow.FunctionSecrets = slices.Concat(e.flow.FunctionSecrets, project.Secrets, project.FunctionSecrets)
}

func builtinProject(c Call) (starlark.Value, error) {
	switch {
	case !c.isProjectFile:
		return nil, lang.NewError("project() may be called only in the project file", "move the call to "+host.ProjectFileName+" in the project's root directory")
	case c.projectCall != lang.Position{}:
		return nil, fmt.Errorf("project() may be called only once, and was called at %s", c.projectCall)
	case len(c.args) > 0:
		return nil, lang.NewError("project() accepts only keyword arguments", `write project(pools = {"db": 3})`)
	}
	c.projectCall = c.position()
	for _, pair := range c.kwargs {
		keyword := string(pair[0].(starlark.String))
		if !slices.Contains(projectKeywords, keyword) {
			return nil, newKeywordError("project()", keyword, projectKeywords)
		}
		if pair[1] == starlark.None {
			continue
		}
		if err := c.setProjectOption(keyword, pair[1]); err != nil {
			return nil, err
		}
	}
	return starlark.None, nil
}

func (c Call) setProjectOption(keyword string, argument starlark.Value) (err error) {
	project := &c.flow.Project
	switch keyword {
	case "pools":
		project.Pools, err = parsePools(argument)
		return err
	case "on_alert":
		return c.setAlertFunction(argument)
	}
	v, err := ExportArgument(argument)
	if err != nil {
		return fmt.Errorf("%s: %w", keyword, err)
	}
	switch o := (option{keyword, v}); keyword {
	case "max_runs":
		project.MaxRuns, err = o.parseCount(1)
	case "keep":
		var settings engine.Settings
		err = setRetention(&settings, o)
		project.KeepRuns, project.KeepFor = settings.KeepRuns, settings.KeepFor
	case "url":
		project.URL, err = o.parseBaseURL()
	}
	return err
}

func (c Call) setAlertFunction(argument starlark.Value) (err error) {
	fn, isFunction := argument.(*Function)
	if !isFunction || !fn.AcceptsArgCount(1) {
		return lang.NewError("on_alert must be a function of one argument, the alert",
			`write on_alert = lambda alert: email("ops@example.com", alert.title, alert.text)`)
	}
	c.flow.Project.OnAlert, err = c.captureFunction(fn, c.position())
	return err
}

func (o option) parseBaseURL() (string, error) {
	text, err := o.parseString()
	if err != nil {
		return "", err
	}
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || address.User != nil || strings.ContainsAny(text, "?#") {
		return "", lang.NewError(o.name+" must be an http or https URL without credentials, a query or a fragment", `write url = "https://flows.example.com"`)
	}
	return strings.TrimRight(text, "/"), nil
}
