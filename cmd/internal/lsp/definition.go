package lsp

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/starlark/library"
	"github.com/ruflo-engine/ruflo/starlark/std"
)

func findDefinition(q query) (any, error) {
	src, _, path := q.parseSource("")
	var target *source
	var nameRange textRange
	if load := findLoad(path); load != nil && slices.Contains(path, syntax.Node(load.Module)) {
		target = q.readModule(src, load)
	} else if _, sym := q.resolveName(src, path); sym != nil && sym.binding != nil {
		target, nameRange = sym.source, sym.source.getTokenRange(sym.binding.NamePos.Line, sym.binding.NamePos.Col)
	}
	if target == nil {
		return nil, nil
	}
	uri, err := target.getURI()
	return location{uri, nameRange}, err
}

// getURI returns a URI that the editor can open.
func (d *document) getURI() (string, error) {
	if d.uri != "" {
		return d.uri, nil
	}
	name, isStandard := strings.CutPrefix(d.path, "@"+library.Standard+"/")
	if !isStandard {
		return formatFileURI(d.path), nil
	}
	dir, err := extractStandardLibrary()
	return formatFileURI(filepath.Join(dir, name)), err
}

// extractStandardLibrary writes a read-only copy of @std to the library cache, in a directory named after its content.
func extractStandardLibrary() (dir string, err error) {
	names, err := fs.Glob(std.Files, "*.star")
	if err != nil {
		return "", err
	}
	contents := make([][]byte, len(names))
	for i, name := range names {
		if contents[i], err = fs.ReadFile(std.Files, name); err != nil {
			return "", err
		}
	}
	if dir, err = (library.Pin{Hash: library.Standard + "-" + engine.Digest(slices.Concat(contents...))}).Dir(); err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	for i, name := range names {
		if path := filepath.Join(dir, name); err == nil && !host.Exists(path) {
			err = host.WriteFile(path, contents[i], 0o444)
		}
	}
	return dir, err
}
