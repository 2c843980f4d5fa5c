package secret

import (
	"encoding/hex"
	"slices"
	"sort"
	"strings"
)

// pattern is one encoding of a secret.
type pattern struct{ text, secret string }

// patternIndex matches patterns in logarithmic time, because a fan-out of requests may add a cookie for each response.
type patternIndex struct {
	// plain and wrapping are indexed by first byte, and sorted. A wrapping pattern (base64) may contain line breaks.
	plain, wrapping [256][]pattern
	// pairs is a bit set of the two-byte prefixes of possible matches.
	pairs [256][4]uint64
}

func (x *patternIndex) add(secret string) {
	for _, part := range listParts(secret) {
		for _, text := range listEncodings(part) {
			x.insert(&x.plain[text[0]], pattern{text, secret})
		}
		for _, text := range listBase64Fragments(part) {
			x.insert(&x.wrapping[text[0]], pattern{text, secret})
		}
	}
}

func (x *patternIndex) insert(patterns *[]pattern, p pattern) {
	index, known := slices.BinarySearchFunc(*patterns, p, func(a, b pattern) int { return strings.Compare(a.text, b.text) })
	if known {
		return
	}
	*patterns = slices.Insert(*patterns, index, p)
	allBytes := [4]uint64{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}
	if x.pairs['%'] = allBytes; len(p.text) == 1 {
		x.pairs[p.text[0]] = allBytes
		return
	}
	for _, second := range [...]byte{p.text[1], '%', '+', '\r', '\n'} {
		x.pairs[p.text[0]][second/64] |= 1 << (second % 64)
	}
}

// canMatchAt is a constant-time filter for the start of a match.
func (x *patternIndex) canMatchAt(text string, index int) bool {
	second := byte('\n')
	if index+1 < len(text) {
		second = text[index+1]
	}
	return x.pairs[text[index]][second/64]&(1<<(second%64)) != 0
}

// A search matches patterns at the start of text, where any of their bytes may be URL-encoded.
type search struct {
	text string
	// found, if not nil, collects the secrets that match.
	found map[string]bool
	// length is that of the longest match. needsMoreText is true if text ends in a prefix of a pattern.
	length        int
	needsMoreText bool
}

func (x *patternIndex) search(text string, found map[string]bool) (length int, needsMoreText bool) {
	s := search{text: text, found: found, needsMoreText: isPartialEscape(text)}
	s.matchPatterns(x.plain[text[0]], false, 1, 1)
	s.matchPatterns(x.wrapping[text[0]], true, 1, 1)
	if first, escaped := decodePercentEscape(text); escaped {
		s.matchPatterns(x.plain[first], false, 1, 3)
		s.matchPatterns(x.wrapping[first], true, 1, 3)
	}
	return s.length, s.needsMoreText
}

// matchPatterns continues the search with sorted patterns whose first depth bytes match s.text[:index].
func (s *search) matchPatterns(patterns []pattern, wrap bool, depth, index int) {
	for len(patterns) > 0 {
		if len(patterns[0].text) == depth {
			if s.length = max(s.length, index); s.found != nil {
				s.found[patterns[0].secret] = true
			}
			patterns = patterns[1:]
			continue
		}
		rest := s.text[index:]
		if rest == "" || isPartialEscape(rest) {
			// A short base64 prefix at the end of a complete line does not delay that line.
			s.needsMoreText = s.needsMoreText || !wrap || depth >= MinSecretLength || !strings.HasSuffix(s.text, "\n")
		}
		if rest == "" {
			return
		}
		if decoded, escaped := decodePercentEscape(rest); escaped {
			s.matchPatterns(filterByByte(patterns, depth, decoded), wrap, depth+1, index+3)
		} else if rest[0] == '+' {
			s.matchPatterns(filterByByte(patterns, depth, ' '), wrap, depth+1, index+1)
		}
		if index++; !wrap || rest[0] != '\n' && rest[0] != '\r' {
			patterns, depth = filterByByte(patterns, depth, rest[0]), depth+1
		}
	}
}

// filterByByte returns the patterns with c at index depth. patterns must be sorted and equal before depth.
func filterByByte(patterns []pattern, depth int, c byte) []pattern {
	patterns = patterns[sort.Search(len(patterns), func(i int) bool { return patterns[i].text[depth] >= c }):]
	return patterns[:sort.Search(len(patterns), func(i int) bool { return patterns[i].text[depth] > c })]
}

func decodePercentEscape(text string) (decoded byte, escaped bool) {
	if len(text) < 3 || text[0] != '%' {
		return 0, false
	}
	var out [1]byte
	_, err := hex.Decode(out[:], []byte(text[1:3]))
	return out[0], err == nil
}

// isPartialEscape reports whether text is a proper prefix of a %XX escape.
func isPartialEscape(text string) bool {
	return text == "%" || len(text) == 2 && text[0] == '%' && strings.IndexByte("0123456789abcdefABCDEF", text[1]) >= 0
}
