package action

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// Args are an action's type-checked arguments by name. A getter returns the zero value for an absent argument.
type Args value.Dict

// Get returns the argument name, or None if it is absent.
func (a Args) Get(name string) value.Value { return value.Dict(a).Get(name) }

func (a Args) Has(name string) bool {
	_, found := value.Dict(a).Lookup(name)
	return found
}

func (a Args) String(name string) string {
	text, _ := value.Text(a.Get(name))
	return text
}

func (a Args) Bool(name string) bool { return a.Get(name) == value.Bool(true) }

func (a Args) List(name string) value.List {
	list, _ := a.Get(name).(value.List)
	return list
}

// Dict returns an argument that is a dict or a struct.
func (a Args) Dict(name string) value.Dict {
	dict, _ := value.AsDict(a.Get(name))
	return dict
}

// ContainsSecret reports whether any argument contains a secret() reference.
func (a Args) ContainsSecret() bool {
	_, found := value.FindFirst[value.Secret](value.Dict(a))
	return found
}

// Texts converts the argument name, a scalar or a list, to strings.
func (a Args) Texts(name string) ([]string, error) {
	if !a.Has(name) {
		return nil, nil
	}
	items := value.WrapInList(a.Get(name))
	texts := make([]string, len(items))
	for i, item := range items {
		var err error
		if texts[i], err = value.Text(item); err != nil {
			return nil, Permanent(fmt.Errorf("%s[%d] cannot be used: %w", name, i, err))
		}
	}
	return texts, nil
}

// Codes returns the argument name, one or more integers from minCode to maxCode. It skips references, so Check can call it.
func (a Args) Codes(name string, minCode, maxCode int) (codes []int, err error) {
	items, isList := a.Get(name).(value.List)
	if !isList && a.Has(name) {
		items = value.List{a.Get(name)}
	} else if isList && len(items) == 0 {
		return nil, Permanent(fmt.Errorf("%s must contain at least one code", name))
	}
	for _, item := range items {
		if code, ok := item.(value.Int); ok && int64(minCode) <= int64(code) && int64(code) <= int64(maxCode) {
			codes = append(codes, int(code))
		} else if !value.HasReference(item) {
			return nil, Permanent(fmt.Errorf("%s expects integers from %d to %d, not %s", name, minCode, maxCode, value.AppendStored(nil, item)))
		}
	}
	return codes, nil
}

var typeNames = []string{"string", "int", "float", "bool", "list", "dict", "bytes", "time", "None"}

// String lists the type names, such as "string or list".
func (t Type) String() string {
	if t == Any {
		return "any value"
	}
	var names []string
	for i, name := range typeNames {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// Accepts reports whether t includes the type of v. It accepts every reference.
func (t Type) Accepts(v value.Value) bool {
	switch v.(type) {
	case value.Ref, value.Secret, value.RunError, value.Op:
		return true
	case value.Struct:
		return t&Dict != 0
	case value.Decimal:
		return t&Float != 0
	}
	index := slices.Index(typeNames, v.Type())
	return index >= 0 && t&(1<<index) != 0
}

// ParseDuration parses a number of seconds, or a string such as "500ms", "1h30m" or "7d".
func ParseDuration(v value.Value) (time.Duration, error) {
	seconds, remainder := math.NaN(), time.Duration(0)
	switch v := v.(type) {
	case value.Int:
		seconds = float64(v)
	case value.Float:
		seconds = float64(v)
	case value.Decimal:
		seconds = v.Float64()
	case value.String:
		text, days := strings.ReplaceAll(string(v), " ", ""), 0.0
		if count, after, found := strings.Cut(text, "d"); found {
			if n, err := strconv.ParseFloat(count, 64); err == nil {
				days, text = n, "0s"+after
			}
		}
		if n, err := strconv.ParseFloat(text, 64); err == nil {
			seconds = n
		} else if remainder, err = time.ParseDuration(text); err == nil && remainder >= 0 {
			seconds = days * 24 * 60 * 60
		}
	}
	const maxSeconds = 100 * 365 * 24 * 60 * 60
	if !(seconds >= 0 && seconds+remainder.Seconds() <= maxSeconds) {
		return 0, fmt.Errorf(`%s is not a duration; expected seconds, or a string such as "500ms", "1h30m" or "7d"`,
			value.AppendStored(nil, v))
	}
	return time.Duration(seconds*float64(time.Second)) + remainder, nil
}

// FormatDuration is d.String() without trailing zero units.
func FormatDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
