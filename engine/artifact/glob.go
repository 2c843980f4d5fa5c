package artifact

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"mvdan.cc/sh/v3/expand"
	shellpattern "mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// Glob returns the sorted paths that bash with globstar matches for a pattern,
// which is a String or a resolved Template. A relative pattern starts at dir.
func Glob(dir string, argument value.Value) (value.Value, error) {
	text, err := value.Text(argument)
	switch rest, hasTilde := strings.CutPrefix(text, "~/"); {
	case err != nil:
		return nil, err
	case text == "":
		return nil, errors.New("the pattern is empty")
	case hasTilde:
		return nil, fmt.Errorf(`only a shell expands the ~; write env("HOME") + %q`, "/"+rest)
	}
	g := globber{dir: dir, compiled: map[string]*regexp.Regexp{}}
	template, _ := argument.(value.Template)
	literal := text[:g.measureLiteralPrefix(text, template)]
	word := &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: text[len(literal):]}}}
	syntax.SplitBraces(word)
	for alternative, err := range expand.BracesSeq(nil, word) {
		if err == nil {
			err = g.match("", strings.Split(shellpattern.QuoteMeta(literal, 0)+alternative.Lit(), "/"), false)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(g.matches)
	return value.Strings(slices.Compact(g.matches)), nil
}

type globber struct {
	dir      string
	compiled map[string]*regexp.Regexp
	matches  []string
}

// resolve does not clean name, because ".." after a symbolic link is the parent of the link's target.
func (g *globber) resolve(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return g.dir + "/" + name
}

// measureLiteralPrefix returns the length of the longest prefix of text that
// ends in data and is an existing path. Such data is a path, not a pattern.
func (g *globber) measureLiteralPrefix(text string, template value.Template) (length int) {
	start := 0
	for _, part := range template {
		for i := 1; part.Origin != value.OriginLiteral && i <= len(part.Text); i++ {
			if i < len(part.Text) && part.Text[i] != '/' {
				continue
			}
			if _, err := os.Lstat(g.resolve(text[:start+i])); err == nil {
				length = start + i
			}
		}
		start += len(part.Text)
	}
	return length
}

// match adds the paths that consist of prefix, which is empty or ends in a
// slash, and matches of segments. afterWildcard is true if a wildcard matched part of prefix.
func (g *globber) match(prefix string, segments []string, afterWildcard bool) error {
	segment, rest := segments[0], segments[1:]
	if !shellpattern.HasMeta(segment, 0) {
		return g.matchName(prefix+escapedCharacter().ReplaceAllString(segment, "$1"), rest, afterWildcard)
	}
	if segment == "**" {
		for len(rest) > 0 && rest[0] == "**" {
			rest = rest[1:]
		}
		return g.matchRecursively(prefix, rest, afterWildcard, prefix != "" || len(rest) == 1 && rest[0] == "")
	}
	expression, err := g.compile(segment)
	if err != nil {
		return err
	}
	entries, err := g.readDirectory(prefix, afterWildcard)
	matchesHidden := strings.HasPrefix(strings.TrimPrefix(segment, `\`), ".")
	for i := 0; i < len(entries) && err == nil; i++ {
		if name := entries[i].Name(); (matchesHidden || name[0] != '.') && expression.MatchString(name) {
			err = g.matchName(prefix+name, rest, true)
		}
	}
	return err
}

func (g *globber) matchName(name string, rest []string, afterWildcard bool) error {
	if len(rest) > 0 {
		return g.match(name+"/", rest, afterWildcard)
	}
	if name == "" {
		return nil
	}
	info, err := os.Lstat(g.resolve(name))
	if err != nil {
		return ignoreMismatch(err, afterWildcard)
	}
	cleaned := path.Clean(name)
	if strings.Contains(name, "..") {
		if other, err := os.Lstat(g.resolve(cleaned)); err != nil || !os.SameFile(info, other) {
			cleaned = name
		}
	}
	g.matches = append(g.matches, cleaned)
	return nil
}

// matchRecursively matches "**" and then rest. It never descends below a
// symbolic link. bash matches rest in a linked directory unless "**" starts the pattern.
func (g *globber) matchRecursively(prefix string, rest []string, afterWildcard, matchInLinks bool) (err error) {
	if len(rest) > 0 {
		err = g.match(prefix, rest, afterWildcard)
	} else {
		err = g.matchName(prefix, nil, afterWildcard)
	}
	if err != nil {
		return err
	}
	entries, err := g.readDirectory(prefix, afterWildcard)
	for i := 0; i < len(entries) && err == nil; i++ {
		switch name := prefix + entries[i].Name(); {
		case entries[i].Name()[0] == '.':
		case entries[i].IsDir():
			err = g.matchRecursively(name+"/", rest, true, matchInLinks)
		case len(rest) == 0, matchInLinks && entries[i].Type() == fs.ModeSymlink:
			err = g.matchName(name, rest, true)
		}
	}
	return err
}

func (g *globber) readDirectory(prefix string, afterWildcard bool) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(g.resolve(prefix))
	return entries, ignoreMismatch(err, afterWildcard)
}

// ignoreMismatch returns nil for an error that means that a path does not
// match. An unreadable directory is an error only if the pattern names it.
func ignoreMismatch(err error, afterWildcard bool) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) ||
		afterWildcard && errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func (g *globber) compile(segment string) (*regexp.Regexp, error) {
	if compiled := g.compiled[segment]; compiled != nil {
		return compiled, nil
	}
	// The regexp package matches each invalid byte of a name as U+FFFD.
	expression, err := shellpattern.Regexp(string([]rune(segment)), shellpattern.EntireString)
	if err == nil {
		g.compiled[segment], err = regexp.Compile(expression)
	}
	return g.compiled[segment], err
}

var escapedCharacter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\\(.)`) })
