package http

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/value"
)

var (
	errEmptySegment = errors.New("a value is empty and is a whole segment of the URL's path, which would name another resource; " +
		"if that is intended, wrap it in raw()")
	errDotSegment = errors.New(`a value makes "." or ".." a segment of the URL's path, which would name another resource`)
	errQueryStart = errors.New(`a value in the URL's path contains "?", so the text after it would become part of the query; ` +
		`escape it with urllib.quote(), or wrap it in raw() if it is URL syntax`)
)

// checkPath rejects a reference or outside text that changes the structure of the path of address. It runs only
// when the request is sent, because a step with an empty value may be skipped.
func checkPath(address value.Value, method string) error {
	template, _ := address.(value.Template)
	parts, err := escapeParts(template)
	if err != nil {
		return err
	}
	before := ""
	for i, part := range parts {
		if part.Origin != value.OriginLiteral && before != "" && !strings.ContainsAny(before, "?#") {
			if err := checkPathPart(before, part, parts[i+1:], method); err != nil {
				return err
			}
		}
		before += part.Text
	}
	return nil
}

// checkPathPart checks the escaped part, which starts in the host or the path.
func checkPathPart(before string, part value.Part, after value.Template, method string) error {
	path, _, hasQuery := strings.Cut(part.Text, "?")
	prefix, suffix := before[strings.LastIndex(before, "/")+1:], ""
	if !hasQuery {
		suffix, _ = value.Text(after) // it has no reference
		suffix = suffix[:strings.IndexAny(suffix+"/", "/?#")]
	}
	segments := prefix + path + suffix
	// A link to the next page may be only a query.
	isLink := hasQuery && (method == http.MethodGet || method == http.MethodHead)
	switch {
	case slices.ContainsFunc(strings.Split(segments, "/"), isDotSegment):
		return errDotSegment
	case hasQuery && !part.Trusted && continuesPath(after):
		return errQueryStart
	case strings.Trim(segments, "/") == "" && isPastHost(before) && !isLink:
		return errEmptySegment
	}
	return nil
}

// isDotSegment reports whether a server resolves segment as "." or "..", which it does even if they are escaped.
func isDotSegment(segment string) bool {
	decoded, _ := url.PathUnescape(segment) // empty if an escape is invalid
	return decoded == "." || decoded == ".."
}

// continuesPath reports whether the first literal text in parts starts with a delimiter of a path, or with "?".
func continuesPath(parts value.Template) bool {
	index := slices.IndexFunc(parts, func(part value.Part) bool { return part.Origin == value.OriginLiteral && part.Text != "" })
	return index >= 0 && strings.ContainsAny(parts[index].Text[:1], "/?.:;-_")
}
