package trigger

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/starlark"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/engine/local"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	requireNoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	return path
}

func expectContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("expected %s in %s", part, text)
		}
	}
}

type workspace struct {
	Dir       string
	Service   *runs.Service
	Schedules schedule.Store
}

func openWorkspace(t *testing.T, dir string) workspace {
	t.Helper()
	actions := builtins.All()
	opened, err := local.Open(local.Config{Dir: filepath.Join(dir, ".ruflo"), Config: runs.Config{Load: starlark.Loader(actions), Actions: actions}})
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, opened.Close()) })
	return workspace{dir, opened.Service(), opened.Store().Flows}
}
