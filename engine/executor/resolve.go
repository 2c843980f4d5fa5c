package executor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// resolver replaces references with values for one task.
type resolver struct {
	runner *Runner
	// keepHandles is true if references to whole steps stay unresolved, as in a function's arguments.
	keepHandles bool
	// dryRun is true if paths are returned without creating their files.
	dryRun bool
	// secretReadCount counts the secrets and sensitive fields that were read.
	secretReadCount int
	// unsynced are the returned paths that syncPaths has not synced yet.
	unsynced []string
}

// resolve returns v as plain data.
func (r *resolver) resolve(v value.Value) (value.Value, error) {
	switch v := v.(type) {
	case nil:
		return value.None{}, nil
	case value.List:
		return r.resolveList(v)
	case value.Dict:
		return r.resolveDict(v)
	case value.Struct:
		entries, err := r.resolveDict(value.Dict(v))
		return value.Struct(entries), err
	case value.Template:
		filled, err := r.resolveParts(v)
		if err != nil {
			return nil, err
		}
		text, err := value.Text(filled)
		return value.String(text), err
	case value.Ref:
		if v.Field == "" && r.keepHandles {
			return v, nil
		}
		return r.resolveReference(v)
	case value.Op, value.Secret, value.RunError:
		return r.resolveReference(v)
	}
	return v, nil
}

func (r *resolver) resolveList(list value.List) (_ value.List, err error) {
	items := make(value.List, len(list))
	for i := 0; i < len(list) && err == nil; i++ {
		items[i], err = r.resolve(list[i])
	}
	return items, err
}

func (r *resolver) resolveDict(dict value.Dict) (_ value.Dict, err error) {
	entries := slices.Clone(dict)
	for i := 0; i < len(dict) && err == nil; i++ {
		entries[i].Value, err = r.resolve(dict[i].Value)
	}
	return entries, err
}

func (r *resolver) resolveParts(template value.Template) (value.Template, error) {
	filled := slices.Clone(template)
	for i, part := range template {
		if part.Reference == nil {
			continue
		}
		v, err := r.resolve(part.Reference)
		if err != nil {
			return nil, err
		}
		if value.IsNone(v) {
			return nil, r.newNoneError(part.Reference)
		}
		text, err := value.Text(v)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be converted to a string: %w", action.DescribeReference(part.Reference), err)
		}
		filled[i] = value.Part{Origin: part.Origin, URLEncoded: part.URLEncoded, Text: text}
	}
	return filled, nil
}

// resolveReference evaluates v, and masks the result if it is derived from a secret.
func (r *resolver) resolveReference(v value.Value) (value.Value, error) {
	countBefore := r.secretReadCount
	value, err := r.evaluate(v)
	if err == nil && r.secretReadCount > countBefore && !r.runner.isSimulated() {
		r.runner.mask.AddValue(value, secret.MinSecretLength)
	}
	return value, err
}

func (r *resolver) evaluate(v value.Value) (value.Value, error) {
	if isPathIntoSteps(v) {
		part, err := r.evaluateStepsPath(v)
		if err != nil {
			return nil, err
		}
		part = r.dereferenceAll(part)
		return part, r.runner.config.Remote.FetchPaths(part)
	}
	switch v := v.(type) {
	case value.Ref:
		return r.readField(v)
	case value.Secret:
		r.secretReadCount++
		secret, err := r.runner.readSecret(v.Name)
		return value.String(secret), err
	case value.RunError:
		if v.LogTail {
			// An argument or a variable of a process cannot contain NUL.
			return value.String(strings.ReplaceAll(r.runner.config.History.FailureTail(), "\x00", "\uFFFD")), nil
		}
		return value.String(r.runner.config.History.Failure()), nil
	case value.Op:
		return r.evaluateOperation(v)
	}
	if isPlainData(v) { // an operator does not modify its operands, so they need no copy
		return v, nil
	}
	return r.resolve(v)
}

// isPlainData reports whether resolve would return a copy of v.
func isPlainData(v value.Value) bool {
	isPlain := true
	value.Walk(v, func(v value.Value) {
		switch v.(type) {
		case nil, value.Template, value.Ref, value.Op, value.Secret, value.RunError:
			isPlain = false
		}
	})
	return isPlain
}

func (r *resolver) evaluateOperation(op value.Op) (_ value.Value, err error) {
	if element, found := r.readJSONElement(op); found {
		return element, nil
	}
	operands := make([]value.Value, len(op.Operands))
	var secretOperands value.List
	for i, operand := range op.Operands {
		secretCount := r.secretReadCount
		if operands[i], err = r.evaluate(operand); err != nil {
			return nil, err
		} else if r.secretReadCount > secretCount {
			secretOperands = append(secretOperands, operands[i])
		}
	}
	result, err := r.applyOperator(op, operands)
	if err != nil && secretOperands != nil {
		err = secret.RedactFragments(err, secretOperands)
	}
	return result, err
}

func (r *resolver) applyOperator(op value.Op, operands []value.Value) (value.Value, error) {
	v, err := r.runner.config.Flow.Operator(op.Name, operands)
	if err == nil {
		return v, nil
	}
	if missingErr := r.findMissingField(op); missingErr != nil && slices.ContainsFunc(operands, value.IsNone) {
		return nil, missingErr
	}
	if ref, found := value.FindFirst[value.Ref](op); found {
		return nil, fmt.Errorf("%s: %w", action.DescribeReference(ref), err)
	}
	return nil, err
}

// resolveArguments resolves declaredArgs, checks their types and applies defaults.
func (r *resolver) resolveArguments(definition *action.Definition, declaredArgs value.Dict) (action.Args, error) {
	args := make(action.Args, 0, len(definition.Params))
	for _, param := range definition.Params {
		v, found := declaredArgs.Lookup(param.Name)
		if !found || value.IsNone(v) && !param.Required {
			if param.Default != nil {
				args = append(args, value.Entry{Key: param.Name, Value: param.Default})
			}
			continue
		}
		v, err := r.resolveArgument(param, v)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", param.Name, err)
		}
		args = append(args, value.Entry{Key: param.Name, Value: v})
	}
	return args, nil
}

func (r *resolver) resolveArgument(param action.Param, declaredValue value.Value) (value.Value, error) {
	template, isTemplate := declaredValue.(value.Template)
	if isTemplate && param.Spliced {
		parts, _ := flattenParts(template, false)
		return r.resolveParts(parts) // only the action can split it into words
	}
	v, err := r.resolve(declaredValue)
	if err == nil && param.IsPath() {
		err = r.checkPaths(param, declaredValue)
	}
	if err == nil && param.Exported {
		err = r.checkExports(declaredValue)
	}
	if err != nil {
		return nil, err
	}
	if isTemplate && param.Pattern {
		return r.resolveParts(template)
	}
	if !param.Type.Accepts(v) {
		if value.IsNone(v) {
			return nil, r.newNoneError(declaredValue)
		}
		return nil, fmt.Errorf("expected %s, but %s is of type %s", param.Type&^action.Nullable, action.DescribeReference(declaredValue), v.Type())
	}
	if text, isText := v.(value.String); isText && (param.Spliced || param.Pattern) && value.HasReference(declaredValue) {
		return value.Template{{Origin: value.OriginReference, Text: string(text)}}, nil
	}
	return v, nil
}

// syncPaths syncs the returned paths, because they may be recorded and used after a crash.
func (r *resolver) syncPaths() error {
	paths := r.unsynced
	if r.unsynced = nil; len(paths) == 0 {
		return nil
	}
	return r.runner.files.Sync(paths...)
}

// newNoneError returns the error for an expression v that resolved to None.
func (r *resolver) newNoneError(v value.Value) error {
	if missingErr := r.findMissingField(v); missingErr != nil {
		return missingErr
	}
	return fmt.Errorf("%s is None", action.DescribeReference(v))
}

// addNoneCause replaces the value.ErrNone at the end of err with the missing field that caused it.
func (j *job) addNoneCause(err error) error {
	if missingErr := j.findMissingField(j.stage.action.Args); missingErr != nil {
		return errors.New(strings.TrimSuffix(err.Error(), value.ErrNone.Error()) + missingErr.Error())
	}
	return err
}

// findMissingField returns an error for the first field in v that its step did not produce.
func (r *resolver) findMissingField(v value.Value) (missingErr error) {
	value.Walk(v, func(v value.Value) {
		ref, isRef := v.(value.Ref)
		if !isRef || missingErr != nil {
			return
		}
		snapshot, result, err := r.runner.findResult(ref.Step)
		switch {
		case err != nil || hasField(result, ref.Field):
		case snapshot.Status == engine.Success:
			missingErr = fmt.Errorf("%s is None: that step did not produce this field", action.DescribeReference(ref))
		case snapshot.Status == engine.Failed:
			missingErr = fmt.Errorf("%s is None: that step failed", action.DescribeReference(ref))
		default:
			missingErr = fmt.Errorf("%s is None: that step was %s", action.DescribeReference(ref), snapshot.Status)
		}
	})
	return missingErr
}
