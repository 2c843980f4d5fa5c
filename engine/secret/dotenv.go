package secret

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText reads path, decoding it according to its byte order mark, if any.
func readText(path string) (string, error) {
	content, err := os.ReadFile(path)
	content, _, _ = transform.Bytes(textunicode.BOMOverride(transform.Nop), content) // invalid input is replaced
	return string(content), err
}

// errUnsetVariable does not stop parsing, so that the secrets on later lines are still masked.
var errUnsetVariable = errors.New("is not set; define it on an earlier line, write ${NAME:-} to allow that, or put literal text in single quotes")

// parseDotenv adds the assignments in text, the content of the file at path, to
// e. Its errors never quote a line, which may contain a secret.
func (e Environment) parseDotenv(path, text string) (unsetErr error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for rest := text; ; {
		if rest = strings.TrimLeftFunc(rest, unicode.IsSpace); rest == "" {
			return unsetErr
		}
		if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		after, err := e.parseAssignment(path, rest)
		if err != nil {
			err = fmt.Errorf("%s:%d: %w", path, 1+strings.Count(text[:len(text)-len(rest)], "\n"), err)
			if !errors.Is(err, errUnsetVariable) {
				return err
			}
			unsetErr = cmp.Or(unsetErr, err)
		}
		rest = after
	}
}

// parseAssignment adds the assignment at the start of text to e, and returns the remaining text.
func (e Environment) parseAssignment(path, text string) (rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	if strings.Contains(line, "\x00") {
		return "", errors.New("this line contains a NUL byte; save the file as UTF-8")
	}
	left, _, hasValue := strings.Cut(stripComment(line), "=")
	words := strings.Fields(left)
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if len(words) != 1 || !isDotenvName(words[0]) {
		return "", errors.New("this line is not NAME=value; start a comment with #, and put a value of several lines in quotes")
	}
	if !hasValue {
		return rest, nil
	}
	value, rest, err := e.parseValue(text[len(left)+len("="):])
	if err == nil || errors.Is(err, errUnsetVariable) {
		e.dotenv[words[0]], e.sources[words[0]] = value, path
		if _, isOverridden := os.LookupEnv(words[0]); err == nil || isOverridden {
			return rest, nil
		}
	}
	return rest, fmt.Errorf("the value of %s %w", words[0], err)
}

// parseValue reads the value at the start of text, which follows an equals sign.
func (e Environment) parseValue(text string) (value, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	trimmed := strings.TrimLeftFunc(line, unicode.IsSpace)
	quoted := text[len(line)-len(trimmed):]
	switch {
	case strings.HasPrefix(trimmed, "'"):
		return cutQuoted(quoted, `'`, `'`)
	case strings.HasPrefix(trimmed, `"`):
		if value, rest, err = cutQuoted(quoted, `abfnrtv"\`, "\a\b\f\n\r\t\v\"\\"); err != nil {
			return "", "", err
		}
	case strings.HasPrefix(trimmed, "“") || strings.HasPrefix(trimmed, "‘"):
		return "", "", errors.New(`starts with a curly quote; use " or '`)
	case trimmed != line && strings.HasPrefix(trimmed+" ", "# "): // an empty value and a comment, unlike COLOR = #fff
	default:
		value = strings.TrimSpace(stripComment(trimmed))
	}
	value, err = e.expandVariables(value)
	return value, rest, err
}

// stripComment truncates line at the first # that follows white space.
func stripComment(line string) string {
	var previous rune
	for index, r := range line {
		if r == '#' && unicode.IsSpace(previous) {
			return line[:index]
		}
		previous = r
	}
	return line
}

func isDotenvName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
	})
}

// cutQuoted reads a value from its opening quote to the end of the line on which
// it closes. A backslash and escapes[i] become replacements[i].
func cutQuoted(text, escapes, replacements string) (value, rest string, err error) {
	var content strings.Builder
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == 0:
			return "", "", errors.New("contains a NUL byte; save the file as UTF-8")
		case c == text[0]:
			after, rest, _ := strings.Cut(text[i+1:], "\n")
			if after = strings.TrimSpace(after); after != "" && after[0] != '#' {
				return "", "", errors.New("continues after its closing quote; put a backslash before a quote that is part of it")
			}
			return content.String(), rest, nil
		case c == '\\' && i+1 < len(text) && text[i+1] != 0:
			if index := strings.IndexByte(escapes, text[i+1]); index >= 0 {
				content.WriteByte(replacements[index])
			} else {
				content.WriteString(text[i : i+2])
			}
			i++
		default:
			content.WriteByte(c)
		}
	}
	return "", "", errors.New("has no closing quote")
}

// maxExpandedBytes limits the memory that exponential expansion can use.
const maxExpandedBytes = 1 << 20

// expandVariables replaces each ${NAME} and ${NAME:-default} in value.
func (e Environment) expandVariables(value string) (_ string, unsetErr error) {
	var expanded strings.Builder
	for {
		before, after, _ := strings.Cut(value, "${")
		expression, rest, isClosed := strings.Cut(after, "}")
		if !isClosed {
			return expanded.String() + value, unsetErr
		}
		name, fallback, hasFallback := strings.Cut(expression, ":-")
		if !isDotenvName(name) || strings.Contains(name, "-") || strings.Contains(fallback, "${") {
			return "", errors.New("has a ${...} that is neither ${NAME} nor ${NAME:-default}; put literal text in single quotes")
		}
		replacement, isSet := e.Lookup(name)
		if !isSet && !hasFallback && unsetErr == nil {
			if name != strings.ToUpper(name) {
				name = "..." // it may be part of a password
			}
			unsetErr = fmt.Errorf("uses ${%s}, which %w", name, errUnsetVariable)
		}
		if expanded.WriteString(before + cmp.Or(replacement, fallback)); expanded.Len() > maxExpandedBytes {
			return "", errors.New("expands to more than 1 MB")
		}
		value = rest
	}
}
