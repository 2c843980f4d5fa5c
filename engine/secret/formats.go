package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A tokenFormat is the prefix of a service's tokens, and the minimum count of consecutive letters and digits after it.
// The count is higher for a prefix that also starts ordinary names.
type tokenFormat struct {
	prefix       string
	minRunLength int
}

var tokenFormats = []tokenFormat{
	{"sk_live_", 6}, {"sk_test_", 6}, {"rk_live_", 6}, {"rk_test_", 6}, {"whsec_", 6}, {"sk-", 12},
	{"ghp_", 8}, {"gho_", 8}, {"ghu_", 8}, {"ghs_", 8}, {"ghr_", 8}, {"github_pat_", 8}, {"glpat-", 4}, {"glrt-", 4},
	{"xoxb-", 6}, {"xoxp-", 6}, {"xoxa-", 6}, {"xoxr-", 6}, {"xapp-", 8},
	{"npm_", 30}, {"hf_", 30}, {"pypi-", 20}, {"dckr_pat_", 4}, {"dop_v1_", 8}, {"shpat_", 8}, {"hvs.", 12}, {"SG.", 16}, {"AIza", 8},
}

// isCredential reports whether a variable or parameter has a credential's name or format.
func isCredential(name, text string) bool {
	isURL := strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
	return IsCredentialName(name) || hasTokenFormat(text) || isURL && strings.HasSuffix(strings.ToLower(name), "hook")
}

// webhookPathPattern matches the path of a Slack or Discord webhook.
var webhookPathPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`/(services|workflows|triggers)/[TE][A-Z0-9]{3,}/[A-Z0-9]{4,}/\w{8}|/api/(v\d+/)?webhooks/\d+/[\w-]{16}`)
})

// hasTokenFormat reports whether text is a token with a known prefix, a private key or a webhook URL.
func hasTokenFormat(text string) bool {
	switch text = strings.TrimSpace(text); {
	case strings.HasPrefix(text, "-----BEGIN "):
		return strings.Contains(text, "PRIVATE KEY")
	case strings.HasPrefix(text, "http"):
		return strings.Count(text, "/") >= 6 && webhookPathPattern().MatchString(text) // the count avoids most compilations
	}
	return slices.ContainsFunc(tokenFormats, func(format tokenFormat) bool { return format.matches(text) })
}

func (f tokenFormat) matches(text string) bool {
	rest, hasPrefix := strings.CutPrefix(text, f.prefix)
	if !hasPrefix || strings.ContainsAny(rest, " \n/:,") {
		return false
	}
	runs := strings.FieldsFunc(rest, func(r rune) bool { return r == '-' || r == '_' || r == '.' })
	return slices.ContainsFunc(runs, func(run string) bool { return len(run) >= f.minRunLength && (f.prefix != "sk-" || !isWord(run)) })
}

// isWord reports whether text has only lower-case letters, as in the branch name "sk-authentication".
func isWord(text string) bool {
	return len(text) < 24 && !strings.ContainsFunc(text, func(r rune) bool { return r < 'a' || r > 'z' })
}

// jsonFieldPattern matches a key and its non-empty string value, whose closing quote may have been truncated.
var jsonFieldPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"([\w.-]+)"\s*:\s*"((?:[^"\\\n]|\\.)+)`) })

// MaskCredentialFields masks each JSON string in text whose key is a credential's name. It is only for display:
// unlike a Mask, it also hides values that a flow may store, such as a page token.
func MaskCredentialFields(text string) string {
	if !strings.Contains(text, `"`) {
		return text
	}
	for _, match := range slices.Backward(jsonFieldPattern().FindAllStringSubmatchIndex(text, -1)) {
		if IsCredentialName(text[match[2]:match[3]]) {
			text = text[:match[4]] + Masked + text[match[5]:]
		}
	}
	return text
}
