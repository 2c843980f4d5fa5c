package http

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestPartsAreEscapedByURLComponent(t *testing.T) {
	const referenced, tainted = value.OriginReference, value.OriginTainted
	for _, c := range []struct {
		origin                  value.Origin
		pattern, text, expected string
	}{
		{referenced, "§", "http://h/a/b?c=d&e", "http://h/a/b?c=d&e"},
		{referenced, "§/x", "http://h/a", "http://h/a/x"},
		{referenced, "http://h/§/x", "a/b?c#d é%", "http://h/a%2Fb%3Fc%23d%20%C3%A9%25/x"},
		{referenced, "http://h/café menu/§", "../admin", "http://h/caf%C3%A9%20menu/..%2Fadmin"},
		{referenced, "http://h/?q=§&r=1", "a&b=c+d", "http://h/?q=a%26b%3Dc%2Bd&r=1"},
		{referenced, "http://h?q=§", "..", "http://h?q=.."},
		{referenced, "http://me:§@h/", "p@ss/:", "http://me:p%40ss%2F%3A@h/"},
		{referenced, "http://§.h/", "eu-1", "http://eu-1.h/"},
		{referenced, "http://h:§/", "8080", "http://h:8080/"},
		{referenced, "http://§/x", "h:8080", "http://h:8080/x"},
		{referenced, "http://h§", "/items?page=2", "http://h/items?page=2"},
		{referenced, "http://h/§.json", "..", "http://h/...json"},
		{referenced, "http://h§/x", ".elsewhere", "error: change the host"},
		{referenced, "http://h§", "@elsewhere", "error: change the host"},
		{referenced, "http://§.h/", "elsewhere/", "error: not a host"},
		{referenced, "§", "h/x", "error: must start with http"},
		{referenced, "§", "file:///x", "error: must start with http"},
		{referenced, "§", "http:///x", "error: no host"},
		{referenced, "§", "http://me:a/b@h", "error: auth=(user, password)"},
		{tainted, "http://h/?q=§&r=1", "R&D #1", "http://h/?q=R%26D%20%231&r=1"},
		{tainted, "http://h/?q=§", "1+1=2 50%", "http://h/?q=1%2B1%3D2%2050%25"},
		{tainted, "http://h/?§", "a=1&b=x+y", "http://h/?a=1&b=x+y"},
		{tainted, "http://h/§", "a b/c?d=1&e=2", "http://h/a%20b/c?d=1&e=2"},
	} {
		template := actiontest.Splice(c.pattern, c.origin, c.text)
		for i, part := range template {
			if part.Reference != nil {
				template[i] = value.Part{Origin: referenced, Text: c.text}
			}
		}
		got, _, err := buildURL(template)
		if message, isRejected := strings.CutPrefix(c.expected, "error: "); isRejected {
			if err == nil || !strings.Contains(err.Error(), message) {
				t.Errorf("%q in %s: %v, %v; expected %s", c.text, c.pattern, got, err, c.expected)
			}
		} else if err != nil || got.String() != c.expected {
			t.Errorf("%q in %s: %v, %v; expected %s", c.text, c.pattern, got, err, c.expected)
		}
	}
}

func TestURLFormatFromOutsideKeepsItsParameters(t *testing.T) {
	for val, expected := range map[string]string{"x&y=?": "http://h/?a=x%26y%3D%3F&b=x%26y%3D%3F", "": "http://h/?a=&b="} {
		var template value.Template
		for _, text := range []string{"http://h/?a=", val, "&b=", val} {
			template = append(template, value.Part{Origin: value.OriginTainted, Text: text})
		}
		if actual, err := joinURL(template); err != nil || actual != expected {
			t.Errorf("%q: got %s, %v; expected %s", val, actual, err, expected)
		}
	}
}
