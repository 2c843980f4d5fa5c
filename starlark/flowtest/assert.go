package flowtest

import (
	"fmt"
	"regexp"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	evaluator "github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

type operand struct {
	label string
	value starlark.Value
}

// unpackOperands sets operands from the arguments of c and returns the msg argument.
func unpackOperands(c evaluator.Call, operands ...*operand) (message string, err error) {
	var pairs []any
	for _, o := range operands {
		pairs = append(pairs, o.label, &o.value)
	}
	if err := c.Unpack(append(pairs, "msg?", &message)...); err != nil {
		return "", err
	}
	for _, o := range operands {
		if hasReference, err := evaluator.ContainsReference(o.value); err != nil {
			return "", err
		} else if hasReference {
			return "", lang.NewError(c.Name()+" was given a reference, which has no value yet", "assert on the result of simulate(): result.steps[name]")
		}
	}
	return message, nil
}

func (t *testRun) newAssertionError(c evaluator.Call, message string, operands ...*operand) error {
	const maxValueBytes = 4000
	failure := &lang.HintedError{Message: c.Name() + " failed"}
	if message != "" {
		failure.Message += ": " + message
	}
	for _, o := range operands {
		text := o.value.String()
		if len(text) > maxValueBytes {
			text = strings.ToValidUTF8(text[:maxValueBytes], "") + "..."
		}
		failure.Details = append(failure.Details, fmt.Sprintf("%-6s %s", o.label+":", text))
	}
	if t.lastFault.Kind != "" {
		failure.Details = append(failure.Details, "fault: "+t.lastFault.String())
	}
	if t.lastReport != nil && t.lastReport.Error != "" {
		failure.Details = append(failure.Details, "the last simulated run ended with: "+strings.ReplaceAll(t.lastReport.Error, "\n", "\n  "))
	}
	return failure
}

// newEqualityAssertion returns assert.eq or assert.ne. secondParam is the name of the second parameter.
func (t *testRun) newEqualityAssertion(secondParam string, expectEqual bool) func(evaluator.Call) (starlark.Value, error) {
	return func(c evaluator.Call) (starlark.Value, error) {
		actual, other := &operand{label: "got"}, &operand{label: secondParam}
		message, err := unpackOperands(c, actual, other)
		if err != nil {
			return nil, err
		}
		isEqual, err := evaluator.Compare(syntax.EQL, actual.value, other.value)
		if err == nil && isEqual != expectEqual {
			err = t.newAssertionError(c, message, actual, other)
		}
		return starlark.None, err
	}
}

func (t *testRun) assertTrue(c evaluator.Call) (starlark.Value, error) {
	condition := &operand{label: "condition"}
	message, err := unpackOperands(c, condition)
	if err == nil && !condition.value.Truth() {
		err = t.newAssertionError(c, message, &operand{"got", condition.value})
	}
	return starlark.None, err
}

func (t *testRun) assertContains(c evaluator.Call) (starlark.Value, error) {
	container, item := &operand{label: "whole"}, &operand{label: "part"}
	message, err := unpackOperands(c, container, item)
	if err != nil {
		return nil, err
	}
	found, err := evaluator.TestMembership(syntax.IN, item.value, container.value)
	if err != nil || !found.Truth() {
		err = t.newAssertionError(c, message, container, item)
	}
	return starlark.None, err
}

func (t *testRun) assertFails(c evaluator.Call) (starlark.Value, error) {
	var fn starlark.Callable
	var pattern string
	if err := c.Unpack("fn", &fn, "pattern?", &pattern); err != nil {
		return nil, err
	}
	initialStepCount := t.sandbox.StepCount()
	returned, failure := c.TryCall(fn)
	t.allowedStepCount += t.sandbox.StepCount() - initialStepCount
	if failure == nil {
		return nil, t.newAssertionError(c, "the function succeeded", &operand{"got", returned})
	}
	message := strings.Join(append([]string{failure.Message}, failure.Hints...), "\n")
	// A pattern that is not a valid regular expression can still match as a substring.
	if matches, _ := regexp.MatchString(pattern, message); !matches && !strings.Contains(message, pattern) {
		return nil, t.newAssertionError(c, "the function failed in another way",
			&operand{"got", starlark.String(message)}, &operand{"want", starlark.String(pattern)})
	}
	return starlark.String(message), nil
}
