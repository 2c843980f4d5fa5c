package starlark

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

type actionValue struct {
	*engine.Action
	definition *action.Definition
	// fields are the result fields of a step that runs this action.
	fields   []string
	function *stepFunction
}

func (a *actionValue) Type() string          { return "action" }
func (a *actionValue) String() string        { return a.Name + "(...)" }
func (a *actionValue) Freeze()               {}
func (a *actionValue) Truth() starlark.Bool  { return true }
func (a *actionValue) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: action") }
func (a *actionValue) AttrNames() []string   { return nil }

func (a *actionValue) Attr(name string) (starlark.Value, error) {
	return nil, lang.NewError(fmt.Sprintf("%s is an action, which has no result until a step runs it", a),
		fmt.Sprintf(`write step("name", %s).%s`, a, name))
}

func newNotActionError(subject string, v starlark.Value) error {
	hint := "create an action with a builtin such as shell(), http() or call()"
	switch v := v.(type) {
	case starlark.String:
		command := v.String()
		if lang.Truncate(command) != command {
			command = "..." // truncation could split a secret, which the mask would then not match
		}
		hint = fmt.Sprintf("to run a command, write shell(%s)", command)
	case *Function:
		hint = fmt.Sprintf("to run a function as a step, write call(%s)", v.Name())
	case *handle:
		hint = "pass the action itself, not the result of step()"
	}
	return lang.NewError(fmt.Sprintf("%s must be an action, not a value of type %s", subject, v.Type()), hint)
}

func newActionBuiltin(definition *action.Definition) func(Call) (starlark.Value, error) {
	switch definition.Name {
	case action.Call.Name:
		return builtinCall
	case action.Loop.Name:
		return builtinLoop
	case action.WaitUntil.Name:
		return builtinWaitUntil
	}
	fields, kind := listResultFields(definition), cmp.Or(definition.Kind, engine.KindWork)
	return func(c Call) (starlark.Value, error) {
		args, err := c.bindArguments(definition.Params)
		if err == nil && definition.Check != nil && !c.containsPlaceholder(args) {
			if err = definition.Check(withSplicedItems(definition.Params, args)); err != nil {
				err = lang.NewError(err.Error()) // a HintedError suppresses pattern-based hints
			}
		}
		if err == nil {
			args = withPathOrigins(definition.Params, args)
			err = c.checkRemovedPaths(definition.Params, args)
		}
		return &actionValue{Action: &engine.Action{Name: definition.Name, Kind: kind, Args: args}, definition: definition, fields: fields}, err
	}
}

// bindArguments returns the arguments of c in the order of params.
func (c Call) bindArguments(params []action.Param) (value.Dict, error) {
	arguments, err := c.matchArguments(params)
	if err != nil {
		return nil, err
	}
	args := make(value.Dict, 0, len(c.args)+len(c.kwargs))
	for i, param := range params {
		if secret, isSecret := param.Default.(value.Secret); isSecret && (arguments[i] == nil || arguments[i] == starlark.None) {
			if arguments[i], err = c.declareSecret(value.Secret{Name: secret.Name}); err != nil {
				return nil, err
			}
		}
		if arguments[i] == nil && param.Required {
			return nil, lang.NewError(fmt.Sprintf("%s() requires the argument %s", c.name, param.Name), param.Name+": "+param.Doc)
		}
		if arguments[i] == nil || arguments[i] == starlark.None && !param.Required {
			continue
		}
		v, err := ExportArgument(arguments[i])
		if err != nil {
			return nil, fmt.Errorf("%s(%s=): %w", c.name, param.Name, err)
		}
		if !param.Type.Accepts(v) {
			return nil, lang.NewError(newTypeError(fmt.Sprintf("%s(%s=)", c.name, param.Name), param.Type, v).Error(), c.listArgumentHints(params, i)...)
		}
		if param.Spliced {
			v = spliceArgument(v)
		}
		args = append(args, value.Entry{Key: param.Name, Value: v})
	}
	return args, nil
}

func (c Call) listArgumentHints(params []action.Param, index int) []string {
	hints := []string{params[index].Name + ": " + params[index].Doc}
	if index > 0 && index < len(c.args) {
		hints = append(hints, fmt.Sprintf("argument %d of %s() is %s; to list the parameters, run: ruflo doc %[2]s", index+1, c.name, params[index].Name))
	}
	return hints
}

func (c Call) matchArguments(params []action.Param) ([]starlark.Value, error) {
	if len(c.args) > len(params) {
		return nil, fmt.Errorf("%s() expects at most %d arguments, got %d", c.name, len(params), len(c.args))
	}
	arguments := make([]starlark.Value, len(params))
	copy(arguments, c.args)
	for _, pair := range c.kwargs {
		keyword := string(pair[0].(starlark.String))
		index := slices.IndexFunc(params, func(p action.Param) bool { return p.Name == keyword })
		if index < 0 {
			var known []string
			for _, param := range params {
				known = append(known, param.Name)
			}
			return nil, newKeywordError(c.name+"()", keyword, known)
		}
		if arguments[index] != nil {
			return nil, fmt.Errorf("%s() got %s twice", c.name, keyword)
		}
		arguments[index] = pair[1]
	}
	return arguments, nil
}

// computeFingerprint hashes the name, arguments, scripts and environment of a.
func (s *scope) computeFingerprint(a *actionValue) engine.Fingerprint {
	const initialCapacity = 8
	parts := append(make([]string, 0, initialCapacity), string(engine.FingerprintPart("action", []byte(a.Name))))
	for _, arg := range a.Args {
		keywords, isDict := arg.Value.(value.Dict)
		if noKeywords := isDict && len(keywords) == 0 && arg.Key == "kwargs"; !noKeywords && arg.Key != capturedArgument {
			s.buffer = value.AppendStored(s.buffer[:0], arg.Value)
			parts = append(parts, string(engine.FingerprintPart("argument "+arg.Key, s.buffer)))
		}
	}
	scripts := listScripts(a.definition, a.Args)
	if a.function != nil {
		parts, scripts = append(parts, string(a.function.closure.fingerprint)), a.function.closure.scripts
	}
	for _, script := range scripts {
		parts = append(parts, string(s.fingerprintScript(script)))
	}
	if a.Kind != engine.KindWait {
		parts = append(parts, string(s.environmentFingerprint))
	}
	return engine.Fingerprint(strings.Join(parts, ""))
}

func putLazily[K comparable, V any](m *map[K]V, key K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = v
}
