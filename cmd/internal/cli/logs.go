package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

func newLogsCommand() *command {
	return &command{
		name: "logs", operands: []string{"[RUN]", "[STEP]"}, summary: "Print a run's log, or what one step printed",
		details: runForms + " Without RUN it takes the last run.",
		flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "keep printing until the run stops"},
			&cli.IntFlag{Name: "attempt", Usage: "print only attempt `N`, counting from 1"},
			&cli.BoolFlag{Name: "json", Usage: "print one JSON object for each entry"},
		},
		run: printLogs,
	}
}

func printLogs(c *commandContext) error {
	if c.IsSet("attempt") && c.Int("attempt") == 0 {
		return errors.New("--attempt is 0; expected at least 1")
	}
	run, step, err := c.resolveRunAndStep()
	if err != nil {
		return err
	}
	log := &logPrinter{commandContext: c, step: step, attempt: c.Int("attempt"), json: c.Bool("json"), follow: c.Bool("follow")}
	// An active run may still create the step or the attempt.
	if step != "" && (!log.follow || runs.IsResumable(run) || run.Status.Ended()) {
		if err := log.checkStep(run.ID); err != nil {
			return err
		}
	}
	log.lines.Emit = log.printOutput
	err = c.service.Logs(c.ctx, run.ID, log.follow, log.printEntry)
	log.lines.Close()
	if err == nil && log.lastAttempt == 0 && step != "" && !log.json {
		printNotice(fmt.Sprintf("Step %s printed nothing. For its result: %s", step, c.formatCommand("show", run.ID, step)))
	}
	return c.ignoreWriteError(err)
}

// logPrinter prints the log entries that match the command's filters.
type logPrinter struct {
	*commandContext
	step         string
	attempt      int
	json, follow bool
	lines        display.Lines
	// lastAttempt is the attempt of step whose output was printed last.
	lastAttempt int
}

func (l *logPrinter) checkStep(id string) error {
	report, err := l.service.Report(l.ctx, id)
	if err != nil {
		return err
	}
	step, err := findStep(report, l.step)
	if err != nil {
		return err
	}
	if l.attempt > step.Attempts {
		return fmt.Errorf("step %s has no attempt %d; it made %s", l.step, l.attempt, display.FormatCount(step.Attempts, "attempt"))
	}
	return nil
}

func (l *logPrinter) printEntry(entry engine.LogEntry) error {
	ofStep := l.step == "" || entry.Step == l.step || strings.HasPrefix(entry.Step, l.step+"/")
	switch {
	case !ofStep || l.attempt != 0 && entry.Attempt != l.attempt:
		return nil
	case l.json:
		if err := view.Write(l.stdout.Out, entry); err != nil {
			return err
		}
	case entry.Stream != "":
		l.lines.Add(entry)
	default:
		l.lines.End(entry.Step)
		l.printEvent(entry)
	}
	if l.follow {
		return l.stdout.Out.Flush()
	}
	_, err := l.stdout.Out.Write(nil) // returns the error of any earlier write
	return err
}

// printEvent prints an engine message. When filtering by step, it prints only problems, on stderr, to keep them
// apart from the step's output.
func (l *logPrinter) printEvent(entry engine.LogEntry) {
	if entry.Step != "" {
		entry.Message = entry.Step + ": " + entry.Message
	}
	color := map[string]display.Attribute{"error": display.Red, "warn": display.Yellow}[entry.Level]
	if l.step == "" {
		l.stdout.Printf("%s %s", l.formatTime(entry), l.stdout.ApplyAttribute(color, display.EscapeText(entry.Message)))
	} else if color != "" {
		l.printStderr(entry.Message)
	}
}

func (l *logPrinter) printOutput(line engine.LogEntry) {
	if l.step == "" {
		l.stdout.Printf("%s %s %s", l.formatTime(line), l.stdout.ApplyAttribute(display.Cyan, display.EscapeLine(line.Step)+" |"), line.Message)
		return
	}
	if line.Step != l.step {
		line.Message = l.stdout.ApplyAttribute(display.Cyan, display.EscapeLine(line.Step)+" |") + " " + line.Message
	} else if line.Attempt > max(l.lastAttempt, 1) && l.attempt == 0 {
		l.printStderr(fmt.Sprintf("attempt %d", line.Attempt))
	}
	l.lastAttempt = max(l.lastAttempt, line.Attempt, 1)
	l.stdout.Printf("%s", line.Message)
}

// printStderr prints to stderr, in order with stdout.
func (l *logPrinter) printStderr(text string) {
	if l.stdout.Out.Flush() == nil {
		printNotice("-- " + text)
	}
}

func (l *logPrinter) formatTime(entry engine.LogEntry) string {
	return l.stdout.ApplyAttribute(display.Faint, entry.Time.Local().Format(time.TimeOnly+".000"))
}
