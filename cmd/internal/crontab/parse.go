// Package crontab converts a crontab to flows. It reads and writes no file.
//
//   - parse.go has [Parse], which returns the entries.
//   - flow.go formats an [Entry] as a flow, and the project file that implements MAILTO.
package crontab

import (
	"errors"
	"maps"
	"regexp"
	"strings"
	"unicode/utf8"
)

// maxCommentLines is the size of the longest comment that describes one entry, as opposed to the file.
const maxCommentLines = 5

// Entry is a line that is neither blank, a comment nor a variable.
type Entry struct {
	Line int
	// Err is the reason why the line cannot be converted.
	Err error
	// User is the user column of a system crontab.
	User           string
	Schedule       string
	Command, Stdin string
	// Variables are those that the preceding lines set.
	Variables map[string]string
	// secretNames maps each of Variables that is a secret to the name under which the flow reads it.
	secretNames map[string]string
	// Comment has the comment lines directly above the entry.
	Comment []string
}

// Parse returns the entries of text, which has LF line endings. A system crontab has a user column.
func Parse(text string, isSystem bool) (entries []Entry) {
	assignment := regexp.MustCompile(`^([^ \t=]+)[ \t]*=[ \t]*(.*?)[ \t]*$`)
	variables := map[string]string{}
	var comment []string
	for index, line := range strings.Split(text, "\n") {
		line = strings.TrimLeft(line, " \t")
		if strings.HasPrefix(line, "#") {
			comment = append(comment, strings.ToValidUTF8(line, "?"))
			continue
		}
		if match := assignment.FindStringSubmatch(line); match != nil {
			variables[trimQuotes(match[1])] = trimQuotes(match[2])
		} else if line != "" {
			entry := Entry{Line: index + 1, Variables: maps.Clone(variables)}
			if len(comment) <= maxCommentLines {
				entry.Comment = comment
			}
			entry.Err = entry.parseLine(line, isSystem)
			entries = append(entries, entry)
		}
		comment = nil
	}
	assignSecretNames(entries)
	return entries
}

func trimQuotes(text string) string {
	if last := len(text) - 1; last > 0 && (text[0] == '"' || text[0] == '\'') && text[last] == text[0] {
		return text[1:last]
	}
	return text
}

func (e *Entry) parseLine(line string, isSystem bool) error {
	rest := strings.TrimPrefix(line, "-") // cronie's prefix that disables logging
	fields := make([]string, 5)
	if strings.HasPrefix(rest, "@") {
		fields = fields[:1]
	}
	for i := range fields {
		fields[i], rest = CutWord(rest)
	}
	if e.Schedule = strings.Join(fields, " "); isSystem {
		e.User, rest = CutWord(rest)
	}
	if option, command := CutWord(rest); option == "-n" { // mail only after a failure, as an alert does
		rest = command
	}
	e.Command, e.Stdin = splitCommand(rest)
	isValidText := utf8.ValidString(line)
	for name, value := range e.Variables {
		isValidText = isValidText && utf8.ValidString(name+value)
	}
	switch {
	case strings.EqualFold(e.Schedule, "@reboot"):
		return errors.New("@reboot is not a schedule; start this command from a service manager such as systemd")
	case e.Command == "":
		return errors.New("expected NAME=VALUE, or a schedule and a command")
	case strings.HasPrefix(e.Command, "-"):
		return errors.New("the option before the command is not supported")
	case !isValidText:
		return errors.New("the line, or a variable above it, is not UTF-8 text; save the file as UTF-8")
	}
	return nil
}

// CutWord splits text at its first run of spaces and tabs.
func CutWord(text string) (word, rest string) {
	end := strings.IndexAny(text+" ", " \t")
	return text[:end], strings.TrimLeft(text[end:], " \t")
}

// splitCommand applies cron's rule for percent signs: the first unescaped one starts the standard input, and each
// later one is a newline.
func splitCommand(text string) (command, stdin string) {
	command, stdin, _ = strings.Cut(strings.NewReplacer(`\\`, `\\`, `\%`, "%", "%", "\n").Replace(text), "\n")
	if trimmed := strings.TrimRight(command, " \t"); !strings.HasSuffix(trimmed, `\`) {
		command = trimmed
	}
	if stdin != "" && !strings.HasSuffix(stdin, "\n") {
		stdin += "\n"
	}
	return command, stdin
}
