package modules

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newUrllibModule() Module {
	return Module{Name: "urllib", Functions: []*Function{{
		Name: "urllib.quote", Doc: "Percent-encodes every byte except letters, digits, _.-~ and those in safe.",
		Params: []action.Param{
			newTextParam("The text to encode."),
			{Name: "safe", Type: action.String, Default: value.String("/"), Doc: `ASCII characters to keep. Pass "" for a single path segment.`},
		},
		URLEncoded: true,
		run:        quoteURLText,
	}, {
		Name: "urllib.unquote", Doc: "Decodes %XX escapes. A + stays a +.",
		Params: []action.Param{newTextParam("The text to decode.")},
		run: func(args action.Args) (value.Value, error) {
			decoded, err := url.PathUnescape(args.String("text"))
			return value.String(decoded), err
		},
	}, {
		Name: "urllib.parse",
		Doc: "Splits a URL into a dict with the keys scheme, username, password, hostname, port, path, query, params and fragment. " +
			"params maps each name in the query to the list of its values.",
		Params: []action.Param{newRequiredParam("url", action.String, "An absolute or relative URL.")},
		run:    parseURL,
	}}}
}

func quoteURLText(args action.Args) (value.Value, error) {
	encoded := strings.ReplaceAll(url.QueryEscape(args.String("text")), "+", "%20")
	var replacements []string
	for _, character := range []byte(args.String("safe")) {
		if character < 0x80 {
			replacements = append(replacements, fmt.Sprintf("%%%02X", character), string(character))
		}
	}
	return value.String(strings.NewReplacer(replacements...).Replace(encoded)), nil
}

func parseURL(args action.Args) (value.Value, error) {
	parsed, err := url.Parse(strings.TrimSpace(args.String("url")))
	if err != nil && strings.Contains(args.String("url"), "@") {
		// The library's error may quote part of the password.
		return nil, errors.New("url is not valid; percent-encode the special characters in its password")
	} else if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("url is not valid: %w", urlErr.Err)
	}
	params, err := parseQuery(parsed.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query of url is not valid: %w", err)
	}
	var port value.Value = value.None{}
	if number, err := strconv.ParseUint(parsed.Port(), 10, 16); err == nil {
		port = value.Int(number)
	} else if parsed.Port() != "" {
		return nil, errors.New("the port of url exceeds 65535")
	}
	password, hasPassword := parsed.User.Password()
	return value.Dict{
		{Key: "scheme", Value: value.String(parsed.Scheme)},
		{Key: "username", Value: newOptionalString(parsed.User.Username(), parsed.User != nil)},
		{Key: "password", Value: newOptionalString(password, hasPassword)},
		{Key: "hostname", Value: newOptionalString(parsed.Hostname(), parsed.Hostname() != "")},
		{Key: "port", Value: port},
		{Key: "path", Value: value.String(parsed.Opaque + parsed.EscapedPath())},
		{Key: "query", Value: value.String(parsed.RawQuery)},
		{Key: "params", Value: params},
		{Key: "fragment", Value: value.String(parsed.EscapedFragment())},
	}, nil
}

func newOptionalString(text string, isPresent bool) value.Value {
	if !isPresent {
		return value.None{}
	}
	return value.String(text)
}

// parseQuery is url.ParseQuery with the names in order and a semicolon as data.
func parseQuery(query string) (value.Dict, error) {
	params, indexes := value.Dict{}, map[string]int{}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		val, valueErr := url.QueryUnescape(rawValue)
		if err := errors.Join(nameErr, valueErr); err != nil {
			return nil, err
		}
		if _, seen := indexes[name]; !seen {
			indexes[name], params = len(params), append(params, value.Entry{Key: name, Value: value.List{}})
		}
		entry := &params[indexes[name]]
		entry.Value = append(entry.Value.(value.List), value.String(val))
	}
	return params, nil
}
