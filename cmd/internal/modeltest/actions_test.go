package modeltest

import (
	"context"
	"errors"
	"slices"

	"github.com/ruflo-engine/ruflo/builtins/shell"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var (
	hookEffects = []string{"drop_table", "release", "revoke"}
	errInjected = errors.New("injected failure")

	effectParams = []action.Param{
		{Name: "key", Type: action.String}, {Name: "data", Type: action.String}, {Name: "reads", Type: action.List},
		{Name: "input", Type: action.String}, {Name: "group", Type: action.String}, {Name: "append_log", Type: action.Bool},
		{Name: "id", Type: action.String | action.Nullable}, {Name: "variable", Type: action.String}, {Name: "effect", Type: action.String},
	}
	effectFields = []action.Field{{Name: "value"}, {Name: "id"}}
)

// defineActions returns the actions of the generated flows, which act within getExecution().
func defineActions(getExecution func() *execution) []*action.Definition {
	definitions := action.Controls()
	define := func(effect string) {
		definitions = append(definitions, &action.Definition{
			Name: effect, Params: effectParams, Fields: effectFields,
			Run: func(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
				return getExecution().runAction(ctx, effect, attempt)
			},
		})
	}
	for _, effect := range effectNames {
		define(effect)
	}
	for _, effect := range hookEffects {
		define(effect)
	}
	// A copy of shell() lets ruflo find the variables that a command names, without a process.
	modelShell := *shell.Action
	modelShell.Params, modelShell.Fields = slices.Concat(modelShell.Params, effectParams), slices.Concat(modelShell.Fields, effectFields)
	modelShell.Run = func(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
		return getExecution().runAction(ctx, attempt.Args.String("effect"), attempt)
	}
	return append(definitions, &modelShell)
}

type faultKind string

const (
	failBeforeEffect faultKind = "fail before effect"
	failAfterEffect  faultKind = "fail after effect"
	killBeforeEffect faultKind = "kill before effect"
	killAfterEffect  faultKind = "kill after effect"
	// skipOutput succeeds without writing the declared output.
	skipOutput faultKind = "skip output"
)

// fault affects the next count attempts of the step key, or of its hook.
type fault struct {
	key    string
	inHook bool
	kind   faultKind
	count  int
}

func (e *execution) takeFault(key string, inHook bool) faultKind {
	for _, fault := range e.faults {
		if fault.key == key && fault.inHook == inHook && fault.count > 0 {
			fault.count--
			return fault.kind
		}
	}
	return ""
}

// runAction performs one attempt. After a kill no attempt has an effect, and
// each returns only when its run has stopped recording results.
func (e *execution) runAction(ctx context.Context, effect string, attempt *action.Attempt) (value.Dict, error) {
	fields, killed, err := e.applyAttempt(effect, attempt)
	if killed {
		<-e.started
		e.run.Detach()
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return fields, err
}

func (e *execution) applyAttempt(effect string, attempt *action.Attempt) (fields value.Dict, killed bool, err error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.killed {
		return nil, true, nil
	}
	key, inHook := attempt.Args.String("key"), slices.Contains(hookEffects, effect)
	fault := e.takeFault(key, inHook)
	e.recordCall(effect, attempt, fault)
	if !inHook {
		e.checkActionStart(key)
	}
	switch {
	case fault == failBeforeEffect || fault == killBeforeEffect:
	case inHook:
		e.applyHook(effect, attempt.Args)
	default:
		fields, err = e.applyEffect(effect, attempt, fault)
	}
	if fault == failBeforeEffect || fault == failAfterEffect {
		err, e.hooksMayBeDue = errInjected, e.hooksMayBeDue || inHook
	}
	e.killed = fault == killBeforeEffect || fault == killAfterEffect
	return fields, e.killed, err
}

func (e *execution) applyHook(effect string, args action.Args) {
	switch effect {
	case "drop_table":
		e.world.dropTable(args.String("key"))
	case "release":
		e.world.releaseResources(args.String("id"), args.String("group"))
	case "revoke":
		delete(e.world.messages, args.String("group"))
	}
}

func (e *execution) applyEffect(effect string, attempt *action.Attempt, fault faultKind) (fields value.Dict, err error) {
	key, group, val := attempt.Args.String("key"), attempt.Args.String("group"), e.computeValue(attempt)
	fields = value.Dict{{Key: "value", Value: value.String(val)}}
	switch effect {
	case "put_row":
		e.world.rows[key] = row{value: val, table: group}
	case "write_file":
		if e.skippedOutputs[key] = fault == skipOutput; fault == "" {
			err = e.world.writeFile(outputFile(key), val)
		} else if fault != skipOutput {
			err = e.world.writeFile(outputFile(key), partialContent)
		}
	case "acquire":
		acquired := resource{key: key, group: group, value: val, runID: attempt.RunID, stepName: attempt.Step, attemptNumber: attempt.Number}
		if n := e.nodesByKey[key]; n != nil {
			acquired.hook, acquired.functionHook = n.hook, n.functionHook
		}
		fields = append(fields, value.Entry{Key: "id", Value: value.String(e.world.acquireResource(acquired))})
	case "send":
		e.checkMessageIsNew(key, group)
		e.world.messages[group] = true
	}
	if attempt.Args.Bool("append_log") {
		err = errors.Join(err, e.world.writeFile(logFile, e.world.readFile(logFile)+key+"\n"))
	}
	return fields, err
}

const partialContent = "<partial>"

// computeValue hashes everything that the attempt reads.
func (e *execution) computeValue(attempt *action.Attempt) string {
	var reads, input, variable string
	for _, item := range attempt.Args.List("reads") {
		pair := item.(value.List)
		switch key := string(pair[1].(value.String)); pair[0] {
		case value.String("put_row"):
			reads += e.world.readRow(key)
		case value.String("write_file"):
			reads += e.world.readFile(outputFile(key))
		default:
			e.checkResourceIsLive(attempt.Args.String("key"), key)
			reads += e.world.readResource(key)
		}
	}
	if name := attempt.Args.String("input"); name != "" {
		input = e.world.readFile(name)
	}
	if name := attempt.Args.String("variable"); name != "" {
		variable = attempt.Getenv(name)
	}
	return hashValue(attempt.Args.String("key"), attempt.Args.String("data"), reads, input, variable)
}
