package cli

import (
	"fmt"
	"os"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
)

// outputStreams are the buffered streams of a command: stdout for results, stderr for diagnostics.
type outputStreams struct{ stdout, stderr *display.Page }

// printJSON prints a result for --json. A failed write is reported by finish.
func (c *outputStreams) printJSON(document any) error {
	return c.ignoreWriteError(view.WriteIndented(c.stdout.Out, document))
}

// ignoreWriteError returns nil if err is caused by a closed or full stdout, which finish reports.
func (c *outputStreams) ignoreWriteError(err error) error {
	if err != nil && c.stdout.Out.Flush() != nil {
		return nil
	}
	return err
}

// printNotice writes text to stderr, unbuffered.
func printNotice(text string) { fmt.Fprintln(os.Stderr, display.EscapeText(text)) }
