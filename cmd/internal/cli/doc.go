package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/flowtest"
)

func newDocCommand() *command {
	return &command{
		name: "doc", operands: []string{"[NAME|FILE]"}, summary: "Explain a builtin, or the functions of a library",
		details: `NAME is a builtin or a function of @std, such as http, file or paginate. FILE is
written as in load(): lib/x.star, @std/http.star, or @name for a whole library.
With neither, all that is built in is listed. No file is evaluated.`,
		flags: []cli.Flag{&cli.BoolFlag{Name: "markdown", Usage: "print a reference page"}, jsonFlag()},
		run:   printDoc,
	}
}

func printDoc(c *commandContext) error {
	subject := c.Args().First()
	chapters, err := findChapters(c, subject)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return c.printJSON(chapters)
	case c.Bool("markdown"):
		printMarkdown(c, chapters)
	case subject == "":
		printIndex(c, chapters)
	default:
		printChapters(c, chapters)
	}
	return nil
}

func findChapters(c *commandContext, subject string) ([]starlark.Chapter, error) {
	if strings.ContainsAny(subject, "@/") || strings.HasSuffix(subject, ".star") {
		return starlark.Document(c.ctx, c.cwd, subject, printNotice)
	}
	manual, err := starlark.Manual(c.ctx, builtins.All(), flowtest.ListBuiltins())
	if err != nil || subject == "" {
		return manual, err
	}
	var names []string
	var found []starlark.Chapter
	subject = strings.TrimSuffix(subject, "()")
	for _, chapter := range manual {
		chapter.Entries = slices.DeleteFunc(chapter.Entries, func(entry starlark.Entry) bool {
			names = append(names, entry.Name)
			return !strings.HasPrefix(entry.Name+".", subject+".") && !strings.HasPrefix(subject, entry.Name+".")
		})
		if len(chapter.Entries) > 0 {
			found = append(found, chapter)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("nothing built in is named %q%s\n\"ruflo doc\" lists the names; a library is given as FILE.star or @name", subject, formatSuggestion(subject, names))
	}
	return found, nil
}

func printIndex(c *commandContext, chapters []starlark.Chapter) {
	for _, chapter := range chapters {
		var rows [][]display.Cell
		for _, entry := range chapter.Entries {
			line, _, _ := strings.Cut(entry.Doc, "\n")
			sentence, _, _ := strings.Cut(line, ". ")
			rows = append(rows, []display.Cell{{Text: "  " + entry.Name, Attribute: display.Bold}, {Text: strings.TrimSuffix(sentence, ".")}})
		}
		c.stdout.Printf("%s:", chapter.Title)
		c.stdout.PrintTable(nil, rows)
		c.stdout.Printf("")
	}
	c.stdout.Printf(`"ruflo doc NAME" explains one of them.`)
}

func printChapters(c *commandContext, chapters []starlark.Chapter) {
	for i, chapter := range chapters {
		if i > 0 {
			c.stdout.Printf("")
		}
		c.stdout.Printf("%s", c.stdout.ApplyAttribute(display.Faint, display.EscapeText(strings.TrimSuffix(chapter.Title+": "+chapter.Doc, ": "))))
		for _, entry := range chapter.Entries {
			c.stdout.Printf("\n%s", c.stdout.ApplyAttribute(display.Bold, display.EscapeText(entry.Signature)))
			for line := range strings.Lines(display.EscapeText(entry.Doc)) {
				c.stdout.Printf("%s", strings.TrimRight("  "+line, " \n"))
			}
			printSection(c, "  Arguments", buildTermRows(entry.Params))
			printSection(c, "  Result", buildTermRows(entry.Fields))
		}
	}
}

func buildTermRows(terms []starlark.Term) (rows [][]display.Cell) {
	for _, term := range terms {
		rows = append(rows, []display.Cell{{Text: "    " + term.Name}, {Text: term.Doc}})
	}
	return rows
}

func printMarkdown(c *commandContext, chapters []starlark.Chapter) {
	c.stdout.Printf("# Reference\n\nThis page is the output of `ruflo doc --markdown`.")
	for _, chapter := range chapters {
		c.stdout.Printf("\n## %s\n\n%s", escapeMarkdown(chapter.Title), escapeMarkdown(chapter.Doc))
		for _, entry := range chapter.Entries {
			// A code block preserves the docstring's layout and examples.
			summary, rest, _ := strings.Cut(entry.Doc, "\n\n")
			c.stdout.Printf("\n### %s\n\n%s\n\n%s", escapeMarkdown(entry.Name), formatCodeBlock(entry.Signature), escapeMarkdown(summary))
			if rest != "" {
				c.stdout.Printf("\n%s", formatCodeBlock(rest))
			}
			if terms := slices.Concat(entry.Params, entry.Fields); len(terms) > 0 {
				c.stdout.Printf("\n| argument or .field | meaning |\n| --- | --- |")
				for _, term := range terms {
					c.stdout.Printf("| `%s` | %s |", term.Name, escapeMarkdown(term.Doc))
				}
			}
		}
	}
}

func formatCodeBlock(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "text\n" + display.EscapeText(text) + "\n" + fence
}

func escapeMarkdown(text string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "|", `\|`, "](", `]\(`).Replace(display.EscapeText(text))
}
