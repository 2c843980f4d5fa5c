package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ruflo-engine/ruflo/cmd/internal/devserver"
)

// TestOperations runs each testdata/operations/NAME.txtar locally and on a cluster. It has the commands of
// TestScript, and "worker", which starts a worker if the condition [cluster] holds.
func TestOperations(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	t.Run("local", func(t *testing.T) { testscript.Run(t, newOperationParams("")) })
	t.Run("cluster", func(t *testing.T) {
		server, err := devserver.Temporal(t.TempDir(), singlePartitionFlags...)
		if errors.Is(err, exec.ErrNotFound) {
			skipOutsideCI(t, err)
		} else if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Kill)
		testscript.Run(t, newOperationParams(server.Address))
	})
}

// newOperationParams returns the parameters for the Temporal server at address, or for local runs if that is empty.
func newOperationParams(address string) testscript.Params {
	params := newScriptParams("testdata/operations")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
		if address != "" {
			env.Setenv("RUFLO_TEMPORAL", address)
			env.Setenv("RUFLO_ARTIFACTS", filepath.Join(env.WorkDir, "shared"))
			env.Setenv("RUFLO_SCRATCH", filepath.Join(env.WorkDir, "scratch"))
		}
		return setup(env)
	}
	checkCondition := params.Condition
	params.Condition = func(name string) (bool, error) {
		if name == "cluster" {
			return address != "", nil
		}
		return checkCondition(name)
	}
	params.Cmds["worker"] = newScriptCommand(0, func(ts *testscript.TestScript, _ []string) {
		if address != "" {
			startBackgroundProcess(ts, []string{"worker", "ruflo", "worker"})
		}
	})
	return params
}
