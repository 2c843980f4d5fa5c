package shell

import (
	"os"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestPipefailErrorNamesTheCommand(t *testing.T) {
	actiontest.RequireProgram(t, "bash")
	run, recordDirectory := actiontest.New(t, Action), t.TempDir()
	t.Setenv("TMPDIR", recordDirectory)
	run.WriteFile("log", "fine\n", 0o644)
	for script, expected := range map[string]string{
		"grep ERROR log | wc -l":                     "exit code 1: `grep ERROR log` failed in a pipeline",
		"cat log | grep ERR | wc -l":                 "`grep ERR`",
		"true | cat\ncount=$(false |\n wc -l)\ntrue": "`false`",
		"f() {\n (exit 3) | cat\n}\nf":               "exit code 3: `(exit 3)`",
		"true | cat; ( false | wc -l ); true":        "`false`",
		"true | cat; false | cat":                    "command 1 of the pipeline at line 1",
		"yes | head -1":                              "`yes` failed",
	} {
		run.ExpectFailure(args{"command": script}, expected)
	}
	run.ExpectFailure(args{"command": actiontest.Splice("grep § log | wc -l", value.OriginReference, "a b")}, "`grep \"…\" log`")

	// These do not fail through pipefail, or handle errors themselves.
	for _, script := range []string{
		"true | false", "false | cat || true; false", "echo $(false | cat); false", "set +e; false | cat; exit 1",
		"trap 'echo failed' ERR; false | cat",
	} {
		if message := run.ExpectFailure(args{"command": script}, "exit code 1").Error; strings.Contains(message, "pipe") {
			t.Errorf("%s: %s", script, message)
		}
	}
	run.ExpectOutput(args{"command": "set +e; false | true; echo $? ${PIPESTATUS[*]} $LINENO"}, "1 1 0 1\n")
	run.ExpectOutput(args{"command": "exec 2>&1; grep ERROR log | cat", "ok_codes": 1}, "")
	if entries, err := os.ReadDir(recordDirectory); err != nil || len(entries) > 0 {
		t.Errorf("record files remain: %v, %v", entries, err)
	}
}
