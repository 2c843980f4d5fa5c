package secret

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestReadSecretPrecedence(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, ".env"), "BOTH=weak\nLOCAL=local\nKEPT_FILE=kept.txt\nLOST_FILE=lost.txt\n")
	writeFile(t, filepath.Join(dir, "kept.txt"), "in a file\r\n")
	t.Setenv("BOTH", "strong")
	environment := must(ReadEnvironment(dir))
	for name, expected := range map[string]string{"BOTH": "strong", "LOCAL": "local", "KEPT": "in a file"} {
		if got, err := environment.ReadSecret(name); got != expected || err != nil {
			t.Errorf("%s is %q, %v", name, got, err)
		}
	}
	for name, expected := range map[string]string{"LOST": "lost.txt", "NOWHERE": "NOWHERE_FILE"} {
		if _, err := environment.ReadSecret(name); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
