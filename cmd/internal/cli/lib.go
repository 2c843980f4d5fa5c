package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/starlark/library"
	"github.com/urfave/cli/v2"
)

func newLibCommand() *command {
	flags := []cli.Flag{jsonFlag()}
	return &command{
		name: "lib", summary: "Pin git libraries in ruflo.lock",
		details: `The lock is the nearest ruflo.lock at or above the current directory; commit it.
Copies are kept in the user's cache directory, or in $RUFLO_CACHE.`,
		subcommands: []*command{
			{
				name: "add", operands: []string{"NAME", "URL[@REF]"}, summary: `Pin a repository, for load("@NAME/file.star", ...)`,
				details: `URL is anything that git can fetch, also a local path. REF is a tag, a branch or
a commit; without it the default branch is taken. A NAME in use is pinned anew.`,
				flags: flags, run: addLibrary,
			},
			{
				name: "update", operands: []string{"[NAME[@REF]...]"}, summary: "Pin libraries to what their tags or branches resolve to now",
				details: "Without a NAME, all are updated. NAME@REF moves one to another tag, branch or commit.",
				flags:   flags, run: updateLibraries,
			},
			{name: "remove", operands: []string{"NAME"}, summary: "Remove a library from the lock file", flags: flags, run: removeLibrary},
			{name: "list", summary: "List the pinned libraries and check their cached copies", flags: flags, run: listLibraries},
		},
	}
}

// pinnedLibrary is the JSON for one library.
type pinnedLibrary struct {
	Name string `json:"name"`
	library.Pin
	// Copy is "cached", "not fetched", or the verification error.
	Copy string `json:"copy"`
}

func findLockPath(c *commandContext) string {
	return cmp.Or(host.FindLockFile(c.cwd), filepath.Join(c.cwd, library.LockName))
}

// editLock applies change to the lock file, saves it and prints the difference.
func editLock(c *commandContext, change func(*library.Lock) error) error {
	var stop func()
	c.ctx, stop = signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM) // so that an interrupted fetch cleans up
	defer stop()
	var before, after map[string]library.Pin
	err := library.EditLock(findLockPath(c), func(lock *library.Lock) error {
		before, after = maps.Clone(lock.Libraries), lock.Libraries
		return change(lock)
	})
	switch {
	case err != nil && c.ctx.Err() != nil:
		return exitError{status: exitCancelled}
	case err != nil:
		return err
	case c.Bool("json"):
		return listLibraries(c)
	}
	reportPins(c, before, after)
	return nil
}

func reportPins(c *commandContext, before, after map[string]library.Pin) {
	lock := display.EscapeLine(display.ShortenPath(c.cwd, findLockPath(c)))
	if maps.Equal(before, after) {
		c.stdout.Printf("%s is up to date.", lock)
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if old, known := before[name]; !known {
			c.stdout.Printf("Pinned @%s to %s in %s. To see what it offers: ruflo doc @%[1]s", name, formatVersion(after[name]), lock)
		} else if old != after[name] {
			c.stdout.Printf("Moved @%s from %s to %s in %s.", name, formatVersion(old), formatVersion(after[name]), lock)
		}
	}
	for name := range before {
		if _, kept := after[name]; !kept {
			c.stdout.Printf("Removed @%s from %s.", name, lock)
		}
	}
}

func formatVersion(pin library.Pin) string {
	return fmt.Sprintf("%s (%.12s)", display.EscapeLine(cmp.Or(pin.Ref, "HEAD")), pin.Commit)
}

func addLibrary(c *commandContext) error {
	name := strings.TrimPrefix(c.Args().First(), "@")
	if err := library.CheckName(name); err != nil {
		return err
	}
	return editLock(c, func(lock *library.Lock) error {
		pin, err := lock.ParseAddress(c.Args().Get(1), c.cwd)
		if err == nil {
			lock.Libraries[name], err = lock.Resolve(c.ctx, pin)
		}
		return err
	})
}

func updateLibraries(c *commandContext) error {
	return editLock(c, func(lock *library.Lock) error {
		names := c.Args().Slice()
		if len(names) == 0 {
			names = slices.Sorted(maps.Keys(lock.Libraries))
		}
		if len(names) == 0 {
			return errors.New(noLibraries)
		}
		for _, word := range names {
			name, ref, _ := strings.Cut(strings.TrimPrefix(word, "@"), "@")
			pin, err := findPin(lock, name)
			if err != nil {
				return err
			}
			pin.Ref = cmp.Or(ref, pin.Ref)
			if lock.Libraries[name], err = lock.Resolve(c.ctx, pin); err != nil {
				return fmt.Errorf("@%s: %w", name, err)
			}
		}
		return nil
	})
}

func removeLibrary(c *commandContext) error {
	return editLock(c, func(lock *library.Lock) error {
		name := strings.TrimPrefix(c.Args().First(), "@")
		_, err := findPin(lock, name)
		delete(lock.Libraries, name)
		return err
	})
}

const noLibraries = "no library is pinned here; add one with: ruflo lib add NAME URL[@REF]"

func findPin(lock *library.Lock, name string) (library.Pin, error) {
	pin, known := lock.Libraries[name]
	if !known {
		return pin, fmt.Errorf("there is no library %q in %s%s", name, lock.Path, formatSuggestion(name, slices.Sorted(maps.Keys(lock.Libraries))))
	}
	return pin, nil
}

func listLibraries(c *commandContext) error {
	lock, err := library.ReadLock(findLockPath(c))
	if err != nil {
		return err
	}
	var rows [][]display.Cell
	listed := []pinnedLibrary{}
	for _, name := range slices.Sorted(maps.Keys(lock.Libraries)) {
		pin, state := lock.Libraries[name], "cached"
		if err := pin.Check(); errors.Is(err, fs.ErrNotExist) {
			state = "not fetched"
		} else if err != nil {
			state = err.Error()
		}
		listed = append(listed, pinnedLibrary{name, pin, state})
		rows = append(rows, []display.Cell{{Text: "@" + name, Attribute: display.Bold}, {Text: formatVersion(pin)}, {Text: pin.URL}, {Text: state}})
	}
	switch {
	case c.Bool("json"):
		return c.printJSON(listed)
	case len(rows) == 0:
		printNotice(noLibraries)
	default:
		c.stdout.PrintTable([]string{"LIBRARY", "VERSION", "FROM", "COPY"}, rows)
	}
	return nil
}
