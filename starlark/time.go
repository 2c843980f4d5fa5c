package starlark

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

func (e *evaluation) newTimeModule() starlark.Value {
	members := maps.Clone(startime.Module.Members)
	members["now"] = newBuiltin("time.now", func(c Call) (starlark.Value, error) {
		return e.convertToZone(e.request.Started), c.Unpack()
	})
	return &starlarkstruct.Module{Name: "time", Members: members}
}

func (e *evaluation) setZone(o option) (err error) {
	name, err := o.parseString()
	if err != nil || name == "" {
		return err
	}
	e.flow.Settings.Timezone = name
	e.zone, err = schedule.Zone(name)
	return err
}

// convertToZone returns instant in the flow's time zone, so that scheduled and manual runs get the same date.
func (e *evaluation) convertToZone(instant time.Time) startime.Time {
	if e.zone != nil {
		instant = instant.In(e.zone)
	} else if isEvaluating := e.flow.Steps == nil; isEvaluating {
		e.timeReadBeforeZone = true
	}
	return startime.Time(instant)
}

// invalidLayoutPattern matches strftime directives, YYYY-MM-DD tokens, and years other than 2006.
var invalidLayoutPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`%-?[a-zA-Z]|YY|yy|\b(DD|dd|HH|hh|MM)\b|(^|\D)(19\d\d|20[1-9]\d|200[0-57-9])`)
})

// layoutTokenPattern matches an element of a layout, or else one character.
var layoutTokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`January|Jan|Monday|Mon|MST|PM|pm|Z07|2006|002|0[1-6]|15|(?s:.)`)
})

// findDigitInWord returns the first word of layout, such as "v1", whose digit Go would replace, or "".
func findDigitInWord(layout string) string {
	word, followsNumber := "", false
	for _, token := range layoutTokenPattern().FindAllString(layout, -1) {
		if letter := token[0] | 0x20; len(token) == 1 && 'a' <= letter && letter <= 'z' {
			word += token
			continue
		}
		isUnit := followsNumber && slices.Contains([]string{"y", "m", "d", "h", "min"}, strings.ToLower(word)) // as in 3h4m5s
		if len(token) == 1 && "1" <= token && token <= "5" && word != "" && word != "T" && !isUnit {
			return word + token
		}
		word, followsNumber = "", '0' <= token[0] && token[0] <= '9'
	}
	return ""
}

// formatTime implements a time's format method. It rejects a layout that Go would copy literally or misinterpret.
func (c methodCall) formatTime() (starlark.Value, error) {
	var layout string
	if err := starlark.UnpackPositionalArgs("format", c.args, c.kwargs, 1, &layout); err != nil {
		return nil, err
	}
	if invalidLayoutPattern().MatchString(layout) {
		return nil, lang.NewError(fmt.Sprintf("%q is not a layout for a time", layout), lang.LayoutHint)
	}
	if word := findDigitInWord(layout); word != "" {
		return nil, lang.NewError(fmt.Sprintf("in the layout %q, the digit of %q would be replaced by a part of the time", layout, word),
			`keep other text outside the layout, as in "report-v1-%s.csv" % run.time.format("2006-01-02")`)
	}
	// The sign of a zone offset is tainted, so that it is escaped in a URL query.
	var t textBuilder
	for i, chunk := range strings.Split(time.Time(c.original.Receiver().(startime.Time)).Format(layout), "+") {
		if i > 0 {
			t.AddTrusted("+")
		}
		t.AddLiteral(chunk)
	}
	return t.buildValue()
}
