package http

import (
	"net/url"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// FuzzURL checks that a reference never changes the structure of a URL.
func FuzzURL(f *testing.F) {
	f.Add("a/", "a/b?c#d é%", "/x")
	f.Add("?q=", "a&b=c+d", "&r=1#top")
	f.Add("a/.", ".", "")
	f.Fuzz(func(t *testing.T, before, text, after string) {
		build := func(val string) (*url.URL, error) {
			built, _, err := buildURL(value.Template{{Text: "http://h/" + before}, {Origin: value.OriginReference, Text: val}, {Text: after + "z"}})
			return built, err
		}
		const marker = "MARKER"
		plain, plainErr := build(marker)
		got, err := build(text)
		if plainErr != nil || err != nil || strings.Contains(before+after, marker) || strings.Contains(before+after, "%") {
			return
		}
		query := func(u *url.URL) string {
			text, _ := url.QueryUnescape(u.RawQuery)
			return u.Host + "\n" + u.Path + "\n" + text + "\n" + u.Fragment
		}
		if query(got) != strings.Replace(query(plain), marker, text, 1) || strings.Count(got.RawQuery, "&") != strings.Count(plain.RawQuery, "&") ||
			strings.Count(got.EscapedPath(), "/") != strings.Count(plain.EscapedPath(), "/") {
			t.Fatalf("%q in %s produces %s", text, plain, got)
		}
	})
}
