package transfer

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// scriptSet is a worker's copy of a run's scripts. Each is at dir + its client path.
type scriptSet struct {
	dir string
	// workdir is the flow's working directory on the client.
	workdir string
	// paths are the files and directories that an argument can refer to, in reverse order, so that a file precedes its directory.
	paths []string
	// versions maps each of paths to the result of formatVersion after the copy.
	versions map[string]string
}

func writeScripts(dir string, pinned []cluster.Script, declaredPaths []string) (*scriptSet, error) {
	s := &scriptSet{dir: dir, versions: map[string]string{}}
	for _, script := range pinned {
		if err := WriteScript(dir, script, 0o400); err != nil {
			return nil, err
		}
	}
	for _, path := range declaredPaths {
		if version := s.formatVersion(path); version != "" {
			s.versions[path] = version
		}
	}
	s.paths = slices.Sorted(maps.Keys(s.versions))
	slices.Reverse(s.paths)
	return s, nil
}

func WriteScript(dir string, script cluster.Script, mode fs.FileMode) error {
	path := filepath.Join(dir, script.Path)
	if script.Executable {
		mode |= 0o100
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, script.Content, mode)
}

func (s *scriptSet) formatVersion(path string) string {
	var version strings.Builder
	_ = filepath.Walk(s.dir+path, func(file string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() == "__pycache__" {
			return filepath.SkipDir
		} else if err == nil && !info.IsDir() {
			fmt.Fprintln(&version, file, info.Size(), info.ModTime().UnixNano())
		}
		return nil // an unreadable file is omitted
	})
	return version.String()
}

// wrapAction redirects the arguments of definition to the copies. An attempt that
// modifies a copy fails, because the change would be lost.
func (s *scriptSet) wrapAction(definition *action.Definition) func(context.Context, *action.Attempt) (value.Dict, error) {
	if len(s.paths) == 0 {
		return definition.Run
	}
	return func(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
		r := pathRewriter{scriptSet: s, used: map[string]bool{}}
		var relative []string
		if definition.Scripts != nil {
			relative = definition.Scripts(attempt.Args)
		}
		for i, arg := range attempt.Args {
			if name, isString := arg.Value.(value.String); isString && slices.Contains(relative, string(name)) {
				if path := filepath.Join(s.workdir, string(name)); !filepath.IsAbs(string(name)) && host.IsWithin(path, s.paths...) {
					arg.Value = value.String(path)
				}
			}
			attempt.Args[i].Value = r.rewriteValue(arg.Value)
		}
		fields, err := definition.Run(ctx, attempt)
		for path := range r.used {
			if s.formatVersion(path) != s.versions[path] {
				return fields, action.Permanent(fmt.Errorf("the step changed %s, which is a temporary copy on a worker because it was passed to here(); "+
					"write to $RUFLO_OUT or to a plain path", path))
			}
		}
		return fields, err
	}
}

// pathRewriter replaces the paths of scripts in arguments.
type pathRewriter struct {
	*scriptSet
	used map[string]bool
}

func (r pathRewriter) rewriteValue(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String:
		return value.String(r.rewriteText(string(v)))
	case value.List:
		return value.MapList(v, r.rewriteValue)
	case value.Dict:
		return v.MapValues(r.rewriteValue)
	case value.Template:
		v = slices.Clone(v)
		for i := range v {
			v[i].Text = r.rewriteText(v[i].Text)
		}
		return v
	}
	return v
}

func (r pathRewriter) rewriteText(text string) string {
	var out strings.Builder
	copied := 0
	for offset := range len(text) {
		if text[offset] != '/' || offset > 0 && IsFileNameChar(rune(text[offset-1])) {
			continue
		}
		for _, path := range r.paths {
			if rest, found := strings.CutPrefix(text[offset:], path); found && (rest == "" || !IsFileNameChar(rune(rest[0]))) {
				out.WriteString(text[copied:offset] + r.dir)
				copied, r.used[path] = offset, true
				break
			}
		}
	}
	return out.String() + text[copied:]
}
