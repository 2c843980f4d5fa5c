package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine/alert"
	"github.com/ruflo-engine/ruflo/engine/local"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal"
	"github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/store"
)

// workspaceHandle opens the workspace or cluster that an invocation selects.
type workspaceHandle struct {
	invocation
	// service is set by openService, and so are dir and store for the local back end.
	service *runs.Service
	dir     string
	store   *store.Store
	// closers are closed when the command exits.
	closers []io.Closer
}

// findWorkspaceDir returns the .ruflo directory for flowFile, or for the working directory if flowFile is empty.
func (c *workspaceHandle) findWorkspaceDir(flowFile string) (string, error) {
	return store.Locate(c.String("dir"), flowFile, c.cwd)
}

// openService opens the run service for flowFile. It stays open until the command exits.
func (c *workspaceHandle) openService(flowFile string) (*runs.Service, error) {
	if c.service != nil {
		return c.service, nil
	}
	dir, err := c.findWorkspaceDir(flowFile)
	if err != nil {
		return nil, err
	}
	service, err := c.openBackend(dir)
	if err != nil {
		return nil, err
	}
	service.AppendListing = display.AppendListing
	c.service, c.closers = service, append(c.closers, service)
	return service, nil
}

func (c *workspaceHandle) openBackend(dir string) (*runs.Service, error) {
	if c.String("temporal") != "" {
		config := c.buildClusterConfig(filepath.Dir(dir))
		config.Load = newLoader(dir)
		return temporal.Open(c.ctx, config)
	}
	if c.String("artifacts") != os.Getenv("RUFLO_ARTIFACTS") {
		return nil, errors.New("--artifacts is for a cluster, so add --temporal HOST:PORT; --dir moves a local workspace")
	}
	c.dir = dir
	service, err := local.Open(local.Config{
		Dir: dir, Domain: c.String("domain"), Load: newLoader(dir), Actions: builtins.All(), BeforeRemove: alert.ObserveExpired, Notice: printNotice,
	})
	if err != nil {
		return nil, err
	}
	c.store = service.Store()
	return service.Service(), nil
}

// buildClusterConfig returns the configuration of a client or worker. Flow names are relative to root.
func (c *workspaceHandle) buildClusterConfig(root string) temporal.Config {
	actions := builtins.All()
	return temporal.Config{
		Address: c.String("temporal"), Domain: c.String("domain"), Artifacts: c.String("artifacts"),
		Load: starlark.Loader(actions), Actions: actions, BeforeRemove: alert.ObserveExpired, Root: root, Command: c.formatCommand,
	}
}

// formatCommand returns a shell command that selects this workspace from the working directory.
func (c *workspaceHandle) formatCommand(command string, operands ...string) string {
	var flags, words []string
	if index := slices.Index(operands, display.FlagSeparator); index >= 0 {
		for _, flag := range operands[index+1:] {
			flags = append(flags, quoteShellWord(flag))
		}
		operands = operands[:index]
	}
	if nearest, _ := store.Locate("", "", c.cwd); c.dir != "" && (c.dir != nearest || c.String("dir") != "") {
		flags = append(flags, "--dir", quoteShellWord(display.ShortenPath(c.cwd, c.dir)))
	}
	if domain := c.String("domain"); domain != "" {
		flags = append(flags, "--domain", quoteShellWord(domain))
	}
	for _, name := range []string{"temporal", "artifacts"} {
		// The worker's shell may not have this shell's environment variables.
		if value := c.String(name); value != "" && (value != os.Getenv("RUFLO_"+strings.ToUpper(name)) || command == "worker") {
			flags = append(flags, "--"+name, quoteShellWord(value))
		}
	}
	hasLeadingDash := false
	for _, operand := range operands {
		words, hasLeadingDash = append(words, quoteShellWord(operand)), hasLeadingDash || strings.HasPrefix(operand, "-")
	}
	if hasLeadingDash {
		words = append(append(flags, "--"), words...)
	} else {
		words = append(words, flags...)
	}
	return strings.Join(append([]string{"ruflo", command}, words...), " ")
}

// openServerStore returns the store for the records of schedules and links,
// which are in the workspace even if the runs are on a cluster.
func (c *workspaceHandle) openServerStore(workspace string) (*store.Store, error) {
	if c.store != nil {
		return c.store, nil
	}
	records, err := store.Open(workspace, c.String("domain"), printNotice)
	if err != nil {
		return nil, err
	}
	c.closers = append(c.closers, records)
	return records, nil
}
