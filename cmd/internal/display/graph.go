package display

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/ruflo-engine/ruflo/engine"
)

// maxListedNeeds is the maximum number of a step's needs that a table lists.
const maxListedNeeds = 8

func formatNeeds(needs []string) string {
	if len(needs) <= maxListedNeeds {
		return strings.Join(needs, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(needs[:maxListedNeeds/2], ", "), len(needs)-maxListedNeeds/2)
}

func describeConditions(step *engine.Step) string {
	var needs, when string
	if len(step.Needs) > 0 {
		needs = "after " + formatNeeds(step.Needs)
	}
	if step.When == engine.WhenFalse {
		when = "never: when is False"
	} else if step.When != "" {
		when = "if its condition holds"
	}
	role := map[engine.Role]string{engine.RoleOnSuccess: "if the run succeeds", engine.RoleOnFailure: "if the run fails"}[step.Role]
	runOn := map[engine.RunOn]string{engine.OnAlways: "whatever happens", engine.OnFailure: "if one fails",
		engine.OnNoFailure: "if none fails", engine.OnAnySuccess: "if none fails and one succeeds"}[step.RunOn]
	return joinNonEmpty("; ", needs, cmp.Or(role, runOn), when)
}

// PrintGraph lists the steps of flow in declaration order, with their needs and conditions.
func (p *Page) PrintGraph(flow *engine.Flow) {
	p.Printf("%s", joinNonEmpty(": ", p.ApplyAttribute(Bold, EscapeLine(flow.Settings.Name)), EscapeText(flow.Settings.Description)))
	rows := make([][]Cell, len(flow.Steps))
	for i, step := range flow.Steps {
		action := step.Action
		if step.Undo != nil {
			action += " +undo"
		}
		if step.Cleanup != nil {
			action += " +cleanup"
		}
		runs := joinNonEmpty("  # ", cmp.Or(describeConditions(step), "at the start"), step.Description)
		rows[i] = []Cell{{Text: step.Name}, {action, Cyan}, {Text: runs}}
	}
	untruncated := *p
	untruncated.Columns = 0 // disables truncation, so that every need is visible
	untruncated.PrintTable([]string{"STEP", "ACTION", "RUNS"}, rows)
}

func (p *Page) PrintMermaid(flow *engine.Flow) {
	p.Printf("flowchart TD")
	indexes := make(map[string]int, len(flow.Steps))
	for i, step := range flow.Steps {
		p.Printf(`  s%d["%s"]`, i, joinNonEmpty("<br>", escapeMermaid(step.Name), escapeMermaid(step.Description)))
		indexes[step.Name] = i
	}
	for i, step := range flow.Steps {
		arrow := "-->"
		if step.When != "" {
			arrow = "-.->"
		}
		if step.RunOn != engine.OnSuccess {
			arrow += "|" + string(step.RunOn) + "|"
		}
		for _, need := range step.Needs {
			p.Printf("  s%d %s s%d", indexes[need], arrow, i)
		}
	}
}

// escapeMermaid replaces every possible Mermaid markup character in text with an entity.
func escapeMermaid(text string) string {
	var out strings.Builder
	for _, r := range EscapeLine(text) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -_./,", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}

// PrintDot prints the graph in the Graphviz DOT language.
func (p *Page) PrintDot(flow *engine.Flow) {
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	text := func(s string) string { return escaper.Replace(EscapeLine(s)) }
	p.Printf("digraph \"%s\" {\n  node [shape=box, style=rounded];", text(flow.Settings.Name))
	for _, step := range flow.Steps {
		p.Printf(`  "%s" [label="%s"];`, text(step.Name), joinNonEmpty(`\n`, text(step.Name), text(step.Description)))
	}
	for _, step := range flow.Steps {
		var attributes []string
		if step.When != "" {
			attributes = append(attributes, "style=dashed")
		}
		if step.RunOn != engine.OnSuccess {
			attributes = append(attributes, "label="+string(step.RunOn))
		}
		suffix := ""
		if attributes != nil {
			suffix = " [" + strings.Join(attributes, ", ") + "]"
		}
		for _, need := range step.Needs {
			p.Printf(`  "%s" -> "%s"%s;`, text(need), text(step.Name), suffix)
		}
	}
	p.Printf("}")
}

// PrintParams lists params in command-line syntax.
func (p *Page) PrintParams(params []engine.Param) {
	rows := make([][]Cell, len(params))
	for i, param := range params {
		defaultText, choices := "required", ""
		if param.Default != nil {
			defaultText = "default " + formatValue(param.Default)
		}
		if len(param.Choices) > 0 {
			choices = "one of " + formatValue(param.Choices)
		}
		rows[i] = []Cell{
			{Text: "  -p " + param.Name + "=" + strings.ToUpper(param.Type)},
			{Text: joinNonEmpty(" ", param.Help, "("+joinNonEmpty("; ", choices, defaultText)+")")},
		}
	}
	p.PrintTable(nil, rows)
}
