package starlark

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// reference is a value that is known only at run time. It deliberately implements neither
// Iterable nor Sequence, because those interfaces cannot return an error.
type reference struct {
	value value.Value
	// weight is the size of value with shared operands counted each time.
	weight int
}

var (
	_ starlark.HasAttrs  = (*reference)(nil)
	_ starlark.Mapping   = (*reference)(nil)
	_ starlark.HasBinary = (*reference)(nil)
	_ starlark.HasUnary  = (*reference)(nil)
	_ starlark.Callable  = (*reference)(nil)
)

func newReference(value value.Value, weight int) (starlark.Value, error) {
	if weight > maxItems {
		return nil, errTooLarge
	}
	return &reference{value, weight}, nil
}

// deferOperation returns a reference to the result of the operation name, which applyDeferredOp computes.
func deferOperation(name string, operands ...starlark.Value) (starlark.Value, error) {
	var e exporter
	values, err := e.exportList(operands)
	if err != nil {
		return nil, err
	}
	return newReference(value.Op{Name: name, Operands: values}, e.weight+1)
}

func (r *reference) Type() string   { return "reference" }
func (r *reference) Name() string   { return "reference" }
func (r *reference) String() string { return "<" + r.describeSource() + ">" }
func (r *reference) Freeze()        {}
func (r *reference) Hash() (uint32, error) {
	return 0, r.newUnresolvedError("a dict key or set member")
}

// Truth panics if the value is unknown, because it cannot return an error. The rewrite checks
// conditions first, and recoverTruthPanic handles calls from builtins.
func (r *reference) Truth() starlark.Bool {
	truth, isKnown := evaluateSecretTest(r.value)
	if !isKnown {
		panic(truthPanic{r})
	}
	return starlark.Bool(truth)
}

type truthPanic struct{ *reference }

func recoverTruthPanic(work func() error) (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case truthPanic:
			err = recovered.newConditionError()
		default:
			panic(recovered)
		}
	}()
	return work()
}

// CompareSameType is called only by builtins such as sorted.
func (r *reference) CompareSameType(syntax.Token, starlark.Value, int) (bool, error) {
	return false, r.newUnresolvedError("this comparison")
}

// findSource returns the first step field, secret or run.error that r depends on.
func (r *reference) findSource() (source value.Value) {
	value.Walk(r.value, func(v value.Value) {
		switch v.(type) {
		case value.Ref, value.Secret, value.RunError:
			if source == nil {
				source = v
			}
		}
	})
	return source
}

func (r *reference) describeSource() string {
	switch source := r.findSource().(type) {
	case value.Ref:
		return fmt.Sprintf(".%s of step %q", source.Field, source.Step)
	case value.Secret:
		return "the secret " + source.Name
	case value.RunError:
		if source.LogTail {
			return "run.log_tail"
		}
	}
	return "run.error"
}

func (r *reference) newUnresolvedError(operation string) error {
	return lang.NewError(fmt.Sprintf("%s needs a value now, but %s is known only at run time", operation, r.describeSource()), lang.CallHint)
}

func (r *reference) newConditionError() error {
	if secret, isSecret := r.value.(value.Secret); isSecret {
		return lang.NewError(fmt.Sprintf("the secret %s is required, so a condition cannot test it", secret.Name),
			fmt.Sprintf(`to make it optional, write env(%q, "", secret = True)`, secret.Name))
	}
	return lang.NewError(fmt.Sprintf("a condition needs a value now, but %s is known only at run time", r.describeSource()),
		"to run a step conditionally, use step(..., when = condition), joining conditions with &, | and ~", lang.CallHint)
}

func (r *reference) isText() bool {
	_, isTemplate := r.value.(value.Template)
	return isTemplate
}

// deriveReference is deferOperation with r as the first operand. It rejects a template, whose literal parts would become data.
func (r *reference) deriveReference(name string, operands ...starlark.Value) (starlark.Value, error) {
	if template, ok := r.value.(value.Template); ok && len(template) > 1 {
		return nil, r.newUnresolvedError("slicing or modifying formatted text")
	}
	return deferOperation(name, append(starlark.Tuple{r}, operands...)...)
}

func (r *reference) Get(key starlark.Value) (starlark.Value, bool, error) {
	item, err := r.deriveReference(opIndex, key)
	return item, err == nil, err
}

func (r *reference) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	if _, augmented := other.(*augmentation); augmented {
		return nil, nil
	}
	if side == starlark.Left {
		return deferOperation(op.String(), r, other)
	}
	return deferOperation(op.String(), other, r)
}

func (r *reference) Unary(op syntax.Token) (starlark.Value, error) {
	return deferOperation(op.String(), r)
}

// AttrNames lists the non-mutating methods of strings and dicts.
func (r *reference) AttrNames() []string {
	return append(starlark.String("").AttrNames(), "get", "items", "keys", "values")
}

func (r *reference) Attr(name string) (starlark.Value, error) {
	if r.mayHaveFields() {
		return r.deriveReference(opAttribute, starlark.String(name))
	}
	if !slices.Contains(r.AttrNames(), name) {
		return nil, lang.NewError(fmt.Sprintf("%s has no .%s method%s", r.describeSource(), name, lang.FormatSuggestion(name, r.AttrNames())),
			fmt.Sprintf("a key of a dict is read with [%q]", name), lang.CallHint)
	}
	return starlark.NewBuiltin(name, callReferenceMethod).BindReceiver(r), nil
}

// mayHaveFields is false if the value is known to be a string, a number or JSON.
func (r *reference) mayHaveFields() bool {
	source, isField := r.findSource().(value.Ref)
	builtinFields := strings.Fields("status ok error attempts dir output lines json output_file exit_code stderr status_code headers")
	return !r.isText() && (isField && !slices.Contains(builtinFields, source.Field) || isModuleResult(r.value))
}

func callReferenceMethod(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	return b.Receiver().(*reference).deriveReference(opMethod, starlark.String(b.Name()), args, newKeywordDict(kwargs))
}

// CallInternal converts a deferred attribute lookup to a deferred method call.
func (r *reference) CallInternal(_ *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	op, ok := r.value.(value.Op)
	if !ok || op.Name != opAttribute {
		return nil, lang.NewError(r.describeSource()+" is not a function", "remove the parentheses")
	}
	receiver := &reference{op.Operands[0], r.weight}
	return receiver.deriveReference(opMethod, starlark.String(op.Operands[1].(value.String)), args, newKeywordDict(kwargs))
}

func newKeywordDict(kwargs []starlark.Tuple) *starlark.Dict {
	dict := starlark.NewDict(len(kwargs))
	for _, pair := range kwargs {
		_ = dict.SetKey(pair[0], pair[1]) // cannot fail: the dict is new and the key is a string
	}
	return dict
}

func findReference(values ...starlark.Value) *reference {
	for _, v := range values {
		if r, ok := v.(*reference); ok {
			return r
		}
	}
	return nil
}
