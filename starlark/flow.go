package starlark

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

var flowKeywords = []string{
	"name", "description", "version", "env", "workdir", "parallel", "timeout", "defaults", "pools",
	"on_success", "on_failure", "schedule", "triggers", "timezone", "catchup", "overlap", "overlap_key", "keep", "files",
	"deadline", "expect_success_every",
}

type flowOptions struct {
	flowCall lang.Position
	defaults options
	handlers []*stepDecl
	// environmentFingerprint covers flow(env=) and flow(workdir=).
	environmentFingerprint engine.Fingerprint
	// nameReader is the builtin that has read the flow's name, or "".
	nameReader string
	// zone is flow(timezone=). timeReadBeforeZone is true if the script read the time before zone was set.
	zone               *time.Location
	timeReadBeforeZone bool
}

// readFlowName returns the flow's name and records reader, after which flow() cannot change the name.
func (e *evaluation) readFlowName(reader string) string {
	if isEvaluating := e.flow.Steps == nil; isEvaluating {
		e.nameReader = reader
	}
	return e.flow.Settings.Name
}

func builtinFlow(c Call) (starlark.Value, error) {
	if c.flowCall != (lang.Position{}) {
		return nil, fmt.Errorf("flow() may be called only once, and was called at %s", c.flowCall)
	}
	if len(c.args) > 0 {
		return nil, lang.NewError("flow() accepts only keyword arguments", `write flow(name = "...")`)
	}
	c.flowCall = c.position()
	settings := &c.flow.Settings
	settings.Overlap = ""
	for _, pair := range c.kwargs {
		keyword := string(pair[0].(starlark.String))
		if !slices.Contains(flowKeywords, keyword) {
			return nil, newKeywordError("flow()", keyword, flowKeywords)
		}
		if keyword == "keep" { // None also replaces the project's default
			settings.KeepRuns, settings.KeepFor = 0, 0
		}
		if pair[1] == starlark.None {
			continue
		}
		if err := c.setFlowOption(keyword, pair[1]); err != nil {
			return nil, err
		}
	}
	if settings.Overlap == "" {
		if settings.Overlap = engine.OverlapAllow; settings.Schedule != "" {
			settings.Overlap = engine.OverlapSkip
		} else if settings.OverlapKey != "" {
			settings.Overlap = engine.OverlapQueue
		}
	} else if settings.Overlap == engine.OverlapAllow && settings.OverlapKey != "" {
		return nil, lang.NewError(`overlap_key has no effect with overlap = "allow"`, `set overlap to "queue" or "skip"`)
	}
	return starlark.None, errors.Join(checkSchedule(settings), c.checkPools(c.defaults))
}

func (o option) parseSchedule() (string, error) {
	var elements []string
	for _, item := range value.WrapInList(o.value) {
		if err := (option{o.name, item}).checkType(action.String); err != nil {
			return "", err
		}
		elements = append(elements, string(item.(value.String)))
	}
	return strings.Join(elements, schedule.Separator), nil
}

func checkSchedule(settings *engine.Settings) (err error) {
	if settings.Schedule != "" {
		_, err = schedule.Parse(settings.Schedule, settings.Timezone)
	} else {
		_, err = schedule.Zone(settings.Timezone)
	}
	return err
}

func (c Call) setFlowOption(keyword string, argument starlark.Value) error {
	if role := engine.Role(keyword); role == engine.RoleOnSuccess || role == engine.RoleOnFailure {
		return c.addHandler(role, argument)
	}
	if keyword == "pools" {
		return c.setPools(argument)
	}
	if keyword == "triggers" {
		return c.setTriggers(argument)
	}
	v, err := ExportArgument(argument)
	if err != nil {
		return err
	}
	o, settings := option{keyword, v}, &c.flow.Settings
	switch keyword {
	case "name":
		return c.setName(o)
	case "description":
		settings.Description, err = o.parseString()
	case "version":
		if err = o.checkType(action.String | action.Int); err == nil {
			settings.Version, err = value.Text(v)
		}
	case "env":
		return c.setEnv(o)
	case "workdir":
		return c.setWorkdir(o)
	case "parallel":
		settings.Parallel, err = o.parseCount(1)
	case "timeout":
		settings.Timeout, err = o.parseLimit()
	case "deadline":
		settings.Deadline, err = o.parseLimit()
	case "expect_success_every":
		settings.ExpectSuccessEvery, err = o.parseLimit()
	case "defaults":
		return c.setDefaults(o)
	case "schedule":
		settings.Schedule, err = o.parseSchedule()
	case "timezone":
		return c.setZone(o)
	case "catchup":
		settings.Catchup, err = o.parseChoice("none", "latest", "all")
	case "overlap":
		settings.Overlap, err = o.parseChoice(engine.OverlapAllow, engine.OverlapSkip, engine.OverlapQueue)
	case "overlap_key":
		settings.OverlapKey, err = o.parseKey()
	case "files":
		return c.setFiles(o)
	case "keep":
		return setRetention(settings, o)
	}
	return err
}

func (e *evaluation) setName(o option) error {
	name, err := o.parseString()
	if err != nil {
		return err
	}
	if e.nameReader != "" && name != e.flow.Settings.Name {
		return lang.NewError(e.nameReader+" was used before flow() set the flow's name", "move flow() above it")
	}
	e.flow.Settings.Name = name
	return checkName("a flow", name)
}

func (e *evaluation) setWorkdir(o option) error {
	dir, err := o.parseString()
	if err != nil {
		return err
	}
	if err := action.CheckSegments(taint.Split(dir)); err != nil {
		return lang.NewError("workdir: " + err.Error())
	}
	if len(e.flow.Inputs.Globs) > 0 {
		return lang.NewError("glob() was used before flow() set workdir, the base directory of its paths", "move flow() above it")
	}
	e.flow.Workdir = host.Resolve(e.flow.Workdir, dir)
	e.environmentFingerprint = engine.ValueFingerprintPart("flow workdir", o.value) + e.environmentFingerprint
	return nil
}

func (e *evaluation) setEnv(o option) error {
	variables, err := o.parseEntries()
	if err != nil {
		return err
	}
	for _, variable := range variables {
		v := variable.value
		if !isVariableName(variable.name) {
			return fmt.Errorf("%q is not a valid environment variable name", variable.name)
		}
		if steps, _ := listUsedSteps(v); len(steps) > 0 {
			return lang.NewError("flow(env=) applies to every step, so "+variable.name+" cannot depend on a step's result", "pass env= to the actions that need it")
		}
		if !value.HasReference(v) {
			text, err := value.Text(v)
			if err != nil {
				return fmt.Errorf("the environment variable %s cannot be set: %w", variable.name, err)
			}
			v = value.String(text)
		}
		e.flow.Env = append(e.flow.Env, value.Entry{Key: variable.name, Value: v})
	}
	e.environmentFingerprint += engine.ValueFingerprintPart("flow env", e.flow.Env)
	return nil
}

func (e *evaluation) setDefaults(o option) error {
	defaults, err := o.parseEntries()
	if err != nil {
		return err
	}
	for _, d := range defaults {
		if !slices.Contains(defaultKeywords, d.name) {
			return newKeywordError("flow(defaults=)", d.name, defaultKeywords)
		}
		if err := e.defaults.setOption(d); err != nil {
			return err
		}
	}
	e.defaults.markAsDefaults()
	return nil
}

func setRetention(settings *engine.Settings, o option) (err error) {
	if err := o.checkType(action.Int | action.String); err != nil {
		return err
	}
	// A string of digits is ambiguous between a run count and seconds.
	if text, isText := o.value.(value.String); isText && strings.Trim(string(text), "0123456789. ") != "" {
		settings.KeepFor, err = o.parseLimit()
	} else {
		settings.KeepRuns, err = o.parseCount(1)
	}
	return err
}

func (c Call) addHandler(role engine.Role, argument starlark.Value) error {
	a, ok := argument.(*actionValue)
	if !ok {
		return newNotActionError(string(role), argument)
	}
	c.handlers = append(c.handlers, newStepDecl(string(role), role, a, c.flowCall))
	// Sorting makes the result independent of the keyword order.
	slices.SortFunc(c.handlers, func(a, b *stepDecl) int { return strings.Compare(b.step.Name, a.step.Name) })
	return nil
}

func (e *evaluation) setFiles(o option) error {
	for _, item := range value.WrapInList(o.value) {
		path, err := option{"each element of files", item}.parseString()
		if err != nil {
			return err
		}
		if path == "" {
			return errors.New("files contains an empty path")
		}
		e.flow.Files = append(e.flow.Files, path)
	}
	return nil
}
