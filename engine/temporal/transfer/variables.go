package transfer

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// readVariables adds the non-secret .env values of flows to bundle, and what
// a worker needs to evaluate env() in a subflow as the client would.
func readVariables(flows []*engine.Flow, bundle *cluster.Bundle) {
	var secretNames []string
	for _, flow := range flows {
		secretNames = slices.Concat(secretNames, flow.Secrets, flow.FunctionSecrets)
	}
	bundle.Dotenv, bundle.Withheld = map[string]map[string]string{}, map[string][]string{}
	for _, flow := range flows {
		directory := filepath.Dir(flow.File)
		if environment, err := secret.ReadEnvironment(directory); err == nil { // else the flow's own run reports it
			bundle.Dotenv[directory], bundle.Withheld[directory] = environment.SelectUploadable(flow, secretNames)
		}
	}
	bundle.Exported = slices.DeleteFunc(slices.Clone(flows[0].Inputs.Env), func(variable value.Entry) bool {
		val, isSet := os.LookupEnv(variable.Key)
		return !isSet || variable.Value != value.String(val)
	})
	if !slices.ContainsFunc(flows[0].Steps, mayStartSubflow) {
		return
	}
	bundle.Checksums = map[string]string{}
	for _, variable := range os.Environ() {
		if name, val, _ := strings.Cut(variable, "="); !secret.IsCredentialName(name) && !slices.Contains(secretNames, name) {
			bundle.Checksums[name] = computeChecksum(value.String(val))
		}
	}
}

func mayStartSubflow(step *engine.Step) bool {
	return step != nil && (step.Kind == engine.KindFunction || step.Kind == engine.KindLoop || step.Kind == engine.KindSubflow ||
		mayStartSubflow(step.Undo) || mayStartSubflow(step.Cleanup))
}

// computeChecksum returns 16 bits: enough to detect another value, and too few to confirm a guess.
func computeChecksum(val value.Value) string {
	return engine.Digest(value.AppendStored(nil, val))[:4]
}

// checkWithheldVariables fails if a command names a variable that the client's
// .env sets, that was not uploaded, and that this worker does not set either.
func checkWithheldVariables(withheld []string, definition *action.Definition, attempt *action.Attempt) error {
	if len(withheld) == 0 || definition.Variables == nil {
		return nil
	}
	for _, name := range definition.Variables(attempt.Args) {
		if _, setByStep := attempt.Args.Dict("env").Lookup(name); !setByStep && slices.Contains(withheld, name) && attempt.Getenv(name) == "" {
			return action.Permanent(fmt.Errorf("the variable %s is a secret in the client's .env, so it was not uploaded; set it on this worker", name))
		}
	}
	return nil
}

// listVariables returns the values that env() has for a subflow in directory, unless its own evaluation recorded them.
func (u Parent) listVariables(directory string) value.Dict {
	variables, dotenv := slices.Clone(u.Exported), u.Dotenv[directory]
	for _, name := range slices.Sorted(maps.Keys(dotenv)) {
		variables = append(variables, value.Entry{Key: name, Value: value.String(dotenv[name])})
	}
	return variables
}

// checkInputs returns an error if a subflow's evaluation on this worker read a
// variable or a pattern that provided lacks, and that the client would have seen
// differently. It removes those from flow.Inputs.
func (u Parent) checkInputs(flow *engine.Flow, provided engine.Inputs) (err error) {
	flow.Inputs.Env = slices.DeleteFunc(flow.Inputs.Env, func(variable value.Entry) bool {
		_, isProvided := provided.Env.Lookup(variable.Key)
		expected, isSet := u.Checksums[variable.Key]
		if isSecret := variable.Value == value.Bool(true); isSecret || isProvided || !isSet || expected == computeChecksum(variable.Value) {
			return false
		}
		err = fmt.Errorf("%s reads the variable %s, which was not uploaded with the run and has another value on this worker; "+
			"put it in .env, or call env(%[2]q) at the top level of the parent flow", flow.File, variable.Key)
		return true
	})
	flow.Inputs.Globs = slices.DeleteFunc(flow.Inputs.Globs, func(glob value.Entry) bool {
		if _, isProvided := provided.Globs.Lookup(glob.Key); isProvided || u.SharedDirectory || filepath.IsAbs(glob.Key) {
			return false
		}
		err = fmt.Errorf("%s calls glob(%q), which was not evaluated when the run started, and this worker does not have the flow's directory; "+
			"call glob() in the parent flow and pass the paths in params", flow.File, glob.Key)
		return true
	})
	return err
}
