package shell

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// A language describes an interpreter that accepts its program as an argument.
type language struct {
	commands []string
	// programOptions are the letters of the options whose value is the program, and valueOptions those of the other
	// options that have a value.
	programOptions, valueOptions string
	// interpolation lists what starts an expression in a string literal that has one of interpolatingQuotes.
	interpolation, interpolatingQuotes []string
	comment                            string
	hasRegexpLiterals                  bool
}

var languages = []language{
	{[]string{"python", "pypy"}, "c", "WXm", []string{"{"}, []string{`f"`, "f'"}, "#", false},
	{[]string{"perl"}, "eE", "IMmFi", []string{"$", "@"}, []string{`"`}, "#", true},
	{[]string{"ruby"}, "e", "IrCEFi", []string{"#{"}, []string{`"`}, "#", true},
	{[]string{"node", "nodejs"}, "ep", "r", []string{"${"}, []string{"`"}, "//", true},
	{[]string{"awk", "gawk", "mawk", "nawk"}, "", "Fvf", nil, nil, "#", true},
}

// getInterpreterName returns the base name of program without a version suffix, as "python" for "/usr/bin/python3.13".
func getInterpreterName(program string) string {
	return strings.TrimRight(filepath.Base(program), "0123456789.")
}

// findLanguage returns the language in which words[i] is a program, or nil.
func findLanguage(words []string, i int) *language {
	for start, word := range words[:i] {
		command := getInterpreterName(word)
		index := slices.IndexFunc(languages, func(l language) bool { return slices.Contains(l.commands, command) })
		if index >= 0 && languages[index].isProgram(words, start, i) {
			return &languages[index]
		}
	}
	return nil
}

// isProgram reports whether words[i] is the program of the interpreter words[start].
func (l *language) isProgram(words []string, start, i int) bool {
	if l.programOptions == "" { // the program of awk is its first operand, unless -f names a file
		isFileOption := func(word string) bool { return strings.HasPrefix(word, "-f") || strings.HasPrefix(word, "--file") }
		isCommand := words[0] == "xargs" || findProgram(words, filepath.Base(words[start])) == start
		return isCommand && skipOptions(words, start+1, l.valueOptions) == i && !slices.ContainsFunc(words[start:i], isFileOption)
	}
	for index := start + 1; index < i && strings.HasPrefix(words[index], "-"); index++ {
		option := words[index]
		letterIndex := strings.IndexAny(option, l.programOptions+l.valueOptions)
		hasValue := !strings.HasPrefix(option, "--") && letterIndex == len(option)-1 && option[letterIndex] != 'i' // -i has only an attached value
		switch {
		case option == "--eval" || option == "--print" || hasValue && strings.ContainsAny(option, l.programOptions):
			if index++; index == i || l.programOptions == "c" { // the arguments after python's -c belong to the program
				return index == i
			}
		case option == "-m":
			return false
		case hasValue:
			index++
		}
	}
	return false
}

// checkProgram rejects data in program that the interpreter could run. Data that is the whole program is code.
func (l *language) checkProgram(program value.Template) error {
	program = slices.DeleteFunc(slices.Clone(program), func(part value.Part) bool { return part.Text == "" && part.Reference == nil })
	before := ""
	for _, part := range program {
		if len(program) > 1 && part.Origin != value.OriginLiteral && !part.Trusted && !l.staysData(before, part.Text) {
			return fmt.Errorf("a reference or outside text in the %s program would run as code, because it is not a word, a number or the content "+
				"of a string literal; pass it with args= or env=, or mark outside text as code with raw()", l.commands[0])
		}
		before += part.Text
	}
	return nil
}

// staysData reports whether text, after the start of a program, is only a word, a literal or part of a literal.
func (l *language) staysData(before, text string) bool {
	start, quote := l.findOpenQuote(before)
	isPlainOr := func(allowed string) bool {
		return !strings.ContainsFunc(text, func(r rune) bool { return !isPlain(r) && !strings.ContainsRune(allowed, r) })
	}
	switch {
	case isPlainOr(""):
		return true
	case quote == "" && l.hasRegexpLiterals && openRegexp().MatchString(before):
		return isPlainOr(" |") && !strings.Contains(text, "/")
	case quote == "":
		return jsontext.Value(text).IsValid() && !l.interpolates(before+`"`, text)
	case quote == "\n":
		return !strings.ContainsAny(text, "\r\n\u2028\u2029")
	case len(quote) == 1 && strings.ContainsAny(text, "\r\n"):
		return false
	}
	return !strings.ContainsAny(text, quote[:1]+`\`) && !l.interpolates(before[:start+1], text)
}

// openRegexp matches code that ends inside /…/ or s/…/…/.
var openRegexp = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:(?:^|[~!(,=&|;{}])\s*m?|\bs|\bs/[^/\n]*)/[^/\n]*$`)
})

// interpolates reports whether text starts an expression in the string literal whose opening quote ends code.
func (l *language) interpolates(code, text string) bool {
	return slices.ContainsFunc(l.interpolatingQuotes, func(quote string) bool { return strings.HasSuffix(code, quote) }) &&
		slices.ContainsFunc(l.interpolation, func(start string) bool { return strings.Contains(text, start) })
}

// findOpenQuote returns the start and the closing delimiter of the string literal or comment in which code ends. The
// delimiter of a comment is a newline, and it is empty outside both.
func (l *language) findOpenQuote(code string) (start int, quote string) {
	for i := 0; i < len(code); i++ {
		rest := code[i:]
		switch {
		case rest[0] == '\\' && quote != "\n":
			i++
		case quote != "":
			if strings.HasPrefix(rest, quote) {
				i, quote = i+len(quote)-1, ""
			}
		case strings.HasPrefix(rest, l.comment) && (!l.hasRegexpLiterals || i == 0 || strings.IndexByte(" \t\n;", code[i-1]) >= 0):
			start, quote = i, "\n"
		case !l.hasRegexpLiterals && (strings.HasPrefix(rest, `"""`) || strings.HasPrefix(rest, "'''")):
			start, quote, i = i, rest[:3], i+2
		case strings.IndexByte("'\"`", rest[0]) >= 0:
			start, quote = i, rest[:1]
		}
	}
	return start, quote
}

// checkInlinePrograms checks the program of each interpreter in the script. An unresolved reference has no text yet.
func (p parsedTemplate) checkInlinePrograms() (err error) {
	if p.file == nil || !slices.ContainsFunc(p.template, func(part value.Part) bool {
		return part.Origin != value.OriginLiteral && !isPlainText(part.Text)
	}) {
		return nil
	}
	for node := range syntax.Preorder(p.file) {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall {
			continue
		}
		words := listWords(call)
		for i, word := range call.Args {
			if language := findLanguage(words, i); language != nil {
				err = cmp.Or(err, language.checkProgram(p.splitAtMarkers(joinWordParts(word.Parts))))
			}
		}
	}
	return err
}

// splitAtMarkers returns word with each marker replaced by its part.
func (m markers) splitAtMarkers(word string) (parts value.Template) {
	start := 0
	m.forEachMarker(word, func(index, offset int) {
		marker := m.getMarker(index)
		offset -= strings.Index(marker, m.prefix)
		parts = append(parts, value.Part{Text: word[start:max(start, offset)]}, m.template[index])
		start = offset + len(marker)
	})
	return append(parts, value.Part{Text: word[start:]})
}

// checkListPrograms checks each item of a list command that is an interpreter's program. words has the text of each
// item, which is empty while it has an unresolved reference.
func checkListPrograms(words []string, items value.List) (err error) {
	for i, item := range items {
		if template, isTemplate := item.(value.Template); isTemplate && len(items) == len(words) {
			if language := findLanguage(words, i); language != nil {
				err = cmp.Or(err, language.checkProgram(fillReferences(template, words[i])))
			}
		}
	}
	return err
}

// fillReferences returns template with the text that each reference has in resolved. If that is ambiguous, a later
// reference gets the excess, so all of the data is still checked.
func fillReferences(template value.Template, resolved string) value.Template {
	filled := slices.Clone(template)
	for i := 0; i < len(filled) && resolved != ""; i++ {
		if filled[i].Reference != nil {
			following, next := "", i+1
			for ; next < len(filled) && filled[next].Reference == nil; next++ {
				following += filled[next].Text
			}
			if filled[i].Text, _, _ = strings.Cut(resolved, following); next == len(filled) {
				filled[i].Text = strings.TrimSuffix(resolved, following)
			}
		}
		resolved = strings.TrimPrefix(resolved, filled[i].Text)
	}
	return filled
}
