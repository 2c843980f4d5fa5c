package main

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// TestStarlarkTests runs every _test.star file of @std, of the examples, and of simulate() itself.
func TestStarlarkTests(t *testing.T) {
	skipIfShort(t)
	for _, dir := range []string{"../../starlark/std", "../../examples", "testdata"} {
		files := 0
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, "_test.star") {
				return err
			}
			files++
			file, err := filepath.Abs(path)
			t.Run(strings.TrimPrefix(path, "../../"), func(t *testing.T) {
				t.Parallel()
				newProject(t, nil).runRuflo(0, "test", file)
			})
			return err
		})
		if err != nil || files == 0 {
			t.Errorf("found no tests in %s: %v", dir, err)
		}
	}
}
