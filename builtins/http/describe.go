package http

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
)

func getMethod(args action.Args) string {
	method := http.MethodGet
	if len(listBodyArguments(args)) > 0 {
		method = http.MethodPost
	}
	return cmp.Or(strings.ToUpper(args.String("method")), method)
}

// describeRequest returns the method, the URL and the query argument.
func describeRequest(args action.Args) string {
	text := getMethod(args) + " " + args.String("url")
	if args.Has("query") {
		text += " with query " + args.String("query")
	}
	return text
}
