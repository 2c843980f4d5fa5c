package starlark

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

type optionalBool struct{ value, isGiven bool }

func (o *optionalBool) Unpack(v starlark.Value) error {
	value, isBool := v.(starlark.Bool)
	if !isBool {
		return fmt.Errorf("got %s, want bool", v.Type())
	}
	*o = optionalBool{bool(value), true}
	return nil
}

func builtinEnv(c Call) (starlark.Value, error) {
	var name string
	var fallback starlark.Value
	var secret optionalBool
	if err := c.Unpack("name", &name, "default?", &fallback, "secret??", &secret); err != nil {
		return nil, err
	}
	isSecret := secret.value
	if !secret.isGiven {
		isSecret = c.isSecretByDefault(name)
	} else if !isSecret {
		c.appendUnique(&c.flow.Inputs.NonSecretEnv, "non-secret variable", name)
	}
	if isSecret && fallback == nil {
		return c.declareSecret(value.Secret{Name: name})
	}
	v, err := c.readVariable(name, isSecret)
	switch {
	case err != nil:
		return nil, err
	case !value.IsNone(v) && isSecret:
		return c.declareSecret(value.Secret{Name: name, IsSet: true})
	case v == value.Bool(true):
		return nil, lang.NewError("the environment variable "+name+" is read both as a secret and as text", "pass the same secret= in each env() call")
	case !value.IsNone(v):
		return importTainted(v), nil
	case fallback != nil:
		return taintDefault(fallback), nil
	}
	return nil, lang.NewError("the environment variable "+name+" is not set",
		fmt.Sprintf(`export it, put it in .env in the flow's directory or the project root, or pass a default: env(%q, "...")`, name))
}

// isSecretByDefault classifies the variable name when env() has no secret=. A
// resumed run keeps the classification that it started with, because that is
// part of its steps' fingerprints.
func (e *evaluation) isSecretByDefault(name string) bool {
	recorded, isRecorded := e.recorded.Env.Lookup(name)
	if _, isText := recorded.(value.String); isText && !slices.Contains(e.recorded.NonSecretEnv, name) {
		return false
	}
	// Required secrets are not recorded, and older runs classified any name that contains TOKEN or SECRET as one.
	upper := strings.ToUpper(name)
	wasRequiredSecret := !isRecorded && len(e.recorded.Sources) > 0 && (strings.Contains(upper, "TOKEN") || strings.Contains(upper, "SECRET"))
	return recorded == value.Bool(true) || wasRequiredSecret || secret.IsCredentialName(name)
}

// readVariable returns None for an unset variable. For a secret that is set it
// returns True, so that the run does not record its value.
func (e *evaluation) readVariable(name string, isSecret bool) (value.Value, error) {
	environment, err := e.environment()
	if err != nil {
		return nil, err
	}
	var current value.Value = value.None{}
	text, isSet := environment.Lookup(name)
	if file, _ := environment.Lookup(name + "_FILE"); isSecret && (text != "" || file != "") {
		current = value.Bool(true)
	} else if isSet && !isSecret {
		current = value.String(text)
	}
	recorded := e.recorded.Env
	if v := recorded.Get(name); !value.IsNone(v) && isSecret != (v == value.Bool(true)) {
		recorded = nil // secret= was edited since the run started
	}
	_, wasRead := e.flow.Inputs.Env.Lookup(name)
	v, err := readRecordedInput(&e.flow.Inputs.Env, recorded, name, func() (value.Value, error) { return current, nil })
	if v != current && !wasRead && !e.request.Pinned && e.request.Print != nil {
		e.request.Print(name + " differs from when this run started; the run keeps the old value unless you resume with --refresh")
	}
	if isSecret && v == value.String("") { // an earlier call read it as text
		v = value.None{}
	}
	return v, err
}

func builtinSecret(c Call) (starlark.Value, error) {
	var name string
	if err := c.Unpack("name", &name); err != nil {
		return nil, err
	}
	return c.declareSecret(value.Secret{Name: name})
}

func (s *scope) declareSecret(secret value.Secret) (starlark.Value, error) {
	if !isVariableName(secret.Name) {
		return nil, lang.NewError("the name of a secret must be a valid environment variable name", `write secret("API_TOKEN"), and put the value in the environment or in .env`)
	}
	s.appendUnique(&s.flow.Secrets, "secret", secret.Name)
	return &reference{secret, 1}, nil
}

// evaluateSecretTest returns the truth value of a secret that env() found set,
// or of its comparison with "" or None. No other reference has one at evaluation.
func evaluateSecretTest(v value.Value) (truth, isKnown bool) {
	isSetSecret := func(v value.Value) bool {
		secret, _ := v.(value.Secret)
		return secret.IsSet
	}
	op, isOp := v.(value.Op)
	if !isOp {
		return true, isSetSecret(v)
	}
	isEmpty := func(v value.Value) bool { return value.IsNone(v) || v == value.String("") }
	isEquality := op.Name == syntax.EQL.String() || op.Name == syntax.NEQ.String()
	return op.Name == syntax.NEQ.String(), isEquality && slices.ContainsFunc(op.Operands, isSetSecret) && slices.ContainsFunc(op.Operands, isEmpty)
}

func (r *reference) hasKnownTruth() bool {
	_, isKnown := evaluateSecretTest(r.value)
	return isKnown
}

func (e *evaluation) setParamSecrecy(name string, secret optionalBool) error {
	previous, isDeclared := e.flow.Inputs.ParamSecrecy.Lookup(name)
	switch {
	case secret.isGiven && !isDeclared:
		e.flow.Inputs.ParamSecrecy = append(e.flow.Inputs.ParamSecrecy, value.Entry{Key: name, Value: value.Bool(secret.value)})
	case secret.isGiven && previous != value.Bool(secret.value):
		return lang.NewError(fmt.Sprintf("the parameter %s is declared twice, with different values of secret", name),
			"declare it once and keep its value in a variable")
	}
	return nil
}

// maskDeclarations masks descriptions and checks step names for the secrets that
// the script read as text, such as a parameter named like a credential.
func (e *evaluation) maskDeclarations() error {
	variables := map[string]string{}
	for _, variable := range e.flow.Inputs.Env {
		if text, isText := variable.Value.(value.String); isText {
			variables[variable.Key] = string(text)
		}
	}
	mask := secret.NewMask(e.flow, secret.NewFixedEnvironment(variables))
	e.flow.Settings.Description = mask.Text(e.flow.Settings.Description)
	e.flow.Settings.OverlapKey = mask.Text(e.flow.Settings.OverlapKey)
	for _, d := range e.top.declarations {
		// A pinned evaluation repeats one that succeeded, possibly on another machine.
		if err := mask.CheckName(d.step.Name); err != nil && !e.request.Pinned {
			return d.position.Wrap(lang.NewError(err.Error()))
		}
		if d.step.Description != "" {
			d.step.EditTemplate().Description = mask.Text(d.step.Description)
		}
	}
	e.maskText = mask.Text
	return nil
}

// listFunctionSecrets returns the literal arguments of secret() in function
// bodies, so that a cluster run does not upload those variables from .env.
func (e *evaluation) listFunctionSecrets() (names []string) {
	for _, m := range e.modules {
		for _, function := range m.Functions {
			for _, call := range function.Calls {
				if call.Fn.(*syntax.Ident).Name == "secret" {
					names = append(names, findStringLiterals(call)...)
				}
			}
		}
	}
	return names
}

func findStringLiterals(root syntax.Node) (values []string) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if literal, isLiteral := node.(*syntax.Literal); isLiteral && literal.Token == syntax.STRING {
			values = append(values, literal.Value.(string))
		}
		return true
	})
	return values
}
