package secret

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// Minimum lengths for masking text that is derived or inferred from a secret; shorter text would match unrelated output.
const (
	MinSecretLength   = 4
	minPartLength     = 6
	MinInferredLength = 8
	MinTokenLength    = 12
)

// listParts returns secret and its substrings that programs may print separately.
func listParts(secret string) []string {
	parts := []string{secret}
	add := func(part string, minLength int) {
		if part = strings.TrimSpace(part); len(part) >= minLength && part != secret {
			parts = append(parts, part)
		}
	}
	add(secret, 1)
	for line := range strings.Lines(secret) {
		add(line, minPartLength)
	}
	if scheme, token, _ := strings.Cut(secret, " "); strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "Basic") {
		add(token, minPartLength)
	}
	if colon := strings.Index(secret, "://"); colon >= 0 {
		found, _ := findURLPassword(secret, colon)
		password := secret[found.start:found.end]
		add(password, MinSecretLength)
		if decoded, err := url.PathUnescape(password); err == nil {
			add(decoded, MinSecretLength)
		}
		if address, err := url.Parse(secret); err == nil {
			add(address.Query().Get("password"), MinSecretLength)
			if strings.HasPrefix(address.Scheme, "http") {
				add(address.EscapedPath(), MinTokenLength)
				add(address.RawQuery, MinTokenLength)
			}
		}
	}
	if strings.Contains(secret, "{") {
		document, _ := value.ParseJSON([]byte(secret)) // invalid JSON has no fields
		parts = append(parts, listCredentialValues(document, false)...)
	}
	return parts
}

// listCredentialValues returns the values in v whose field names are credential names, and the
// credentials nested in other values. Host and user names are not masked.
func listCredentialValues(v value.Value, inCredentialField bool) (parts []string) {
	switch v := v.(type) {
	case value.Dict:
		for _, field := range v {
			parts = append(parts, listCredentialValues(field.Value, inCredentialField || isCredentialField(field.Key))...)
		}
	case value.List:
		for _, item := range v {
			parts = append(parts, listCredentialValues(item, inCredentialField)...)
		}
	case value.String, value.Int, value.BigInt, value.Decimal:
		if text, _ := value.Text(v); inCredentialField && len(text) >= minPartLength {
			return listParts(text)
		} else if strings.HasPrefix(text, "{") || strings.Contains(text, "://") {
			return listParts(text)[1:]
		}
	}
	return parts
}

// isCredentialField applies IsCredentialName to a field of a secret, under
// the name secret_FIELD: a field "key" is a secret_key. A list has a plural name.
func isCredentialField(field string) bool {
	return IsCredentialName("secret_"+field) || IsCredentialName("secret_"+strings.TrimSuffix(field, "s"))
}

// listEncodings returns text verbatim and escaped for JSON, Go, Python and shell strings.
func listEncodings(text string) []string {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid bytes are replaced, as other encoders do
	json, goQuoted := string(quoted[1:len(quoted)-1]), strconv.Quote(text)
	return []string{
		text, json, goQuoted[1 : len(goQuoted)-1],
		strings.ReplaceAll(json, "/", `\/`),
		escapeRunes(json, func(r rune) bool { return r >= utf8.RuneSelf }),
		escapeRunes(json, func(r rune) bool { return strings.ContainsRune("<>&", r) }),
		strings.ReplaceAll(text, "'", `'\''`),
		escapeBytes(text, "\\\"$`"),                     // declare -p and export
		escapeBytes(text, "\\\"$` !&'()*,;<>?[]^{|}"),   // printf %q
		escapeBytes(text, `\`), escapeBytes(text, `\'`), // repr()
	}
}

func escapeBytes(text, special string) string {
	var out []byte
	for _, c := range []byte(text) {
		if strings.IndexByte(special, c) >= 0 {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return string(out)
}

func escapeRunes(text string, escape func(rune) bool) string {
	var out []byte
	for _, r := range text {
		if !escape(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}

// listBase64Fragments returns, for each of the three byte alignments, the base64 characters that depend only on text.
func listBase64Fragments(text string) []string {
	var fragments []string
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), text...))
			if start, end := (offset*8+5)/6, (offset+len(text))*8/6; end-start >= minPartLength {
				fragments = append(fragments, encoded[start:end])
			}
		}
		if len(text) >= MinSecretLength {
			fragments = append(fragments, encoding.EncodeToString([]byte(text)))
		}
	}
	return fragments
}
