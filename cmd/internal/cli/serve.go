package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/server"
)

const tokenVariable = "RUFLO_TOKEN"

func newServeCommand() *command {
	return &command{
		name: "serve", operands: []string{"[DIR]"}, summary: "Fire schedules and triggers, and serve the web UI and the API",
		details: `Serves the flows under DIR, or the current directory, and picks up edits and
repointed links. Requests need a token from "ruflo user add", or the admin's
in $RUFLO_TOKEN; without that, one is generated and printed in the UI's link.
Ctrl-C or TERM leaves runs for the next server to continue.`,
		flags: append([]cli.Flag{
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:8642", Usage: "listen on `HOST:PORT` (127.0.0.1:8642 by default)"},
			&cli.StringSliceFlag{Name: "allow-host", Usage: "also accept the host `NAME`, as behind a proxy; may be repeated"},
		}, oidcFlags()...),
		run: serveFlows,
	}
}

func serveFlows(c *commandContext) error {
	config, err := buildServerConfig(c)
	if err != nil {
		return err
	}
	if config.OIDC, err = c.parseOIDCConfig(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.String("listen"))
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is in use, perhaps by another ruflo serve; choose another port with --listen", c.String("listen"))
	} else if err != nil {
		return fmt.Errorf("--listen expects HOST:PORT, such as 127.0.0.1:8642: %w", err)
	}
	address := listener.Addr().(*net.TCPAddr)
	link := url.URL{Scheme: "http", Host: address.String(), Path: "/"}
	if address.IP.IsUnspecified() {
		link.Host = net.JoinHostPort("localhost", strconv.Itoa(address.Port))
	}
	// A configured token is not printed, because output is often logged.
	if config.Token = strings.TrimSpace(os.Getenv(tokenVariable)); config.Token == "" {
		config.Token, config.IsTokenGenerated = rand.Text(), true
		link.Path, link.Fragment = "/signin", "token="+config.Token
	}
	serveCtx, _, release := watchInterrupts(c.ctx)
	defer release()
	c.stdout.Printf("Serving the flows under %s at %s", display.EscapeLine(config.Dir), link.String())
	_ = c.stdout.Out.Flush() // finish reports a write error
	if !address.IP.IsLoopback() {
		printNotice("Other machines can reach this address, and its traffic is not encrypted: put a TLS proxy in front.")
	}
	if err := server.Serve(serveCtx, listener, config); err != nil {
		return exitError{exitFailed, err}
	}
	return nil
}

func buildServerConfig(c *commandContext) (config server.Config, err error) {
	name := cmp.Or(c.Args().First(), ".")
	if info, err := os.Stat(name); err != nil || !info.IsDir() {
		return config, fmt.Errorf("%s is not a directory; name the directory that holds the flows", name)
	}
	for _, host := range c.StringSlice("allow-host") {
		if strings.ContainsAny(host, "/*,") {
			return config, fmt.Errorf("--allow-host expects one host name, such as flows.example.com, but got %q", host)
		}
	}
	flowPath := c.resolvePath(filepath.Join(name, defaultFlowFile))
	runs, err := c.openService(flowPath)
	if err != nil {
		return config, err
	}
	workspace, err := c.findWorkspaceDir(flowPath)
	if err != nil {
		return config, err
	}
	records, err := c.openServerStore(workspace)
	if err != nil {
		return config, err
	}
	target := filepath.Dir(flowPath)
	dir := getServedPath(name, target)
	if info, err := os.Lstat(dir); err == nil && info.Mode().Type() == os.ModeSymlink && filepath.Dir(workspace) == target {
		printNotice(fmt.Sprintf("The workspace %s is inside the target of the link %s. If you repoint that link and delete old targets, "+
			"first move the workspace next to the link, and name it with --dir.", workspace, dir))
	}
	host, _, _ := net.SplitHostPort(c.String("listen"))
	return server.Config{
		Dir: dir, Root: filepath.Dir(workspace), Service: runs, Load: newLoader(workspace), Schedules: records.Flows, Links: records.Links,
		Hosts: append(c.StringSlice("allow-host"), host), Log: newServerLogger(),
	}, nil
}

// getServedPath returns the absolute path of name with its links unresolved, so
// that the server notices when one is repointed. target is its real path.
func getServedPath(name, target string) string {
	path, err := filepath.Abs(name)
	if resolved, _ := filepath.EvalSymlinks(path); err != nil || resolved != target {
		return target // name has ".." after a link
	}
	return path
}

func newServerLogger() zerolog.Logger {
	lines := zerolog.ConsoleWriter{
		Out: os.Stderr, NoColor: true, TimeFormat: time.DateTime, FieldsOrder: []string{"flow", "run"},
		FormatMessage: func(message any) string { return display.EscapeText(fmt.Sprint(message)) },
	}
	return zerolog.New(lines).With().Timestamp().Logger()
}
