// Package lang parses and compiles ruflo's Starlark dialect and formats its errors. It evaluates nothing.
//
//   - file.go defines the dialect, compiles a [File] and extracts its docstrings.
//   - rewrite.go replaces operators and conditions with calls to hidden builtins.
//   - function.go fingerprints each [Function] and lists the variables that it reads.
//   - format.go implements [Format] on buildtools, and simplify.go hides the syntax that buildtools lacks.
//   - diagnostic.go converts any failure to an [Error] with a position and a source excerpt.
//   - hints.go suggests fixes for the interpreter's own errors.
package lang

import (
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// BuiltinFile is the interpreter's file name for code that has no source file.
const BuiltinFile = "<builtin>"

// Dialect returns the language options of every ruflo source file.
func Dialect() *syntax.FileOptions {
	return &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
}

// File is one .star file.
type File struct {
	// Name is the file name in positions and messages.
	Name, Text string
	// Compile sets Program and Functions, whose keys are the positions of def and lambda keywords.
	Program   *starlark.Program
	Functions map[Position]*Function
}

// Parse returns the syntax tree of f.Text, without the rewrite.
func (f *File) Parse() (*syntax.File, error) { return Dialect().Parse(f.Name, f.Text, 0) }

// Compile parses, rewrites and resolves f.Text. predeclared must include the hidden builtins.
func (f *File) Compile(predeclared starlark.StringDict) error {
	if err := f.checkEncoding(); err != nil {
		return err
	}
	tree, err := f.Parse()
	if err != nil {
		return err
	}
	if err := f.collectFunctions(tree); err != nil {
		return err
	}
	tree.Stmts = rewriteStatements(tree.Stmts)
	if f.Program, err = starlark.FileProgram(tree, predeclared.Has); err != nil {
		return err
	}
	for _, function := range f.Functions {
		function.findVariables()
	}
	return nil
}

func (f *File) checkEncoding() error {
	for offset, r := range f.Text {
		if r == utf8.RuneError && !strings.HasPrefix(f.Text[offset:], string(r)) {
			before := f.Text[:offset]
			position := Position{f.Name, int32(strings.Count(before, "\n") + 1), int32(offset - strings.LastIndexByte(before, '\n'))}
			return position.Wrap(NewError("this is not UTF-8 text", "save the file as UTF-8"))
		}
	}
	return nil
}

// FormatSignature returns the name and parameters of def as they are written in f.
func (f *File) FormatSignature(def *syntax.DefStmt) string {
	lines := strings.Split(f.Text, "\n")[def.Lparen.Line-1 : def.Rparen.Line]
	lastPosition := len(lines) - 1
	lines[lastPosition] = string([]rune(lines[lastPosition])[:def.Rparen.Col])
	lines[0] = string([]rune(lines[0])[def.Lparen.Col-1:])
	return def.Name.Name + strings.Join(lines, "\n")
}

// GetDocstring returns the string literal at the start of body, without its source indentation.
func GetDocstring(body []syntax.Stmt) string {
	if len(body) == 0 {
		return ""
	}
	statement, isExpression := body[0].(*syntax.ExprStmt)
	if !isExpression {
		return ""
	}
	literal, isLiteral := statement.X.(*syntax.Literal)
	if !isLiteral || literal.Token != syntax.STRING {
		return ""
	}
	indent := strings.Repeat(" ", int(literal.TokenPos.Col)-1)
	return strings.TrimSpace(strings.ReplaceAll(literal.Value.(string), "\n"+indent, "\n"))
}
