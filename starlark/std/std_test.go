package std

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryModuleIsEmbeddedAndTested(t *testing.T) {
	names, err := filepath.Glob("*.star")
	if err != nil || len(names) == 0 {
		t.Fatal("found no modules", err)
	}
	for _, name := range names {
		if strings.HasSuffix(name, "_test.star") {
			continue
		}
		if _, err := fs.Stat(Files, name); err != nil {
			t.Errorf("add %s to the go:embed line", name)
		}
		if _, err := os.Stat(strings.TrimSuffix(name, ".star") + "_test.star"); err != nil {
			t.Error(err)
		}
	}
}
