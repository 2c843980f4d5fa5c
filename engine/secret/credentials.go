package secret

import "strings"

// maxCredentialBytes limits the search for the end of a credential.
const maxCredentialBytes = 16 << 10

// findCredential returns the span of the URL password, or Authorization or Cookie value, that
// follows text[colon]. incomplete is true if more text could change the span.
func findCredential(text string, colon int) (found span, incomplete bool) {
	window := text[:min(len(text), colon+maxCredentialBytes)]
	if found, incomplete = findHeaderValue(window, colon); found == (span{}) && !incomplete {
		found, incomplete = findURLPassword(window, colon)
	}
	if window[found.start:found.end] == Masked {
		found = span{}
	}
	return found, incomplete && len(window) == len(text)
}

func findURLPassword(text string, colon int) (found span, incomplete bool) {
	if !strings.HasPrefix(text[colon:], "://") {
		return span{}, strings.HasPrefix("://", text[colon:])
	}
	start := colon + len("://")
	authority := text[start:]
	end := strings.IndexAny(authority, "/\" \t\r\n")
	if end >= 0 {
		authority = authority[:end]
	}
	user, _, _ := strings.Cut(authority, ":")
	if index := strings.LastIndexByte(authority, '@'); index > len(user) {
		found = span{start + len(user) + 1, start + index}
	}
	return found, end < 0
}

// findHeaderName returns the index of a secret header's name at the end of text, or -1.
func findHeaderName(text string) int {
	if text == "" || text[len(text)-1]|0x20 != 'n' && text[len(text)-1]|0x20 != 'e' {
		return -1 // fast path for most colons in JSON
	}
	for _, name := range [...]string{"proxy-authorization", "authorization", "set-cookie", "cookie"} {
		start := len(text) - len(name)
		if start < 0 || !strings.EqualFold(text[start:], name) {
			continue
		}
		if start == 0 || text[start-1]|0x20 < 'a' || text[start-1]|0x20 > 'z' || strings.HasSuffix(text[:start], `\n`) {
			return start
		}
	}
	return -1
}

func findHeaderValue(text string, colon int) (found span, incomplete bool) {
	isQuote := func(index int) bool {
		return index >= 0 && index < len(text) && (text[index] == '"' || text[index] == '\'')
	}
	nameEnd := colon
	if isQuote(colon - 1) {
		nameEnd--
	}
	nameStart := findHeaderName(text[:nameEnd])
	if nameStart < 0 {
		return span{}, false
	}
	start := len(text) - len(strings.TrimLeft(text[colon+1:], " \t"))
	terminator := byte('\n')
	switch {
	case start == len(text):
		return span{}, true
	case nameEnd < colon && isQuote(start): // "Cookie": "value"
		terminator, start = text[start], start+1
	case nameEnd < colon && text[start] == '[': // "Cookie": ["value"]
		terminator, start = ']', start+1
	case nameEnd < colon:
		return span{}, false
	case isQuote(nameStart - 1): // -H 'Cookie: value'
		terminator = text[nameStart-1]
	}
	for end := start; end < len(text); end++ {
		if c := text[end]; c == '\n' || c == '\r' || c == terminator && text[end-1] != '\\' {
			return span{start, end}, false
		}
	}
	return span{start, len(text)}, true
}
