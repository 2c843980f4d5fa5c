package modules

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dlclark/regexp2/v2/syntax"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// regexp2 is used because, like Python and unlike package regexp, it has
// lookarounds, backreferences and Unicode-aware \w and \b.

// regexFlags have Python's values.
var regexFlags = []struct {
	name, letter string
	value        value.Int
}{{"IGNORECASE", "i", 2}, {"MULTILINE", "m", 8}, {"DOTALL", "s", 16}, {"VERBOSE", "x", 64}}

const (
	maxCachedPatterns    = 256
	maxBacktrackingSlots = 32 << 20
	// maxGroupCount limits the groups of all the matches of one call.
	maxGroupCount = 16 << 20
)

// searchTimeout stops a pattern that backtracks exponentially, which nothing else can interrupt.
const searchTimeout = 30 * time.Second

// anchoring is a format for a pattern. "(?x)\n" ends a trailing comment in a verbose pattern, and otherwise matches nothing.
type anchoring string

const (
	unanchored         anchoring = "%s"
	anchoredAtStart    anchoring = "\\A(?:%s(?x)\n)"
	anchoredAtBothEnds anchoring = "\\A(?:%s(?x)\n)\\z"
)

type pattern struct {
	*regexp2.Regexp
	// groupNames has an item for each group, including group 0. An unnamed group's is its index.
	groupNames []string
}

var patternCache struct {
	sync.Mutex
	patterns map[[2]string]*pattern
}

func compilePattern(source string, anchoring anchoring) (*pattern, error) {
	patternCache.Lock()
	defer patternCache.Unlock()
	key := [2]string{source, string(anchoring)}
	if cached := patternCache.patterns[key]; cached != nil {
		return cached, nil
	}
	translated := translatePattern(source)
	// The bare pattern is compiled first, because the anchoring group would balance "a)(b".
	compiled, err := compileRegexp(translated)
	if err == nil && anchoring != unanchored {
		compiled, err = compileRegexp(fmt.Sprintf(string(anchoring), translated))
	}
	if syntaxErr, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("invalid pattern `%s`: %s", source, fmt.Sprintf(string(syntaxErr.Code), syntaxErr.Args...))
	} else if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = searchTimeout
	if patternCache.patterns == nil || len(patternCache.patterns) >= maxCachedPatterns {
		patternCache.patterns = map[[2]string]*pattern{}
	}
	patternCache.patterns[key] = &pattern{compiled, compiled.GetGroupNames()}
	return patternCache.patterns[key], nil
}

func compileRegexp(source string) (*regexp2.Regexp, error) {
	return regexp2.Compile(source, regexp2.OptionMaintainCaptureOrder(), regexp2.OptionMaxBacktrackingStackSize(maxBacktrackingSlots))
}

var (
	// patternTokens matches an escape, a character class, and the other constructs that translatePattern changes.
	patternTokens = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)\\U[[:xdigit:]]{8}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<|\(\?P=\w+\)|\{,\d*\}`)
	})
	classTokens = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\\U[[:xdigit:]]{8}|\\.|\[`) })
)

// translatePattern rewrites the Python syntax that regexp2 lacks or reads differently.
func translatePattern(source string) string {
	return patternTokens().ReplaceAllStringFunc(source, func(token string) string {
		switch {
		case token[0] == '[':
			return "[" + classTokens().ReplaceAllStringFunc(token[1:], translateEscape)
		case token[0] == '{':
			return "{0" + token[1:]
		case token == "(?P<":
			return "(?<"
		case token[0] == '(':
			return `\k<` + token[len("(?P="):len(token)-1] + ">"
		}
		return translateEscape(token)
	})
}

func translateEscape(token string) string {
	switch {
	case token == `\Z`:
		return `\z`
	case strings.HasPrefix(token, `\U`) && len(token) > 2:
		return `\x{` + token[2:] + "}"
	case token == "[": // in a class, regexp2 would read a subtraction or a POSIX class
		return `\[`
	case token == `\_` || token == `\<` || token == `\'` || token[1] >= 0x80:
		return fmt.Sprintf(`\x{%x}`, []rune(token)[1])
	}
	return token
}

func escapePattern(text string) string {
	var escaped []byte
	for _, character := range []byte(text) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", character) >= 0 {
			escaped = append(escaped, '\\')
		}
		escaped = append(escaped, character)
	}
	return string(escaped)
}

// forEachMatch calls visit for the first limit matches in text, or for all if limit is 0.
func (p *pattern) forEachMatch(text string, limit int, visit func(match) error) error {
	runes, offsets := []rune(text), computeByteOffsets(text)
	deadline, matchCount := time.Now().Add(p.MatchTimeout), 0
	var visitErr error
	err := p.FindRunesMatches(runes, -1, func(view regexp2.MatchView) bool {
		m := match{text: text, groupNames: p.groupNames, spans: make([]span, len(p.groupNames))}
		for group := range m.spans {
			m.spans[group] = span{-1, -1}
			if index, length, matched := view.GroupRange(group); matched {
				m.spans[group] = span{int(offsets[index]), int(offsets[index+length])}
			}
		}
		if matchCount++; matchCount*len(m.spans) > maxGroupCount {
			visitErr = errTooLarge
		} else if visitErr = visit(m); time.Now().After(deadline) {
			visitErr = regexp2.ErrMatchTimeout
		}
		return visitErr == nil && matchCount != limit
	})
	if err = cmp.Or(err, visitErr); errors.Is(err, regexp2.ErrMatchTimeout) { // its message quotes text
		return fmt.Errorf("the search exceeded %s; avoid nested repetition such as (a+)+ in pattern", p.MatchTimeout)
	}
	return err
}

// computeByteOffsets returns the offset of each rune of text, and then its length.
func computeByteOffsets(text string) []int32 {
	offsets := make([]int32, 0, len(text)+1)
	for offset := range text {
		offsets = append(offsets, int32(offset))
	}
	return append(offsets, int32(len(text)))
}

// replacementPart is literal text or, if group is not negative, the text of a group.
type replacementPart struct {
	literal string
	group   int
}

func (part replacementPart) expand(m match) string {
	if part.group < 0 {
		return part.literal
	}
	return m.getText(part.group)
}

var replacementTokens = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\\g<[^>]*>|\\(?:0[0-7]{0,2}|[0-3][0-7]{2})|\\\d\d?|\\.?|[^\\]+`)
})

// parseReplacement parses the repl argument of re.sub.
func (p *pattern) parseReplacement(replacement string) (parts []replacementPart, err error) {
	for _, token := range replacementTokens().FindAllString(replacement, -1) {
		part := replacementPart{token, -1}
		switch escape, isEscape := strings.CutPrefix(token, `\`); {
		case !isEscape:
		case strings.HasPrefix(escape, "g<"):
			part.group, err = p.findGroup(escape[len("g<") : len(escape)-1])
		case escape == "" || strings.Contains("ABCDEFGHIJKLMNOPQRSTUVWXYZcdeghijklmopqsuwxyz", escape):
			err = fmt.Errorf(`repl contains the invalid escape %s; write a backslash as \\`, token)
		case strings.Contains(`abfnrtv\`, escape):
			part.literal, err = strconv.Unquote(`"` + token + `"`)
		case strings.Trim(escape, "0123456789") != "": // Python keeps any other escape
		case escape[0] == '0' || len(escape) == 3:
			code, _ := strconv.ParseUint(escape, 8, 8) // the token has validated the digits
			part.literal = string(rune(code))
		default:
			part.group, err = p.findGroup(escape)
		}
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// findGroup returns the index of the group that key, a name or an index, refers to.
func (p *pattern) findGroup(key string) (int, error) {
	index, err := strconv.Atoi(key)
	if err != nil {
		index = slices.Index(p.groupNames, key)
	}
	if index < 0 || index >= len(p.groupNames) {
		return 0, fmt.Errorf("repl refers to the group %s, which pattern does not have", key)
	}
	return index, nil
}
