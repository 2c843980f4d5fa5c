package modules

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newBase64Module() Module {
	return Module{Name: "base64", Functions: []*Function{{
		Name: "base64.encode", Doc: "Returns a string or bytes in base64, padded and on one line.",
		Params: []action.Param{
			newTextParam("The data."),
			{Name: "url_safe", Type: action.Bool, Default: value.Bool(false), Doc: "Uses - and _ instead of + and /."},
		},
		run: func(args action.Args) (value.Value, error) {
			encoding := base64.StdEncoding
			if args.Bool("url_safe") {
				encoding = base64.URLEncoding
			}
			return value.String(encoding.EncodeToString([]byte(args.String("text")))), nil
		},
	}, {
		Name: "base64.decode", Doc: "Decodes standard or URL-safe base64, with or without padding and line breaks.",
		Params: []action.Param{
			newTextParam("The base64 text."),
			{Name: "binary", Type: action.Bool, Default: value.Bool(false), Doc: "Returns bytes. Otherwise the result is a string, and must be valid UTF-8."},
		},
		run: decodeBase64,
	}}}
}

func decodeBase64(args action.Args) (value.Value, error) {
	text, encoding := strings.TrimRight(strings.Join(strings.Fields(args.String("text")), ""), "="), base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	decoded, err := encoding.DecodeString(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("text is not valid base64: %w", err)
	case args.Bool("binary"):
		return value.Bytes(decoded), nil
	case !utf8.Valid(decoded):
		return nil, errors.New("the decoded data is not UTF-8 text; pass binary = True to get bytes")
	}
	return value.String(decoded), nil
}
