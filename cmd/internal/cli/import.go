package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/cmd/internal/crontab"
	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

func newImportCommand() *command {
	return &command{name: "import", summary: "Convert another tool's jobs to flows", subcommands: []*command{{
		name: "crontab", operands: []string{"CRONTAB"}, summary: "Write a flow for each entry of a crontab",
		details: `CRONTAB is a file, or "-" for standard input, as in: crontab -l | ruflo import crontab -
Nothing is overwritten, and the crontab stays installed.

Exit status: 0 if everything was converted, 1 if not, 2 if nothing could be read.`,
		flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: ".", Usage: "write the flows in `DIR`, not the current directory"},
			&cli.BoolFlag{Name: "system", Usage: "the entries have a user column, as in /etc/crontab and cron.d"},
			&cli.StringFlag{Name: "user", Usage: "convert the system entries of `USER`, who will run ruflo, not yours"},
			jsonFlag(),
		},
		run: importCrontab,
	}}}
}

// importResult is the JSON that import prints.
type importResult struct {
	Created      []string        `json:"created"`
	Kept         []string        `json:"kept"`
	NotConverted []importMessage `json:"not_converted"`
	Notes        []importMessage `json:"notes"`
}

// importMessage is about the entry at Line.
type importMessage struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// crontabImport is the state of one import.
type crontabImport struct {
	*commandContext
	result importResult
	// dir is the absolute output directory.
	dir       string
	usedNames map[string]bool
	// conflicts has, by suggested name, the error for an existing file. It also applies to the later entries
	// with that name, since that file may be the flow of one of them.
	conflicts map[string]error
	// recipients maps flow names to addresses, and firstMailLine is the first entry that has any.
	recipients    value.Dict
	firstMailLine int
}

func importCrontab(c *commandContext) error {
	entries, err := readCrontab(c)
	if err != nil {
		return err
	}
	i := &crontabImport{
		commandContext: c, dir: c.resolvePath(c.String("output")),
		usedNames: map[string]bool{"project": true}, conflicts: map[string]error{},
	}
	for _, entry := range entries {
		if err := i.convertEntry(entry); err != nil {
			addImportMessage(&i.result.NotConverted, entry.Line, err.Error())
		}
	}
	if err := i.writeProject(); err != nil {
		addImportMessage(&i.result.NotConverted, i.firstMailLine, err.Error())
	}
	if err := i.printResult(); err != nil || len(i.result.NotConverted) == 0 {
		return err
	}
	return exitError{status: exitFailed}
}

func readCrontab(c *commandContext) ([]crontab.Entry, error) {
	path := c.Args().First()
	content, err := readOperand(path)
	if err != nil {
		return nil, err
	}
	text, err := lang.DecodeSource(content)
	if err != nil {
		return nil, err
	}
	absolutePath := host.Resolve(c.cwd, path)
	isSystem := c.IsSet("user") || absolutePath == "/etc/crontab" || filepath.Base(filepath.Dir(absolutePath)) == "cron.d" && path != stdinOperand
	if c.IsSet("system") {
		isSystem = c.Bool("system")
	}
	entries := crontab.Parse(strings.ReplaceAll(text, "\r", "\n"), isSystem)
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s has no entries", path)
	}
	for _, entry := range entries {
		if word, rest := crontab.CutWord(entry.Command); !isSystem && !c.IsSet("system") && rest != "" && isUserName(word) {
			return nil, fmt.Errorf("%s:%d: %s is a user, but may also be a program; pass --system if the entries have a user column, or else --system=false", path, entry.Line, word)
		}
	}
	return entries, nil
}

func isUserName(name string) bool {
	_, err := user.Lookup(name)
	return err == nil
}

// checkUser rejects another user's entry, because its flow would run with other permissions.
func (i *crontabImport) checkUser(entry crontab.Entry) error {
	name := i.String("user")
	if current, err := user.Current(); err == nil {
		name = cmp.Or(name, current.Username)
	}
	if entry.User == "" || entry.User == name {
		return nil
	}
	return fmt.Errorf("it runs as the user %s; import it with --user %s into a directory that this user serves", entry.User, quoteShellWord(entry.User))
}

func (i *crontabImport) convertEntry(entry crontab.Entry) error {
	if err := cmp.Or(entry.Err, i.checkUser(entry)); err != nil {
		return err
	}
	suggestedName := entry.SuggestName()
	if err := i.conflicts[suggestedName]; err != nil {
		return err
	}
	name := i.reserveName(suggestedName)
	err := i.writeSource(name+".star", entry.FormatFlow(name))
	if errors.Is(err, os.ErrExist) {
		i.conflicts[suggestedName] = fmt.Errorf("%s.star exists with other content; to import this entry, use another --output", name)
		return i.conflicts[suggestedName]
	} else if err != nil {
		return err
	}
	for _, note := range entry.ListNotes() {
		i.addNote(entry.Line, note)
	}
	addresses, err := entry.ListRecipients()
	if len(addresses) > 0 {
		i.recipients = append(i.recipients, value.Entry{Key: name, Value: value.Strings(addresses)})
		i.firstMailLine = cmp.Or(i.firstMailLine, entry.Line)
	}
	return err
}

// reserveName returns suggestedName, with a number if an earlier entry has it.
func (i *crontabImport) reserveName(suggestedName string) string {
	name := suggestedName
	for number := 2; i.usedNames[name]; number++ {
		name = fmt.Sprintf("%s-%d", suggestedName, number)
	}
	i.usedNames[name] = true
	return name
}

func (i *crontabImport) writeProject() error {
	if len(i.recipients) == 0 {
		return nil
	}
	source, existing := crontab.FormatProject(i.recipients), host.FindProjectFile(i.dir)
	err := os.ErrExist // a project file in i.dir would hide the one above it
	if existing == "" || filepath.Dir(existing) == i.dir {
		err = i.writeSource(host.ProjectFileName, source)
	}
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("MAILTO: %s exists; merge this into it:\n%s", display.ShortenPath(i.cwd, cmp.Or(existing, filepath.Join(i.dir, host.ProjectFileName))), source)
	} else if err == nil {
		i.addNote(i.firstMailLine, "MAILTO gets an alert when a run fails, not each run's output; set SMTP_URL in .env")
	}
	return err
}

// writeSource formats and validates source, and creates the file with this name unless it has that content already.
func (i *crontabImport) writeSource(name, source string) error {
	path := filepath.Join(i.dir, name)
	source, err := lang.Format(name, source)
	if err == nil && name != host.ProjectFileName {
		now := time.Now()
		_, err = starlark.Loader(builtins.All())(i.ctx, engine.LoadRequest{File: path, Time: now, Started: now, Describe: true, UnsavedFiles: map[string]string{path: source}})
	}
	if failure, ok := errors.AsType[*lang.Error](err); ok && filepath.Base(failure.Location.File) == name {
		return errors.New(failure.Message) // its position is in a file that does not exist
	} else if err != nil {
		return err
	}
	if content, err := os.ReadFile(path); err == nil && string(content) == source {
		i.result.Kept = append(i.result.Kept, path)
		return nil
	}
	if err := createPrivateFile(path, source); err != nil {
		return err
	}
	i.result.Created = append(i.result.Created, path)
	return nil
}

// createPrivateFile creates path, which must not exist. Like a crontab, it is readable only by its owner.
func createPrivateFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func addImportMessage(messages *[]importMessage, line int, message string) {
	*messages = append(*messages, importMessage{line, message})
}

// addNote adds a note, unless an earlier entry has the same.
func (i *crontabImport) addNote(line int, message string) {
	if !slices.ContainsFunc(i.result.Notes, func(note importMessage) bool { return note.Message == message }) {
		addImportMessage(&i.result.Notes, line, message)
	}
}

func (i *crontabImport) printResult() error {
	if i.Bool("json") {
		return i.printJSON(i.result)
	}
	for _, path := range i.result.Created {
		i.stdout.Printf("created %s", display.EscapeLine(display.ShortenPath(i.cwd, path)))
	}
	for _, path := range i.result.Kept {
		i.stdout.Printf("kept    %s", display.EscapeLine(display.ShortenPath(i.cwd, path)))
	}
	for _, note := range i.result.Notes {
		i.stdout.Printf("line %d: %s", note.Line, display.EscapeText(note.Message))
	}
	for _, failure := range i.result.NotConverted {
		i.stdout.Printf("line %d: %s %s", failure.Line, i.stdout.ApplyAttribute(display.Red, "not converted:"), display.EscapeText(failure.Message))
	}
	if len(i.result.Created) > 0 {
		i.stdout.Printf("")
		i.stdout.SuggestCommand("Remove the converted entries from the crontab, then start their schedules", "serve", display.ShortenPath(i.cwd, i.dir))
	}
	return nil
}
