package shell

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// parsedTemplate is a command that was parsed with a marker in place of each data part.
type parsedTemplate struct {
	markers
	shell string
	// file is nil if the command does not parse or the shell is not of the sh family.
	file *syntax.File
	// positions has an element for each part of the template.
	positions []position
}

// parseTemplate finds the position of each part, and rejects a reference that no variable can replace.
func parseTemplate(template value.Template, shell string) (parsedTemplate, error) {
	parsed := parsedTemplate{markers: newMarkers(template), shell: shell}
	hasReferences := slices.ContainsFunc(template, func(part value.Part) bool { return part.Origin == value.OriginReference })
	if hasReferences && !isBourne(shell) {
		return parsed, fmt.Errorf("a reference cannot be quoted for %s; pass it with args= or env=", shell)
	}
	source := parsed.render(nil)
	if err := checkHereDocuments(source, shell); err != nil {
		return parsed, err
	}
	if file, err := parseScript(source, shell); err != nil && hasReferences {
		return parsed, fmt.Errorf("the command does not parse, so the quoting of its references is unknown: %w", err)
	} else if err == nil && isBourne(shell) {
		parsed.file = file
	}
	parsed.positions = parsed.findPositions(parsed.file, source)
	for i, part := range template {
		if part.Origin == value.OriginReference && parsed.positions[i].rejection != "" {
			return parsed, fmt.Errorf("a reference cannot be used %s", parsed.positions[i].rejection)
		}
	}
	return parsed, nil
}

// isInserted reports whether the part at index is inserted into the script. Tainted text is inserted only where a
// variable cannot be used.
func (p parsedTemplate) isInserted(index int) bool {
	return p.template[index].Origin == value.OriginLiteral || p.positions[index].rejection != ""
}

// checkInserted rejects outside text that is inserted into the script and would not stay literal text there.
func (p parsedTemplate) checkInserted(isInserted func(index int) bool) error {
	var checked []int
	for i, part := range p.template {
		// Any word can be the delimiter of a here-document.
		if part.Origin != value.OriginTainted || !isInserted(i) || part.Trusted && p.positions[i].quoting != quotedHereDocument {
			continue
		}
		if !p.positions[i].keepsLiteral(part.Text) {
			return p.newInsertionError(i)
		}
		checked = append(checked, i)
	}
	if len(checked) == 0 || p.file == nil || p.keepsStructure(checked) {
		return nil
	}
	count := 1
	for p.keepsStructure(checked[:count]) {
		count++
	}
	return p.newInsertionError(checked[count-1])
}

// keepsStructure reports whether the syntax tree is unchanged with those parts
// inserted. A keyword, a digit before ">" or a here-document's delimiter changes it.
func (p parsedTemplate) keepsStructure(inserted []int) bool {
	file, err := parseScript(p.render(inserted), p.shell)
	return err == nil && slices.Equal(listNodeTypes(file), listNodeTypes(p.file))
}

func listNodeTypes(file *syntax.File) (types []reflect.Type) {
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node.(type) {
		case *syntax.Lit, *syntax.ArithmExp, *syntax.ArithmCmd:
			return false
		}
		types = append(types, reflect.TypeOf(node))
		return true
	})
	return types
}

func (p parsedTemplate) newInsertionError(index int) error {
	return fmt.Errorf("the text %.60q comes from outside the flow's source and would be parsed as shell code at this position; "+
		"pass it with args= or env=, wrap it in quote() for a nested shell, or mark it as code with raw()", p.template[index].Text)
}

// checkSegments rejects a word in which an empty value is a whole path segment.
func (p parsedTemplate) checkSegments() (err error) {
	if p.file == nil || !slices.ContainsFunc(p.template, isEmptyData) {
		return nil
	}
	hereDocuments := map[*syntax.Word]bool{}
	for node := range syntax.Preorder(p.file) {
		switch node := node.(type) {
		case *syntax.Redirect:
			hereDocuments[node.Hdoc] = true
		case *syntax.Word:
			if !hereDocuments[node] {
				err = cmp.Or(err, p.checkWordSegments(joinWordParts(node.Parts)))
			}
		}
	}
	return err
}

func isEmptyData(part value.Part) bool {
	return part.Origin != value.OriginLiteral && part.Reference == nil && part.Text == ""
}

// checkWordSegments checks a word that contains markers. A nested shell splits
// its script again, so inserted text is also checked within its own field.
func (p parsedTemplate) checkWordSegments(word string) error {
	var path value.Template
	start, isNested := 0, false
	p.forEachMarker(word, func(index, offset int) {
		part := p.template[index]
		if part.Reference != nil {
			part.Text = "…" // it is checked when it has a value
		}
		marker := p.getMarker(index)
		offset -= strings.Index(marker, p.prefix)
		path = append(path, value.Part{Text: word[start:max(start, offset)]}, part) // arithmetic consumes the marker's sign
		start, isNested = offset+len(marker), isNested || p.positions[index].rejection != ""
	})
	err := action.CheckSegments(append(path, value.Part{Text: word[start:]}))
	fields := strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(" \t\n;&|<>()'\"", r) })
	for i := 0; isNested && len(fields) > 1 && i < len(fields); i++ {
		err = cmp.Or(err, p.checkWordSegments(fields[i]))
	}
	return err
}

// joinWordParts returns a word's text without its quotes, with "$" for each expansion.
func joinWordParts(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			text += literalText(part)
		case *syntax.DblQuoted:
			text += joinWordParts(part.Parts)
		default:
			text += "$"
		}
	}
	return text
}

// markers are the words that replace a template's data parts while it is parsed.
type markers struct {
	template value.Template
	// prefix starts every marker, and occurs nowhere in the template.
	prefix string
}

func newMarkers(template value.Template) markers {
	m := markers{template, "ruflo"}
	for slices.ContainsFunc(template, func(part value.Part) bool {
		return part.Origin != value.OriginReference && strings.Contains(part.Text, m.prefix)
	}) {
		m.prefix += "X"
	}
	return m
}

// getMarker returns the marker of part i. Only trusted text may be part of a variable name, so other markers start
// with "+", which ends a name.
func (m markers) getMarker(i int) string {
	if m.template[i].Trusted {
		return m.prefix + strconv.Itoa(i) + "_"
	}
	return "+" + m.prefix + strconv.Itoa(i) + "_"
}

// render returns the template's text with a marker for each data part whose index is not in inserted, which is sorted.
func (m markers) render(inserted []int) string {
	var text strings.Builder
	for i, part := range m.template {
		if _, isInserted := slices.BinarySearch(inserted, i); isInserted || part.Origin == value.OriginLiteral {
			text.WriteString(part.Text)
		} else {
			text.WriteString(m.getMarker(i))
		}
	}
	return text.String()
}

// forEachMarker calls visit with the index of the part of each marker in text, and the offset of the marker's stem.
func (m markers) forEachMarker(text string, visit func(index, offset int)) {
	for offset := 0; ; offset += len(m.prefix) {
		found := strings.Index(text[offset:], m.prefix)
		if found < 0 {
			return
		}
		offset += found
		digits, _, _ := strings.Cut(text[offset+len(m.prefix):], "_")
		if index, err := strconv.Atoi(digits); err == nil && index >= 0 && index < len(m.template) {
			visit(index, offset)
		}
	}
}
