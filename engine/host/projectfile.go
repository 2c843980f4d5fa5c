package host

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ProjectFileName is the name of the file that calls project().
const ProjectFileName = "project.star"

// IsTestFile reports whether path names a file of flow tests.
func IsTestFile(path string) bool { return strings.HasSuffix(path, "_test.star") }

// FindProjectFile returns the path of the nearest project file at or above dir, or "".
func FindProjectFile(dir string) string {
	for ancestor := range Ancestors(dir) {
		if path := filepath.Join(ancestor, ProjectFileName); IsProjectFile(path) {
			return path
		}
	}
	return ""
}

// IsProjectFile reports whether path is named project.star and calls project(). It is
// true for one that cannot be read, so that the error is reported and no limit is ignored.
func IsProjectFile(path string) bool {
	if filepath.Base(path) != ProjectFileName {
		return false
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || !IsTrustedFile(filepath.Dir(path), info) {
		return false
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return true
	}
	if known := lastProjectSource.Load(); known != nil && bytes.Equal(*known, content) {
		return true
	}
	if !CallsProject(content) {
		return false
	}
	lastProjectSource.Store(&content)
	return true
}

// lastProjectSource is the content that IsProjectFile last accepted, so that a project file is parsed once and an
// edit is still noticed.
var lastProjectSource atomic.Pointer[[]byte]

// CallsProject reports whether source refers to the builtin project(), as opposed to a name that it defines.
func CallsProject(source []byte) (isCalled bool) {
	source, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), source) // invalid input is replaced, not rejected
	file, err := (&syntax.FileOptions{GlobalReassign: true}).Parse(ProjectFileName, source, 0)
	if err != nil {
		// A syntax error must not hide a project file.
		return regexp.MustCompile(`(?m)^[^#\n]*\bproject\s*\(`).Match(source) && !regexp.MustCompile(`(?m)^def\s+project\b`).Match(source)
	}
	isPredeclared := func(name string) bool {
		isCalled = isCalled || name == "project"
		return true
	}
	_ = resolve.File(file, isPredeclared, isPredeclared) // the evaluation reports errors
	return isCalled
}
