package executor

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// maxArgumentBytes limits the displayed size of one argument of a once step.
const maxArgumentBytes = 500

// describeArguments returns the record of the action that a once step runs.
func (j *job) describeArguments(ctx context.Context) *engine.Arguments {
	return &engine.Arguments{Text: formatAction(j.runner, j.stage.action), Digest: j.DigestReferences(ctx)}
}

// formatAction formats stageAction with its references resolved and its secrets masked.
func formatAction(runner *Runner, stageAction *engine.Action) string {
	var arguments []string
	for _, argument := range stageAction.Args {
		arguments = append(arguments, argument.Key+" = "+formatArgument(runner, argument.Value))
	}
	return stageAction.Name + "(" + strings.Join(arguments, ", ") + ")"
}

func formatArgument(runner *Runner, argument value.Value) string {
	dryResolver := resolver{runner: runner, dryRun: true}
	val, err := dryResolver.resolve(argument)
	if err != nil {
		return "<" + action.DescribeReference(argument) + ">"
	}
	plain, _ := value.AppendJSON(nil, val) // a value with no JSON form is truncated
	masked, _ := value.AppendJSON(nil, runner.SharedMask().Value(val))
	switch {
	case dryResolver.secretReadCount > 0 && bytes.Equal(plain, masked):
		return secret.Masked
	case len(masked) > maxArgumentBytes:
		return strings.ToValidUTF8(string(masked[:maxArgumentBytes]), "") + "…"
	}
	return string(masked)
}

// verifyArguments succeeds if the current arguments of a completed once step equal the recorded ones.
func (j *job) verifyArguments(ctx context.Context) engine.Outcome {
	// Display the action that the step's functions return, if they can be replayed.
	_ = j.runner.replayUntil(ctx, j.step, func(e *expansion) bool {
		last := e.stages[len(e.stages)-1]
		if last.action != nil {
			j.stage = last
		}
		return last.hasChildren || last.action == nil || last.action.Kind != engine.KindFunction
	})
	completion, current := j.Task.Verify, j.describeArguments(ctx)
	recorded := completion.Arguments
	if recorded == nil {
		recorded = &engine.Arguments{Text: "(not recorded)", Digest: current.Digest}
	}
	difference := "a value that it uses changed"
	if currentParts, recordedParts := j.step.Fingerprint.Arguments(), completion.Fingerprint.Arguments(); currentParts != recordedParts {
		difference = currentParts.DescribeChange(recordedParts)
	} else if current.Digest == recorded.Digest {
		return engine.Outcome{Kind: engine.OutcomeSucceeded}
	}
	return newRejectedOutcome(fmt.Errorf("this once step has already succeeded, and %s\n  it ran:    %s\n  it is now: %s\n"+
		"resume with --mark-done %[4]s to keep the earlier result, or with --rerun %[4]s to run it again",
		difference, recorded.Text, current.Text, j.Task.Step))
}
