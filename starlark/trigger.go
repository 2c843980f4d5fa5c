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
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// triggerValue is the result of a builtin of the module trigger.
type triggerValue struct{ engine.TriggerSpec }

func (t *triggerValue) Type() string          { return "trigger" }
func (t *triggerValue) String() string        { return "trigger." + string(t.Kind) + "(...)" }
func (t *triggerValue) Freeze()               {}
func (t *triggerValue) Truth() starlark.Bool  { return true }
func (t *triggerValue) Hash() (uint32, error) { return 0, errors.New("unhashable type: trigger") }

func exportOption(name string, argument starlark.Value) (option, error) {
	v, err := ExportArgument(argument)
	if err != nil {
		return option{}, fmt.Errorf("%s: %w", name, err)
	}
	return option{name, v}, nil
}

// parseInterval returns a positive duration.
func (o option) parseInterval() (time.Duration, error) {
	interval, err := o.parseDuration()
	if err == nil && interval <= 0 {
		err = errors.New(o.name + " must be more than zero")
	}
	return interval, err
}

func builtinTriggerFlow(c Call) (starlark.Value, error) {
	spec := engine.TriggerSpec{Kind: engine.TriggerFlow}
	var status starlark.Value = starlark.String(engine.Success)
	if err := starlark.UnpackArgs(c.name, nil, c.kwargs, "status??", &status, "param??", &spec.Param); err != nil {
		return nil, err
	}
	for _, argument := range c.args {
		name, isString := argument.(starlark.String)
		if !isString || strings.HasSuffix(string(name), ".star") {
			return nil, lang.NewError("trigger.flow() expects the names of flows, not "+lang.Truncate(argument.String()), "ruflo list shows the names")
		}
		if err := checkName("a flow", string(name)); err != nil {
			return nil, err
		}
		spec.Flows = append(spec.Flows, string(name))
	}
	statuses, err := exportOption("status", status)
	if err != nil {
		return nil, err
	}
	for _, item := range value.WrapInList(statuses.value) {
		choice, err := option{"status", item}.parseChoice(engine.Success, engine.Failed, engine.Cancelled)
		if err != nil {
			return nil, err
		}
		spec.Statuses = append(spec.Statuses, choice)
	}
	if len(spec.Flows) == 0 || len(spec.Statuses) == 0 {
		return nil, lang.NewError("trigger.flow() requires at least one flow and one status", `write trigger.flow("orders", status = "success")`)
	}
	spec.Flows, spec.Statuses = slices.Compact(slices.Sorted(slices.Values(spec.Flows))), slices.Compact(slices.Sorted(slices.Values(spec.Statuses)))
	return &triggerValue{spec}, nil
}

func builtinTriggerFile(c Call) (starlark.Value, error) {
	spec := engine.TriggerSpec{Kind: engine.TriggerFile}
	var stableFor starlark.Value = starlark.String("5s")
	if err := c.Unpack("pattern", &spec.Pattern, "param??", &spec.Param, "stable_for??", &stableFor); err != nil {
		return nil, err
	}
	if spec.Pattern == "" {
		return nil, errors.New("the pattern is empty")
	}
	if err := action.CheckSegments(taint.Split(spec.Pattern)); err != nil {
		return nil, lang.NewError("pattern: " + err.Error())
	}
	o, err := exportOption("stable_for", stableFor)
	if err == nil {
		spec.StableFor, err = o.parseDuration()
	}
	return &triggerValue{spec}, err
}

func builtinTriggerWebhook(c Call) (starlark.Value, error) {
	spec := engine.TriggerSpec{Kind: engine.TriggerWebhook, Scheme: engine.SchemeBearer}
	var key starlark.Value
	if err := c.Unpack("secret", &key, "scheme??", &spec.Scheme, "param??", &spec.Param, "type_param??", &spec.TypeParam); err != nil {
		return nil, err
	}
	exported, _ := ExportArgument(key) // any other value gets the error below
	secret, isSecret := exported.(value.Secret)
	schemes := []string{engine.SchemeGitHub, engine.SchemeStripe, engine.SchemeStandard, engine.SchemeBearer}
	switch spec.Secret = secret.Name; {
	case !isSecret:
		return nil, lang.NewError("the first argument of trigger.webhook() must be a secret", `write trigger.webhook(secret("HOOK_SECRET"))`)
	case !slices.Contains(schemes, spec.Scheme):
		return nil, newChoiceError("scheme", spec.Scheme, schemes)
	case spec.TypeParam != "" && (spec.Scheme != engine.SchemeGitHub || spec.TypeParam == spec.Param):
		return nil, lang.NewError(`type_param requires scheme = "github", and must differ from param`, "other senders put the event's type in the body")
	}
	return &triggerValue{spec}, nil
}

func (e *evaluation) setTriggers(argument starlark.Value) error {
	items := []starlark.Value{argument}
	if sequence, isSequence := argument.(starlark.Iterable); isSequence && findReference(argument) == nil {
		items = slices.Collect(starlark.Elements(sequence))
	}
	for _, item := range items {
		trigger, isTrigger := item.(*triggerValue)
		if !isTrigger {
			return lang.NewError("triggers must be a list of triggers, but contains a value of type "+item.Type(),
				"create one with trigger.flow(), trigger.file(), trigger.webhook() or trigger.poll()")
		}
		if slices.ContainsFunc(e.flow.Triggers, func(other engine.TriggerSpec) bool { return other.Describe() == trigger.Describe() }) {
			if trigger.Kind == engine.TriggerPoll {
				return lang.NewError("two polls have the same name, so they would share their keys", "give each poll a different name=")
			}
			return errors.New("triggers contains the same trigger twice: " + trigger.Describe())
		}
		e.flow.Triggers = append(e.flow.Triggers, trigger.TriggerSpec)
	}
	return nil
}

// checkTriggers rejects a trigger that could never start a run. It does not check the
// parameters of a real run, which may declare others than the defaults do.
func (e *evaluation) checkTriggers() error {
	for _, spec := range e.flow.Triggers {
		if name := e.flow.Settings.Name; slices.Contains(spec.Flows, name) {
			return e.flowCall.Wrap(fmt.Errorf("%s triggers itself, which is a cycle", name))
		}
		if e.request.Describe && spec.Kind != engine.TriggerPoll {
			if err := checkTriggerParams(spec, e.flow.Params); err != nil {
				return e.flowCall.Wrap(err)
			}
		}
	}
	return nil
}

func checkTriggerParams(spec engine.TriggerSpec, params []engine.Param) error {
	builtin := "trigger." + string(spec.Kind) + "()"
	types := map[engine.Trigger][]string{engine.TriggerFlow: {"dict"}, engine.TriggerFile: {"string"}, engine.TriggerWebhook: {"dict", "list", "string"}}
	for _, supplied := range []struct {
		name  string
		types []string
	}{{spec.Param, types[spec.Kind]}, {spec.TypeParam, []string{"string"}}} {
		index := slices.IndexFunc(params, func(param engine.Param) bool { return param.Name == supplied.name })
		if supplied.name != "" && (index < 0 || !slices.Contains(supplied.types, params[index].Type)) {
			return lang.NewError(fmt.Sprintf("%s sets the parameter %s, which the flow must declare with type %s", builtin, supplied.name, strings.Join(supplied.types, " or ")),
				fmt.Sprintf("write %s = param(%[1]q, type = %q)", supplied.name, supplied.types[0]))
		}
	}
	for _, param := range params {
		if param.Default == nil && param.Name != spec.Param && param.Name != spec.TypeParam {
			return lang.NewError(fmt.Sprintf("%s cannot start a run, because it does not set the required parameter %s", builtin, param.Name),
				"give the parameter a default, or name it in the trigger's param=")
		}
	}
	return nil
}
