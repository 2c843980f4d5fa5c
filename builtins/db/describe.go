package db

import (
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// describeStatement returns the SQL, followed by a comment with the database and the placeholders' values.
func describeStatement(args action.Args) string {
	text := strings.TrimSpace(action.FormatText(args.Get("sql"))) + "\n-- on " + action.FormatText(args.Get("url"))
	if args.Has("args") {
		text += ", with " + action.FormatText(args.Get("args"))
	}
	return text
}

func describeInsert(args action.Args) string {
	text := "into " + action.FormatText(args.Get("table")) + " on " + action.FormatText(args.Get("url"))
	if args.Has("file") {
		return action.FormatWords(args.Get("file")) + " " + text
	}
	return text
}
