package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const defaultFlowFile = "flow.star"

// resolvePath returns the canonical form of path: symbolic links are resolved in its directory, but not in its
// last element.
func (c *invocation) resolvePath(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.cwd, path)
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}

// findFlowFile returns the absolute path of an existing flow. A directory or an empty name selects flow.star.
func (c *invocation) findFlowFile(name string) (string, error) {
	if info, err := os.Stat(name); name == "" || err == nil && info.IsDir() {
		name = filepath.Join(name, defaultFlowFile)
	}
	if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return c.resolvePath(name), nil
	}
	candidates := slices.DeleteFunc(listPathCandidates(filepath.Dir(name)+"/", ".star"), func(path string) bool {
		return strings.HasSuffix(path, "/") || host.IsTestFile(path)
	})
	for i := range candidates {
		candidates[i] = filepath.Clean(candidates[i])
	}
	hint := formatSuggestion(name, candidates)
	if hint == "" && len(candidates) > 0 {
		hint = "; name one, such as " + strings.Join(candidates[:min(len(candidates), 3)], " or ")
	} else if name == defaultFlowFile && hint == "" {
		hint = `; "ruflo init" writes one to start from`
	}
	return "", fmt.Errorf("there is no flow file %s%s", name, hint)
}

// describeFlow evaluates a flow without side effects. On error, it may also return the flow with the parameters
// declared so far.
func (c *workspaceHandle) describeFlow(name string, print func(line string)) (*engine.Flow, error) {
	file, err := c.findFlowFile(name)
	if err != nil {
		return nil, err
	}
	params, err := c.parseParams()
	if err != nil {
		return nil, err
	}
	dir, err := c.findWorkspaceDir(file)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	return newLoader(dir)(c.ctx, engine.LoadRequest{
		File: file, Root: filepath.Dir(dir), RunID: "preview", Time: now, Started: now,
		Params: params, Describe: true, Print: print,
	})
}

func paramFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "param", Aliases: []string{"p"}, KeepSpace: true, Usage: "set a parameter as `NAME=VALUE`; may be repeated"},
		&cli.StringFlag{Name: "params", Usage: "read parameters from the object in `FILE.json`; -p overrides it"},
	}
}

func (c *invocation) parseParams() (params engine.Params, err error) {
	for _, pair := range c.line.getValues("param") {
		name, val, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return params, fmt.Errorf("-p expects NAME=VALUE, but got %q", pair)
		}
		if _, repeated := params.Text.Lookup(name); repeated {
			return params, fmt.Errorf("the parameter %s is given twice; a list is written -p %s=a,b", name, name)
		}
		params.Text = append(params.Text, value.Entry{Key: name, Value: value.String(val)})
	}
	if path := c.String("params"); path != "" {
		if params.Typed, err = readParams(path); err != nil {
			return params, fmt.Errorf("--params %s: %w", display.ShortenPath(c.cwd, path), err)
		}
	}
	return params, nil
}

func readParams(path string) (value.Dict, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is no such file; a single parameter is given as -p NAME=VALUE")
	} else if err != nil {
		return nil, err
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, err
	}
	val, err := value.ParseJSON(data)
	if err != nil {
		return nil, err
	}
	params, isObject := val.(value.Dict)
	if !isObject {
		return nil, fmt.Errorf(`it contains a %s, but must contain an object such as {"name": "value"}`, val.Type())
	}
	return params, nil
}
