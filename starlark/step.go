package starlark

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// stepDecl is a step declaration. It is completed at the end of its scope, because it may
// name later steps and flow() may follow it.
type stepDecl struct {
	step     *engine.Step
	action   *actionValue
	position lang.Position
	options  []option
	needs    []dependency
	hooks    []*stepDecl
}

// emptyTemplate is the template of a step until it has an option, or is completed.
var emptyTemplate = new(engine.Template)

func newStepDecl(name string, role engine.Role, a *actionValue, position lang.Position) *stepDecl {
	step := &engine.Step{Name: name, Template: emptyTemplate, Work: &engine.Work{Action: a.Action}}
	if role != "" {
		step.EditTemplate().Role = role
	}
	return &stepDecl{step: step, action: a, position: position}
}

// dependency is an entry of needs=, with the step's full name.
type dependency struct {
	step string
	// isByName is true if the step was given as a string, so it may not exist.
	isByName bool
}

func builtinStep(c Call) (starlark.Value, error) {
	name, a, keywords, err := c.unpackStepArguments()
	if err != nil {
		return nil, err
	}
	d := newStepDecl(c.prefix+name, "", a, c.findUserPosition())
	if index, exists := c.stepIndexes[d.step.Name]; exists {
		return nil, newDuplicateStepError(name, c.declarations[index].position, d.position)
	}
	if len(c.declarations) == engine.MaxSteps {
		return nil, lang.NewError("a run is limited to 1,000,000 steps", "process a batch of items in each step")
	}
	for _, pair := range keywords {
		if err := c.setStepOption(d, string(pair[0].(starlark.String)), pair[1]); err != nil {
			return nil, err
		}
	}
	c.addDeclaration(d)
	return &handle{d.step.Name, a.fields}, nil
}

func (s *scope) addDeclaration(d *stepDecl) {
	putLazily(&s.stepIndexes, d.step.Name, len(s.declarations))
	s.declarations = append(s.declarations, d)
}

func newDuplicateStepError(name string, first, second lang.Position) error {
	hint := "rename one of the steps"
	if first == second {
		hint = fmt.Sprintf("this line runs more than once; use a unique name each time, as in %q + item", name+"-")
	}
	return lang.NewError(fmt.Sprintf("there is already a step named %q, declared at %s", name, first), hint)
}

func (c Call) unpackStepArguments() (name string, a *actionValue, keywords []starlark.Tuple, err error) {
	var arguments [2]starlark.Value
	copy(arguments[:], c.args)
	for _, pair := range c.kwargs {
		index := slices.Index([]starlark.Value{starlark.String("name"), starlark.String("action")}, pair[0])
		if index >= 0 && arguments[index] == nil {
			arguments[index] = pair[1]
		} else {
			keywords = append(keywords, pair)
		}
	}
	if arguments[1] == nil && slices.ContainsFunc(keywords, func(pair starlark.Tuple) bool { return pair[0] == starlark.String("needs") }) {
		arguments[1] = newJoinAction()
	}
	if arguments[0] == nil || arguments[1] == nil || len(c.args) > len(arguments) {
		return "", nil, nil, lang.NewError("step() expects a name, an action, and options by keyword", `write step("build", shell("make"), retries = 2)`,
			`a step without an action joins other steps: step("done", needs = [a, b])`)
	}
	if r := findReference(arguments[0]); r != nil {
		return "", nil, nil, r.newUnresolvedError("a step's name")
	}
	text, isString := arguments[0].(starlark.String)
	if !isString {
		return "", nil, nil, fmt.Errorf("a step's name must be a string, not a value of type %s", arguments[0].Type())
	}
	a, isAction := arguments[1].(*actionValue)
	if !isAction {
		return "", nil, nil, newNotActionError("the second argument of step()", arguments[1])
	}
	return string(text), a, keywords, checkName("a step", string(text))
}

func newJoinAction() *actionValue {
	return &actionValue{Action: &engine.Action{Name: action.Join.Name, Kind: action.Join.Kind}, definition: action.Join, fields: listResultFields(action.Join)}
}

func checkName(subject, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the name of %s cannot be empty", subject)
	case len(name) > maxNameBytes:
		return fmt.Errorf("the name of %s is limited to 1,000 bytes, and this one has %d", subject, len(name))
	case strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name):
		return fmt.Errorf("the name of %s must be text without control characters, not %q", subject, name)
	}
	return nil
}

func (c Call) setStepOption(d *stepDecl, keyword string, argument starlark.Value) error {
	switch {
	case !slices.Contains(stepKeywords, keyword):
		return newKeywordError("step()", keyword, stepKeywords)
	case keyword == "needs":
		return c.addNeeds(d, argument)
	case keyword == "undo" || keyword == "cleanup":
		return c.addHook(d, engine.Role(keyword), argument)
	}
	v, err := ExportArgument(argument)
	if err != nil {
		return fmt.Errorf("%s: %w", keyword, err)
	}
	o := option{keyword, v}
	if err := d.checkApplicable(o); err != nil {
		return err
	}
	switch keyword {
	case "when":
		return d.setWhen(v)
	case "description":
		d.step.EditTemplate().Description, err = o.parseString()
	case "inputs":
		d.step.Work.Inputs, err = o.parsePaths()
	case "outputs":
		d.step.Work.Outputs, err = o.parsePaths()
	default:
		d.options = append(d.options, o)
		err = new(options).setOption(o) // validate now, while the call stack is available
	}
	return err
}

func (c Call) addNeeds(d *stepDecl, argument starlark.Value) error {
	if _, err := inspectValues(argument); err != nil {
		return err
	}
	var add func(v starlark.Value) error
	add = func(v starlark.Value) error {
		switch v := v.(type) {
		case starlark.NoneType:
		case starlark.String:
			d.needs = append(d.needs, dependency{c.prefix + string(v), true})
		case *handle, *stepResult:
			d.needs = append(d.needs, dependency{step: asHandle(v).step})
		case *starlark.List, starlark.Tuple, *starlark.Set:
			return visitChildren(v, add)
		case *reference:
			return lang.NewError("needs expects steps, not "+v.describeSource(), "pass the handle itself; for a condition, use when=")
		default:
			return fmt.Errorf("needs expects a step handle, a step name or a list of them, not a value of type %s", v.Type())
		}
		return nil
	}
	return add(argument)
}

func (d *stepDecl) setWhen(v value.Value) error {
	if !action.Bool.Accepts(v) {
		return lang.NewError(newTypeError("when", action.Bool, v).Error(), `write a comparison, such as when = name != ""`)
	}
	if isTrue, isLiteral := v.(value.Bool); !isLiteral {
		d.step.Work.When, d.step.EditTemplate().When = v, engine.Digest(value.AppendStored(nil, v))
	} else if !isTrue {
		d.step.EditTemplate().When = engine.WhenFalse
	}
	return nil
}

func (o option) parsePaths() (value.Value, error) {
	if value.IsNone(o.value) {
		return nil, nil
	}
	for _, path := range value.WrapInList(o.value) {
		if !action.String.Accepts(path) {
			return nil, newTypeError("a path in "+o.name, action.String, path)
		}
	}
	return o.value, nil
}

// addHook adds an undo or cleanup hook: an action, or a function from the step's result to an action.
func (c Call) addHook(d *stepDecl, role engine.Role, argument starlark.Value) (err error) {
	if argument == starlark.None {
		return nil
	}
	if fn, isFunction := argument.(*Function); isFunction {
		var args starlark.Tuple
		if fn.AcceptsArgCount(1) && (!fn.AcceptsArgCount(0) || fn.HasVarargs()) {
			args = starlark.Tuple{&handle{step: d.step.Name}}
		}
		if argument, err = c.newCall(fn, args, nil); err != nil {
			return err
		}
	}
	a, isAction := argument.(*actionValue)
	if !isAction {
		return newNotActionError(string(role), argument)
	}
	d.hooks = append(d.hooks, newStepDecl(d.step.Name+"/"+string(role), role, a, d.position))
	return nil
}

// findInapplicableReason returns why the option keyword cannot affect action a, or "".
func findInapplicableReason(keyword string, a *actionValue) string {
	// call() accepts every option, because its function may return any action.
	isWait, isInternal := a.Kind == engine.KindWait, a.Kind == engine.KindFunction && a.function == nil
	doesNoWork := isWait || isInternal
	switch {
	case doesNoWork && slices.Contains([]string{"pool", "pool_key", "heartbeat", "once", "cache", "outputs", "incremental"}, keyword):
		return "it executes no task"
	case a.Kind == engine.KindSubflow && slices.Contains([]string{"heartbeat", "cache", "sensitive"}, keyword):
		return "set it on the steps of the child flow"
	case a.definition == action.WaitUntil && keyword == "cache":
		return "each try must observe the present"
	case a.Kind == engine.KindLoop && keyword == "cache":
		return "set it on the steps that the loop's function declares"
	}
	return ""
}

func (d *stepDecl) checkApplicable(o option) error {
	if value.IsNone(o.value) || o.value == value.Bool(false) {
		return nil
	}
	if reason := findInapplicableReason(o.name, d.action); reason != "" {
		return lang.NewError(fmt.Sprintf("%s has no effect on %s(): %s", o.name, d.action.Name, reason), "remove "+o.name+" from this step")
	}
	return nil
}
