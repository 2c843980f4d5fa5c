package cli

import (
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/store"
	"github.com/urfave/cli/v2"
)

//go:embed starter
var templateFiles embed.FS

func newInitCommand() *command {
	return &command{
		name: "init", operands: []string{"[DIR]"}, summary: "Write a first flow, its test and a workspace",
		details: "DIR is the current directory unless named. Nothing is overwritten.",
		flags:   []cli.Flag{jsonFlag()},
		run:     initDirectory,
	}
}

// initResult is the JSON that init prints.
type initResult struct {
	Created []string `json:"created"`
	Kept    []string `json:"kept"`
}

func initDirectory(c *commandContext) error {
	dir := cmp.Or(c.Args().First(), ".")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var result initResult
	for _, path := range []string{defaultFlowFile, "flow_test.star"} {
		// The template's test would fail against an existing flow.
		if path = filepath.Join(dir, path); len(result.Kept) == 0 {
			if err := result.addPath(c, path, writeTemplate); err != nil {
				return err
			}
		}
	}
	if err := result.addPath(c, cmp.Or(c.String("dir"), filepath.Join(dir, store.DirName)), createWorkspace); err != nil {
		return err
	}
	if c.Bool("json") {
		return c.printJSON(result)
	}
	next := "ruflo run"
	if filepath.Clean(dir) != "." {
		next = "cd " + quoteShellWord(dir) + " && " + next
	}
	c.stdout.Printf("\nTo run the flow:\n  %s", c.stdout.ApplyAttribute(display.Bold, next))
	return nil
}

// addPath creates path if it is missing, and records whether it was created or kept.
func (r *initResult) addPath(c *commandContext, path string, create func(path string) error) error {
	list, verb := &r.Kept, "kept   "
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return err
		}
		list, verb = &r.Created, "created"
	} else if err != nil {
		return err
	}
	if *list = append(*list, c.resolvePath(path)); !c.Bool("json") {
		c.stdout.Printf("%s %s", verb, display.EscapeLine(path))
	}
	return nil
}

func writeTemplate(path string) error {
	content, err := templateFiles.ReadFile("starter/" + filepath.Base(path))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func createWorkspace(path string) error {
	workspace, err := store.Open(path, "", nil)
	if err != nil {
		return err
	}
	return errors.Join(workspace.Create(), workspace.Close())
}
