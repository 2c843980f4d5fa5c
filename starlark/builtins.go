package starlark

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// Builtin describes a predeclared name that is not an action.
type Builtin struct {
	Name, Signature, Doc string
	// Func is nil if the name is not a function.
	Func func(Call) (starlark.Value, error)
	// isTopLevelOnly is true if the builtin reads external state or configures the flow, which a replayed function step must not do.
	isTopLevelOnly bool
}

func listBuiltins() []Builtin {
	return []Builtin{
		{"flow", "flow(" + strings.Join(flowKeywords, ", ") + ")",
			"Sets the options of the whole flow. It may be called once, with keywords only.", builtinFlow, true},
		{"project", "project(" + strings.Join(projectKeywords, ", ") + ")",
			"Sets the options of all flows in and below the directory of project.star, which is the only file that may call it.", builtinProject, true},
		{"pool", "pool(size, rate, per_key)", "Describes a pool with more options than its size, for project(pools=) and flow(pools=).", builtinPool, false},
		{"step", "step(name, action, " + strings.Join(stepKeywords, ", ") + ")",
			"Adds a step and returns its handle, whose fields are references to its result. With needs and no action, it is a join.", builtinStep, false},
		{"param", "param(name, default, type, choices, help, secret)",
			"Declares a parameter and returns its value. Without a default it is required. secret controls masking; by default, a name that looks like a credential is masked.", builtinParam, true},
		{"env", "env(name, default, secret)",
			"Returns an environment variable as text, or as a secret if it is named like a credential. secret overrides the name.", builtinEnv, true},
		{"secret", "secret(name)",
			"Refers to an environment variable that is read when a step starts, and masked in all output.", builtinSecret, false},
		{"glob", "glob(pattern)",
			"Returns the paths that bash with globstar matches, sorted.", builtinGlob, true},
		{"read_file", "read_file(path)", "Returns a text file's content.", builtinReadFile, true},
		{"state.get", "state.get(key, default)",
			"Returns the value that an earlier run of this flow stored with state.set, or else default or None.", builtinStateGet, true},
		{"trigger.flow", `trigger.flow(*names, status = "success", param)`,
			"A trigger that fires when each of the named flows has ended with status since it last fired.", builtinTriggerFlow, true},
		{"trigger.file", `trigger.file(pattern, param, stable_for = "5s")`, "A trigger that fires once for each complete file that matches pattern.", builtinTriggerFile, true},
		{"trigger.webhook", `trigger.webhook(secret, scheme = "bearer", param, type_param)`,
			"A trigger that fires once for each authenticated delivery to POST /hooks/FLOW.", builtinTriggerWebhook, true},
		{"trigger.poll", `trigger.poll(action, every = "1m", runs, name)`,
			"A trigger that runs action at an interval, and fires once for each new key that runs(result) returns.", builtinTriggerPoll, true},
		{"here", "here(path)", "Returns the absolute form of a path that is relative to the file in which the call is written.", builtinHere, false},
		{"done", "done(value)", "Ends a loop() when its function returns it.", builtinDone, false},
		{"quote", "quote(text)", "Quotes text as a single shell word.", builtinQuote, false},
		{"raw", "raw(text)", "Marks a plain string as code, so that a command, URL, glob pattern or SQL statement uses it unescaped.", builtinRaw, false},
		{"sum", "sum(items, start=0)", "Returns the sum of a list, which may contain references.", builtinSum, false},
		{"round", "round(number, digits)", "Rounds to an int, or with digits to a number of the same type. A tie goes to the even digit.", builtinRound, false},
		{"decimal", "decimal(value)", "Converts a string or a number to an exact decimal, which keeps its digits.", builtinDecimal, false},
		{"struct", "struct(**fields)", "Returns a value whose fields are read with dot notation.", builtinStruct, false},
		{"run", "run.id, run.flow, run.time, run.url, run.error, run.log_tail",
			"This run's id, its flow's name, its scheduled or starting time, its page under project(url=) or else \"\", and references to its error message and to the failed step's last output.", nil, false},
		{"json", "json.encode(value), json.decode(text, default), json.indent(text)", "Converts between values and JSON, keeping the order of keys.", nil, false},
		{"math", "math.floor(x), math.sqrt(x), math.pow(x, y), ...", "Starlark's math module.", nil, false},
		{"time", "time.now(), time.parse_time(text), time.hour, ...", "Starlark's time module. now() returns the run's start time.", nil, false},
	}
}

func (e *evaluation) buildPredeclared() starlark.StringDict {
	names := make(starlark.StringDict, 128)
	addHiddenBuiltins(names)
	wrapStandardBuiltins(names)
	maps.Copy(names, getLibraryModules())
	names["_is_outside_text"] = newBuiltin("_is_outside_text", builtinIsOutsideText)
	names["json"], names["math"], names["time"], names["run"] = newJSONModule(), getMathModule(), e.newTimeModule(), runInfo{e}
	for _, b := range listBuiltins() {
		if b.Func != nil {
			declareBuiltin(names, b.Name, b.invoke)
		}
	}
	for _, definition := range e.actions {
		declareBuiltin(names, definition.Name, newActionBuiltin(definition))
	}
	return names
}

func (b Builtin) invoke(c Call) (starlark.Value, error) {
	if b.isTopLevelOnly && c.inFunction() {
		return nil, lang.NewError(b.Name+"() cannot be used in a function that runs as a step",
			"call it at the top of the file and use the variable here, or pass in a step's result")
	}
	if c.isProjectFile && !c.inFunction() && slices.Contains(flowOnlyBuiltins, b.Name) {
		return nil, lang.NewError(b.Name+"() cannot be used in the project file", "call it in a flow")
	}
	return b.Func(c)
}

// declareBuiltin adds a builtin to names. A dotted name becomes a member of a module.
func declareBuiltin(names starlark.StringDict, name string, implementation func(Call) (starlark.Value, error)) {
	moduleName, member, dotted := strings.Cut(name, ".")
	if !dotted {
		names[name] = newBuiltin(name, implementation)
		return
	}
	if names[moduleName] == nil {
		names[moduleName] = &starlarkstruct.Module{Name: moduleName, Members: starlark.StringDict{}}
	}
	names[moduleName].(*starlarkstruct.Module).Members[member] = newBuiltin(name, implementation)
}

// Call is one invocation of a builtin. It is passed by value to avoid a heap allocation.
type Call struct {
	*scope
	thread *starlark.Thread
	name   string
	args   starlark.Tuple
	kwargs []starlark.Tuple
}

func newBuiltin(name string, implementation func(Call) (starlark.Value, error)) *starlark.Builtin {
	return starlark.NewBuiltin(name,
		func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			return implementation(Call{getScope(thread), thread, name, args, kwargs})
		})
}

// Name returns the name of the called builtin.
func (c Call) Name() string { return c.name }

// Unpack is starlark.UnpackArgs for the arguments of c.
func (c Call) Unpack(pairs ...any) error {
	return starlark.UnpackArgs(c.name, c.args, c.kwargs, pairs...)
}

func (c Call) position() lang.Position {
	for depth := 1; depth < c.thread.CallStackDepth(); depth++ {
		if position := lang.PositionOf(c.thread.CallFrame(depth).Pos); position.File != lang.BuiltinFile {
			return position
		}
	}
	return lang.Position{}
}

func builtinStruct(c Call) (starlark.Value, error) {
	return starlarkstruct.Make(c.thread, nil, c.args, c.kwargs)
}

type runInfo struct{ *evaluation }

func (runInfo) Type() string          { return "run" }
func (runInfo) String() string        { return "<run>" }
func (runInfo) Freeze()               {}
func (runInfo) Truth() starlark.Bool  { return true }
func (runInfo) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: run") }
func (runInfo) AttrNames() []string {
	return []string{"error", "flow", "id", "log_tail", "time", "url"}
}

func (r runInfo) Attr(name string) (starlark.Value, error) {
	switch name {
	case "id":
		return taint.MarkInput(r.request.RunID), nil
	case "flow":
		return taint.MarkInput(r.readFlowName("run.flow")), nil
	case "time":
		return r.convertToZone(r.request.Time), nil
	case "url":
		return taint.MarkInput(r.flow.Project.FormatRunURL(r.request.RunID)), nil
	case "error", "log_tail":
		return &reference{value.RunError{LogTail: name == "log_tail"}, 1}, nil
	}
	return nil, nil
}
