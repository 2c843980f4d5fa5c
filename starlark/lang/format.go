package lang

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bazel-contrib/buildtools/v10/build"
	"go.starlark.net/syntax"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFormatPasses limits the passes of Format. The printer's layout depends on the input's, so a
// moved comment can require another pass.
const maxFormatPasses = 8

// DecodeSource returns content decoded by its byte order mark, with LF line endings.
func DecodeSource(content []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return string(bytes.ReplaceAll(decoded, []byte("\r\n"), []byte("\n"))), err
}

// Format returns text in the standard layout, with the same syntax tree and comments. name is
// the file name in the error, which is an [*Error].
func Format(name, text string) (string, error) {
	// The scanner reads a lone CR as LF.
	file := &File{Name: name, Text: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)}
	formatted, err := file.format()
	if err != nil {
		return "", Diagnoser{GetSource: func(string) string { return file.Text }}.Diagnose(err, nil)
	}
	return formatted, nil
}

func (f *File) format() (string, error) {
	if err := f.checkEncoding(); err != nil {
		return "", err
	}
	source, err := simplifySource(f)
	if err != nil {
		return "", err
	}
	formatted, err := formatUntilStable(source)
	if err != nil {
		return "", Position{File: f.Name}.Wrap(NewError("cannot format this file: "+err.Error(), "this is a bug in the formatter; the file is unchanged"))
	}
	return formatted, nil
}

func formatUntilStable(original *simplifiedSource) (string, error) {
	source := original
	for range maxFormatPasses {
		tree, err := build.ParseDefault(source.file.Name, []byte(source.text))
		if err != nil {
			return "", err
		}
		moveSubscriptComments(tree)
		// Rewrites would sort arguments and loads.
		text := source.restoreTokens(string(build.FormatWithoutRewriting(tree)))
		if text == source.file.Text {
			return text, nil
		}
		if source, err = simplifySource(&File{Name: source.file.Name, Text: text}); err != nil {
			return "", fmt.Errorf("the result would be invalid (%v)", err)
		}
		if !bytes.Equal(serializeFile(source.tree), serializeFile(original.tree)) {
			return "", errors.New("the syntax tree would change")
		}
		if !slices.Equal(listComments(source.text), listComments(original.text)) {
			return "", errors.New("a comment would be lost")
		}
	}
	return "", errors.New("the layout does not converge")
}

// moveSubscriptComments makes each comment line before the closing bracket of an index or a slice an end-of-line
// comment. buildtools attaches it to the next expression, before which a line break may be invalid.
func moveSubscriptComments(tree *build.File) {
	var subscript build.Expr
	build.Walk(tree, func(node build.Expr, _ []build.Expr) {
		start, end := node.Span()
		if subscript != nil {
			_, closing := subscript.Span()
			comments := node.Comment()
			for start.Byte >= closing.Byte && len(comments.Before) > 0 && comments.Before[0].Start.Byte < closing.Byte {
				subscript.Comment().Suffix = append(subscript.Comment().Suffix, comments.Before[0])
				comments.Before = comments.Before[1:]
			}
		}
		switch node.(type) {
		case *build.IndexExpr, *build.SliceExpr:
			if start.Line < end.Line && !containsNode(subscript, end) {
				subscript = node
			}
		}
	})
}

// containsNode reports whether the node that ends at end is inside outer, which precedes it in preorder or is nil.
func containsNode(outer build.Expr, end build.Position) bool {
	if outer == nil {
		return false
	}
	_, outerEnd := outer.Span()
	return end.Byte <= outerEnd.Byte
}

// serializeFile is serializeSyntax with the docstrings.
func serializeFile(tree *syntax.File) []byte {
	out := serializeSyntax(tree)
	syntax.Walk(tree, func(node syntax.Node) bool {
		if literal, isLiteral := node.(*syntax.Literal); isLiteral {
			out = fmt.Appendf(out, "%q", getNodeAttributes(literal))
		}
		return true
	})
	return out
}

// listComments returns the sorted comments of the text of a simplifiedSource. The printer may join
// two comments on one line, so each # starts one.
func listComments(text string) []string {
	comments := regexp.MustCompile(`#[^#\n]*`).FindAllString(text, -1)
	for i, comment := range comments {
		comments[i] = strings.TrimSpace(comment)
	}
	slices.Sort(comments)
	return comments
}
