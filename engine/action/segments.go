package action

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// MapPaths returns v, which is a path or a list of paths, with convert applied to each path.
func MapPaths(v value.Value, convert func(path value.Value) value.Value) value.Value {
	mapItem := func(item value.Value) value.Value { return MapPaths(item, convert) }
	switch v := v.(type) {
	case value.List:
		return value.MapList(v, mapItem)
	case value.Op:
		if v.Name == "+" && slices.ContainsFunc(v.Operands, isListExpression) {
			return value.Op{Name: v.Name, Operands: value.MapList(v.Operands, mapItem)}
		}
	}
	return convert(v)
}

// isListExpression reports whether v is a list, or a concatenation with one.
func isListExpression(v value.Value) bool {
	op, _ := v.(value.Op)
	_, isList := v.(value.List)
	return isList || op.Name == "+" && slices.ContainsFunc(op.Operands, isListExpression)
}

func joinParts(path value.Template) string {
	texts := make([]string, len(path))
	for i, part := range path {
		texts[i] = part.Text
	}
	return strings.Join(texts, "")
}

// CheckSegments returns an error if an empty non-literal part is a whole segment of path, whose parts must have Text.
func CheckSegments(path value.Template) error {
	joined, offset := joinParts(path), 0
	for _, part := range path {
		if part.Text == "" && part.Origin != value.OriginLiteral && isSegmentBoundary(joined[:offset], joined[offset:]) {
			subject := fmt.Sprintf("a value in %q", joined)
			if value.HasReference(part.Reference) {
				subject = DescribeReference(part.Reference)
			}
			return fmt.Errorf("%s is empty and is a whole path segment, so the path would name another file or directory", subject)
		}
		offset += len(part.Text)
	}
	return nil
}

// CheckContainment returns an error if a non-literal part of path, whose parts must have Text, follows literal text and
// leads out of the directory that precedes it.
func CheckContainment(path value.Template) error {
	joined, offset, followsLiteral := joinParts(path), 0, false
	for _, part := range path {
		if part.Origin == value.OriginLiteral {
			followsLiteral = followsLiteral || part.Text != ""
		} else if followsLiteral && part.Text != "" {
			directory, segment := filepath.Split(joined[:offset])
			suffix, _, _ := strings.Cut(joined[offset+len(part.Text):], "/")
			if !filepath.IsLocal("./" + segment + part.Text + suffix) {
				return fmt.Errorf("%q comes from outside the flow and leads out of the directory %q; "+
					"if that is intended, pass the whole path as one value, or mark a plain string with raw()", part.Text, filepath.Clean(directory))
			}
		}
		offset += len(part.Text)
	}
	return nil
}

// isSegmentBoundary reports whether a value between before and after is a whole
// path segment. In a word such as --dir=PATH or host:PATH, the path starts after the = or :.
func isSegmentBoundary(before, after string) bool {
	if strings.HasPrefix(after, "/") {
		return before == "" || strings.ContainsAny(before[len(before)-1:], "/=:")
	}
	return after == "" && strings.HasSuffix(before, "/")
}

// HasLiteralWildcard reports whether a literal part of the unresolved argument contains a wildcard.
func (a *Attempt) HasLiteralWildcard(argument string) (found bool) {
	MapPaths(a.Declared.Args.Get(argument), func(path value.Value) value.Value {
		parts, _ := path.(value.Template)
		if text, isString := path.(value.String); isString {
			parts = value.Template{{Text: string(text)}}
		}
		found = found || slices.ContainsFunc(parts, func(part value.Part) bool {
			return part.Origin == value.OriginLiteral && strings.ContainsAny(part.Text, "*?[")
		})
		return path
	})
	return found
}

// DescribeReference returns the name of v for error messages and cache key labels.
func DescribeReference(v value.Value) string {
	switch v := v.(type) {
	case value.Ref:
		if v.Field == "" {
			return fmt.Sprintf("step %q", v.Step)
		}
		return fmt.Sprintf(".%s of step %q", v.Field, v.Step)
	case value.Secret:
		return "the secret " + v.Name
	}
	if ref, found := value.FindFirst[value.Ref](v); found {
		return "the value taken from " + DescribeReference(ref)
	}
	return "the value"
}
