package display

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

const (
	refreshInterval = 100 * time.Millisecond
	// maxPendingBytes is the buffer size above which a slow reader blocks the run.
	maxPendingBytes = 1 << 20
	// readerTimeout limits that blocking. Lines are then dropped, so that an idle pager cannot delay a timeout or a
	// cancel.
	readerTimeout = 2 * time.Second
)

// renderer is an output format for progress: plainRenderer or liveRenderer.
type renderer interface {
	// addEvent appends the line for e, if there is one, to pending.
	addEvent(pending []byte, e event) []byte
	// renderFrame returns the bytes to write, including pending.
	renderFrame(pending []byte, counts engine.Progress, last bool) []byte
}

// event is an engine.Change with its display text.
type event struct {
	engine.Change
	label, detail string
	attribute     Attribute
	// notable is true if the event gets its own line in the live display.
	notable bool
}

// Progress is the observer that displays an active run. It buffers lines and writes them every refreshInterval, so a
// step causes no system call.
type Progress struct {
	file    *os.File
	style   Style
	verbose bool
	// hasReader is false for a regular file, whose writes do not block on a reader.
	hasReader bool
	command   func(name string, args ...string) string
	// flushRequests requests a frame immediately. It is received only between writes.
	flushRequests chan struct{}
	stop          chan struct{}
	stopped       sync.WaitGroup

	mutex    sync.Mutex
	renderer renderer
	pending  []byte
	lines    Lines
	runID    string
	counts   func() engine.Progress
	// stalled is true while lines are dropped because the reader timed out.
	stalled bool
}

// NewProgress starts a display on file. If verbose is true, it includes step output. command is as in [Page].
func NewProgress(file *os.File, verbose bool, command func(string, ...string) string) *Progress {
	p := &Progress{file: file, style: DetectStyle(file), verbose: verbose, command: command, renderer: plainRenderer{}}
	p.flushRequests, p.stop = make(chan struct{}), make(chan struct{})
	info, err := file.Stat()
	p.hasReader = err != nil || !info.Mode().IsRegular()
	if p.style.Columns > 0 {
		p.renderer = newLiveRenderer(func() Style { return DetectStyle(file) })
	}
	p.lines.Emit = func(entry engine.LogEntry) {
		p.pending = fmt.Appendf(p.pending, "%s %s\n", p.style.ApplyAttribute(Cyan, EscapeLine(entry.Step)+" |"), entry.Message)
	}
	p.stopped.Go(p.refreshLoop)
	return p
}

// Watch sets the function that returns the progress bar's counts.
func (p *Progress) Watch(counts func() engine.Progress) { p.updateBuffer(func() { p.counts = counts }) }

// Close writes the pending lines and clears the live display.
func (p *Progress) Close() {
	close(p.stop)
	p.stopped.Wait()
	p.updateBuffer(p.lines.Close)
	p.writeFrame(engine.Progress{}, true)
}

func (p *Progress) Began(run engine.RunInfo) {
	p.updateBuffer(func() {
		p.runID = run.ID
		p.pending = fmt.Appendf(p.pending, "Running %s as run %s\n", p.style.ApplyAttribute(Bold, EscapeLine(run.Flow)), EscapeLine(run.ID))
	})
}

func (p *Progress) Changed(change engine.Change) {
	p.updateBuffer(func() {
		p.lines.End(change.Step)
		p.pending = p.renderer.addEvent(p.pending, p.describeChange(change))
	})
}

// Output displays entry in verbose mode.
func (p *Progress) Output(entry engine.LogEntry) {
	if !p.verbose {
		return
	}
	if entry.Stream == "" {
		entry.Message += "\n"
	}
	p.updateBuffer(func() { p.lines.Add(entry) })
}

func (p *Progress) Notice(text string) {
	p.updateBuffer(func() { p.pending = append(append(p.pending, EscapeText(strings.TrimRight(text, "\n"))...), '\n') })
}

func (p *Progress) describeChange(change engine.Change) event {
	e := event{Change: change, label: string(change.Status), attribute: selectStatusColor(change.Status)}
	e.detail = EscapeLine(joinNonEmpty("; ", extractFirstLine(change.Error), change.Reason))
	switch {
	case change.Redo:
		e.label, e.attribute, e.notable = "redo", Yellow, true
	case change.Kept:
		e.label = "kept"
	case change.Cached:
		e.label = "cached"
	case change.Status == engine.Failed:
		e.notable = true
		if change.Allowed {
			e.attribute, e.detail = Yellow, e.detail+" (allowed)"
		}
	case change.Status == engine.Waiting && change.Signal != "":
		e.notable = true
		e.detail = EscapeLine(cmp.Or(change.Prompt, change.Reason)) + "\n  " + p.command("signal", buildSignalArguments(p.runID, change.Step, change.Signal, change.Prompt)...)
	case change.AwaitsPool:
		e.notable = true
	case !change.Status.Ended() && change.Error != "":
		e.label, e.notable = "retrying", true
	case change.Status == engine.Running && change.Attempt > 1:
		e.detail = joinNonEmpty("; ", fmt.Sprintf("attempt %d", change.Attempt), e.detail)
	}
	return e
}

func (p *Progress) updateBuffer(change func()) {
	p.mutex.Lock()
	before := len(p.pending)
	if change(); p.stalled {
		p.pending = p.pending[:before]
	}
	full := len(p.pending) > maxPendingBytes && !p.stalled
	p.mutex.Unlock()
	if !full {
		return
	}
	var timeout <-chan time.Time
	if p.hasReader {
		timeout = time.After(readerTimeout)
	}
	select {
	case p.flushRequests <- struct{}{}:
	case <-p.stop:
	case <-timeout:
		p.mutex.Lock()
		p.stalled = len(p.pending) > maxPendingBytes
		p.mutex.Unlock()
	}
}

func (p *Progress) refreshLoop() {
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	for {
		var counts engine.Progress
		select {
		case <-p.stop:
			return
		case <-p.flushRequests: // the back end is blocked in a call to p, so do not query its counts
		case <-ticker.C:
			counts = p.readCounts()
		}
		p.writeFrame(counts, false)
	}
}

func (p *Progress) readCounts() engine.Progress {
	p.mutex.Lock()
	read := p.counts
	p.mutex.Unlock()
	if read == nil {
		return engine.Progress{}
	}
	return read()
}

func (p *Progress) writeFrame(counts engine.Progress, last bool) {
	p.mutex.Lock()
	if p.stalled {
		p.pending = fmt.Appendf(p.pending, "… lines were dropped because the output was not being read; full log: %s\n", p.command("logs", p.runID))
	}
	frame := p.renderer.renderFrame(p.pending, counts, last)
	p.pending, p.stalled = nil, false
	p.mutex.Unlock()
	if len(frame) > 0 {
		_, _ = p.file.Write(frame) // a closed reader must not fail the run
	}
}

// appendEvent appends "label step (time): detail" to line.
func appendEvent(line []byte, style Style, e event) []byte {
	const labelColumns = len("cancelled ")
	line = append(line, style.ApplyAttribute(e.attribute, e.label)...)
	line = append(line, strings.Repeat(" ", max(labelColumns-len(e.label), 1))...)
	line = append(line, EscapeLine(e.Step)...)
	if e.Duration > 0 {
		line = append(append(append(line, " ("...), FormatDuration(e.Duration)...), ')')
	}
	if e.detail != "" {
		line = append(append(line, ": "...), e.detail...)
	}
	return append(line, '\n')
}

// plainRenderer prints one line per event, for logs and pipes.
type plainRenderer struct{}

func (plainRenderer) addEvent(pending []byte, e event) []byte {
	isInstantaneous := e.Status == engine.Running && e.Kind != engine.KindWork && e.Kind != engine.KindSubflow
	if !e.notable && (isInstantaneous || e.Kept || e.Status == engine.Pending) {
		return pending
	}
	return appendEvent(append(time.Now().AppendFormat(pending, time.TimeOnly), ' '), Style{}, e)
}

func (plainRenderer) renderFrame(pending []byte, _ engine.Progress, _ bool) []byte { return pending }
