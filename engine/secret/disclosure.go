package secret

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// Step names, signal names, state and recorded paths are stored verbatim and
// cannot be masked, so they are rejected if they would disclose a secret.

// CheckName rejects a step name that would disclose a secret.
func (m *Mask) CheckName(name string) error {
	if m.Discloses(name) {
		return m.NewNameError(name)
	}
	return nil
}

// Discloses reports whether text contains a URL password, or a secret that cannot occur by coincidence.
func (m *Mask) Discloses(text string) bool {
	spans, _ := m.scan(nil, text, 0, len(text), true)
	return slices.ContainsFunc(spans, func(match span) bool {
		isURLPassword := strings.HasPrefix(text[match.end:], "@") && strings.Contains(text[:match.start], "://")
		return isURLPassword || !mayOccurByCoincidence(text[match.start:match.end])
	})
}

// DisclosesValue reports whether a part of v equals a secret or discloses one.
func (m *Mask) DisclosesValue(v value.Value) (found bool) {
	value.Walk(v, func(part value.Value) {
		switch part.(type) {
		case value.String, value.Bytes, value.Int, value.BigInt, value.Decimal:
			text, _ := value.Text(part)
			found = found || m.isSecret(text)
		}
	})
	return found || m.Discloses(string(value.AppendStored(nil, v)))
}

func (m *Mask) isSecret(text string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.added[text]
}

// mayOccurByCoincidence reports whether secret is very short, or is a short
// lowercase word or number, such as the password "postgres" in a path.
func mayOccurByCoincidence(secret string) bool {
	const maxWordLength = 15
	isWordOrNumber := strings.Trim(secret, "abcdefghijklmnopqrstuvwxyz_-") == "" || strings.Trim(secret, "0123456789") == ""
	return len(secret) < minPartLength || len(secret) <= maxWordLength && isWordOrNumber
}

func (m *Mask) NewNameError(name string) error {
	return fmt.Errorf("the name of the step %q contains a secret; derive the name from another value, such as an index", m.Text(name))
}

var wordPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("[^\\s\"'`,:;()]+") })

// RedactFragments masks each word of err that occurs in a string in secrets. A
// parser's error may quote a fragment of its input, which a Mask does not know.
func RedactFragments(err error, secrets value.List) error {
	message := wordPattern().ReplaceAllStringFunc(err.Error(), func(word string) string {
		isFragment := false
		value.Walk(secrets, func(v value.Value) {
			text, _ := v.(value.String)
			isFragment = isFragment || len(word) >= MinSecretLength && strings.Contains(string(text), word)
		})
		if isFragment {
			return Masked
		}
		return word
	})
	return errors.New(message)
}
