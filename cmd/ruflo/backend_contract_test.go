package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/cmd/internal/devserver"
	"github.com/ruflo-engine/ruflo/engine/backend/backendtest"
	"github.com/ruflo-engine/ruflo/engine/local"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal"
	"github.com/ruflo-engine/ruflo/starlark"
)

func newServiceConfig() runs.Config {
	return runs.Config{Load: starlark.Loader(builtins.All()), Actions: builtins.All()}
}

func TestLocalBackendContract(t *testing.T) {
	t.Parallel()
	backendtest.Run(t, func(t *testing.T, dir string) *runs.Service {
		opened, err := local.Open(local.Config{Config: newServiceConfig(), Dir: filepath.Join(dir, ".ruflo")})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = opened.Close() })
		return opened.Service()
	})
}

func TestTemporalBackendContract(t *testing.T) {
	skipIfShort(t)
	t.Setenv("RUFLO_SCRATCH", t.TempDir())
	server, err := devserver.Temporal(t.TempDir())
	if errors.Is(err, exec.ErrNotFound) {
		skipOutsideCI(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	backendtest.Run(t, func(t *testing.T, dir string) *runs.Service {
		storage := t.TempDir()
		service, err := temporal.Open(t.Context(), temporal.Config{
			Config: newServiceConfig(), Address: server.Address, Artifacts: storage, Root: dir,
			Command: func(name string, _ ...string) string { return "ruflo " + name },
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = service.Close() })
		newProject(t, nil).start("worker", "--temporal", server.Address, "--artifacts", storage)
		return service
	})
}
