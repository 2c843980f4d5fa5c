package cli

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// stdinOperand is the operand that selects standard input.
const stdinOperand = "-"

// readOperand returns the content of the file at path, or of standard input.
func readOperand(path string) ([]byte, error) {
	if path == stdinOperand {
		return io.ReadAll(os.Stdin)
	}
	return os.ReadFile(path)
}

// listFilesWithSuffix returns the files below dir whose names end in suffix. It skips hidden entries and node_modules.
func listFilesWithSuffix(dir, suffix string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("cannot search %s: %w", dir, err)
		case name != "." && entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && strings.HasSuffix(name, suffix) && !strings.HasPrefix(entry.Name(), "."):
			files = append(files, filepath.Join(dir, name))
		}
		return nil
	})
	return files, err
}
