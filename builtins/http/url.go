package http

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// buildURL joins argument and returns it parsed and as text. Errors omit the URL, which may contain an unmasked
// password.
func buildURL(argument value.Value) (*url.URL, string, error) {
	text, err := joinURL(argument)
	if err != nil {
		return nil, "", err
	}
	text = strings.TrimSpace(text)
	if scheme, _, _ := strings.Cut(strings.ToLower(text), "://"); scheme != "http" && scheme != "https" {
		return nil, "", errors.New("the URL must start with http:// or https://")
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil && strings.Contains(text, "@"):
		return nil, "", errors.New("the URL is not valid; pass a password with special characters as auth=(user, password)")
	case err != nil:
		return nil, "", fmt.Errorf("the URL is not valid: %w", stripURL(err))
	case parsed.Hostname() == "":
		return nil, "", errors.New("the URL has no host")
	}
	// If RawPath contains an invalid byte, net/url re-encodes Path, which turns a reference's %2F into a slash.
	parsed.RawPath = percentEncode(parsed.RawPath, func(c byte) bool { return !isUnreserved(c) && strings.IndexByte("/%!$&'()*+,;=:@[]", c) < 0 })
	// net/url sends RawQuery without escaping it.
	parsed.RawQuery = percentEncode(parsed.RawQuery, func(c byte) bool { return c <= ' ' || c >= 0x7f || c == '"' })
	return parsed, text, nil
}

func joinURL(argument value.Value) (string, error) {
	template, isTemplate := argument.(value.Template)
	if !isTemplate {
		return value.Text(argument)
	}
	escaped, err := escapeParts(template)
	if err != nil {
		return "", err
	}
	return value.Text(escaped)
}

// escapeParts returns template with each part escaped for its URL component.
func escapeParts(template value.Template) (value.Template, error) {
	var joined string
	var escaped value.Template
	for i, part := range template {
		text := part.Text
		switch {
		case joined == "" && (i == 0 || template[i-1].Origin == value.OriginTainted) || part.Origin == value.OriginLiteral:
		case part.URLEncoded && isPastHost(joined):
		case part.Origin == value.OriginTainted:
			text = escapeTainted(escaped, part)
		default:
			var err error
			if text, err = escapeReference(joined, text, template[i+1:]); err != nil {
				return nil, err
			}
		}
		joined, escaped = joined+text, append(escaped, value.Part{Origin: part.Origin, Trusted: part.Trusted, Text: text})
	}
	return escaped, nil
}

// isPastHost reports whether prefix, the start of a URL, ends in the path or later.
func isPastHost(prefix string) bool {
	_, rest, _ := strings.Cut(prefix, "://")
	return strings.ContainsAny(rest, "/?#")
}

// isQueryValue reports whether the tainted text after the parts in before is a query value. If the parameter name is
// also tainted, as in env("URL").format(value), only the next part is the value.
func isQueryValue(before value.Template) bool {
	joined, _ := value.Text(before) // it has no reference
	_, query, _ := strings.Cut(joined, "?")
	if strings.LastIndex(query, "=") <= strings.LastIndex(query, "&") {
		return false
	}
	index := len(before) - 1
	for !strings.Contains(before[index].Text, "=") {
		index--
	}
	return before[index].Origin == value.OriginLiteral || index == len(before)-1
}

// escapeTainted escapes part completely if it is a query value. Otherwise it escapes only an untrusted "#".
func escapeTainted(before value.Template, part value.Part) string {
	if isQueryValue(before) {
		return escape(part.Text)
	}
	return percentEncode(part.Text, func(c byte) bool { return c == '#' && !part.Trusted })
}

// escapeReference escapes text for the URL component in which before ends.
func escapeReference(before, text string, after value.Template) (string, error) {
	_, rest, _ := strings.Cut(before, "://")
	suffix := joinUntilDelimiter(after)
	if !isPastHost(before) && !strings.Contains(suffix, "@") {
		return text, checkInHost(rest, text, suffix)
	}
	return escape(text), nil
}

// joinUntilDelimiter joins parts up to the end of the host or path segment. Delimiters in a reference are escaped.
func joinUntilDelimiter(parts value.Template) (text string) {
	for _, part := range parts {
		if part.Origin == value.OriginReference {
			text += escape(part.Text)
		} else if end := strings.IndexAny(part.Text, "/?#"); end >= 0 {
			return text + part.Text[:end]
		} else {
			text += part.Text
		}
	}
	return text
}

// checkInHost validates text between before and after in a host, which has no escape syntax.
func checkInHost(before, text, after string) error {
	complete := before != "" && !strings.ContainsAny(before[len(before)-1:], ".:@-[")
	switch {
	case text == "":
	case complete && after == "":
		// As in base + link: text may start the path, but must not extend the host name.
		if !strings.ContainsAny(text[:1], "/?") {
			return errors.New(`a reference directly after the URL's host must start with "/", or it would change the host`)
		}
	case strings.ContainsFunc(text, func(r rune) bool { return r < 0x80 && !isUnreserved(byte(r)) && !strings.ContainsRune(":[]", r) }):
		return errors.New("the value of a reference in the URL's host is not a host name or port")
	}
	return nil
}

func isUnreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("-._~", c) >= 0
}

func escape(text string) string {
	return percentEncode(text, func(c byte) bool { return !isUnreserved(c) })
}

func percentEncode(text string, needsEscape func(byte) bool) string {
	encoded := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		if needsEscape(c) {
			encoded = fmt.Appendf(encoded, "%%%02X", c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return string(encoded)
}

// encodePairs URL-encodes pairs in order, as a query or form.
func encodePairs(argument string, pairs value.Dict) (string, error) {
	var encoded []string
	for _, pair := range pairs {
		values, err := formatValues(argument, pair)
		if err != nil {
			return "", err
		}
		for _, value := range values {
			encoded = append(encoded, escape(pair.Key)+"="+escape(value))
		}
	}
	return strings.Join(encoded, "&"), nil
}

// formatValues returns the text of entry.Value, or of each item if it is a list. Booleans are lower case.
func formatValues(argument string, entry value.Entry) ([]string, error) {
	items := value.WrapInList(entry.Value)
	texts := make([]string, len(items))
	for i, item := range items {
		text, err := value.Text(item)
		if err != nil {
			return nil, fmt.Errorf("%s[%q] cannot be used: %w", argument, entry.Key, err)
		}
		if _, isBool := item.(value.Bool); isBool {
			text = strings.ToLower(text)
		}
		texts[i] = text
	}
	return texts, nil
}
