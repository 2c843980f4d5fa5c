package shell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// A script is shell code whose data is in variables, which the shell expands but does not parse.
type script struct {
	text      string
	variables []variable
	// oversized is true if a value needed more than one variable.
	oversized bool
	// hint is added to the error if the script fails.
	hint string
}

type variable struct{ name, value string }

const (
	variablePrefix = "RUFLO_VALUE_"
	// variableBytes keeps a variable under Linux's limit of 128 KiB.
	variableBytes = 120 << 10
)

var errWholeReference = errors.New("the whole command is a reference, so data would run as code; " +
	`use a list, as in shell([program, argument]), or, to run a script that a step wrote, shell(["bash", step.output_file])`)

// checkTemplate parses template and returns an error if it has no safe script. References may be unresolved.
func checkTemplate(template value.Template, shell string) (parsedTemplate, error) {
	if len(template) == 1 && template[0].Origin == value.OriginReference {
		return parsedTemplate{}, errWholeReference
	}
	parsed, err := parseTemplate(template, shell)
	if err != nil {
		return parsed, err
	}
	return parsed, cmp.Or(parsed.checkInserted(parsed.isInserted), parsed.checkInlinePrograms())
}

func splice(template value.Template, shell string) (script, error) {
	parsed, err := checkTemplate(template, shell)
	if err := cmp.Or(err, parsed.checkSegments()); err != nil {
		return script{}, err
	}
	var code script
	var text strings.Builder
	for i, part := range template {
		if parsed.isInserted(i) {
			text.WriteString(part.Text)
			continue
		}
		quoting := parsed.positions[i].quoting
		text.WriteString(quotesAround[quoting][0] + code.bind(part.Text) + quotesAround[quoting][1])
		if quoting == unquoted && part.Origin == value.OriginTainted && code.hint == "" {
			code.hint = formatWordHint(part.Text)
		}
	}
	code.text = text.String()
	return code, nil
}

// checkNestedScript checks a list item that another shell parses. That shell
// cannot read this step's variables, so all outside text is inserted.
func checkNestedScript(template value.Template) error {
	if len(template) == 1 {
		return nil
	}
	parsed, err := parseTemplate(template, "bash")
	if err != nil {
		return err
	}
	return cmp.Or(parsed.checkInserted(func(int) bool { return true }), parsed.checkSegments(), parsed.checkInlinePrograms())
}

// formatWordHint returns a hint if value would not be one word as shell code, and otherwise "".
func formatWordHint(value string) string {
	const maxQuotedBytes = 60 // a truncated secret would not be masked
	if value != "" && !strings.ContainsAny(value, " \t\n*?[") {
		return ""
	}
	subject := "outside text with a space or a wildcard"
	if len(value) <= maxQuotedBytes {
		subject = fmt.Sprintf("the outside text %q", value)
	}
	return subject + ` was passed as one word; if it is shell code, such as flags or a pattern, write raw(text), ` +
		`or pass its words with shell(["program"] + text.split())`
}

// quotesAround contains, for each quoting, the prefix and suffix that make an expansion one literal word.
var quotesAround = map[quoting][2]string{
	unquoted:     {`"`, `"`},
	singleQuoted: {`'"`, `"'`},
	dollarQuoted: {`'"`, `"$'`},
}

// bind stores value in variables and returns the expansion that yields it.
func (s *script) bind(value string) (expansion string) {
	for {
		size := min(len(value), variableBytes)
		for back := 1; back < utf8.UTFMax && size < len(value) && !utf8.RuneStart(value[size]); back++ {
			size--
		}
		name := variablePrefix + strconv.Itoa(len(s.variables)+1)
		s.variables = append(s.variables, variable{name, value[:size]})
		expansion += "${" + name + "}"
		if value = value[size:]; value == "" {
			return expansion
		}
		s.oversized = true
	}
}

// joinPlainParts returns the text of template if all its data is outside text
// that a shell would not split or drop, and otherwise "".
func joinPlainParts(template value.Template) string {
	if slices.ContainsFunc(template, func(part value.Part) bool {
		return part.Origin == value.OriginReference || part.Origin == value.OriginTainted && (part.Text == "" || strings.Contains(part.Text, " "))
	}) {
		return ""
	}
	text, _ := value.Text(template) // it has no reference
	return text
}

// checkHereDocuments rejects an unterminated here-document. A shell would read
// the rest of the script as the document, skip those commands and succeed.
func checkHereDocuments(text, shell string) error {
	if !strings.Contains(text, "<<") || !isBourne(shell) {
		return nil
	}
	// This line is a syntax error unless it is inside a here-document.
	if _, err := parseScript(text+"\n;;;\n", shell); err == nil {
		return errors.New("a here-document (<<WORD) never ends, so the commands after it would not run; " +
			"its last line must be the word alone, with no spaces before or after it")
	}
	return nil
}
