package lang

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// maxResolveErrors limits the errors that are reported for one file.
const maxResolveErrors = 20

// Error is an evaluation error, formatted for the user.
type Error struct {
	// Position is "file:line:column", "file", or empty.
	Position string
	Message  string
	Hints    []string
	// Param names the flow parameter that caused the error, if that is known.
	Param string
	// Location is Position in parts, and Stack has the positions of the enclosing calls, outermost first.
	Location Position
	Stack    []Position
	// Others are the file's further errors of name resolution.
	Others []*Error
	// excerpt is the source line with a caret under the column.
	excerpt string
	callers []string
	cause   error
}

func (e *Error) Unwrap() error { return e.cause }

// LineHasWord reports whether the source line of e contains word as a whole identifier.
func (e *Error) LineHasWord(word string) bool {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }
	return slices.Contains(strings.FieldsFunc(e.excerpt, isSeparator), word)
}

// Nest converts e, the error of a simulated flow, to an error of the call that evaluated that flow.
func (e *Error) Nest() error {
	nested := &HintedError{Message: e.Message, Hints: e.Hints}
	if e.Position != "" {
		nested.Details = append([]string{"in the flow, at " + e.Position + e.excerpt}, e.callers...)
	}
	return nested
}

func (e *Error) Error() string {
	var out strings.Builder
	if e.Position != "" {
		out.WriteString(e.Position + ": ")
	}
	out.WriteString(e.Message + e.excerpt)
	for _, caller := range e.callers {
		out.WriteString("\n  " + caller)
	}
	for _, hint := range e.Hints {
		out.WriteString("\n  hint: " + hint)
	}
	return strings.Map(replaceControlCharacter, out.String())
}

// replaceControlCharacter prevents source text from injecting terminal escape sequences.
func replaceControlCharacter(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
}

// HintedError is an error with suggested fixes.
type HintedError struct {
	Message string
	Hints   []string
	// Details are printed below the source excerpt.
	Details []string
}

func NewError(message string, hints ...string) error {
	return &HintedError{Message: message, Hints: hints}
}

func (a *HintedError) Error() string { return a.Message }

// Position is a source position. Line is 0 for a whole file.
type Position struct {
	File         string
	Line, Column int32
}

func PositionOf(position syntax.Position) Position {
	return Position{position.Filename(), position.Line, position.Col}
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// positionedError is an error whose position overrides the current call stack.
type positionedError struct {
	error
	position Position
}

func (p Position) Wrap(err error) error { return &positionedError{err, p} }

func (p *positionedError) Unwrap() error { return p.error }

// loadError marks the cause of a failed load statement, which the interpreter wraps in its own message.
type loadError struct{ error }

func (e loadError) Unwrap() error { return e.error }

// WrapLoadError marks err, unless it is nil, as the failure of a load statement.
func WrapLoadError(err error) error {
	if err == nil {
		return nil
	}
	return loadError{err}
}

// Diagnoser converts errors to messages for one set of source files.
type Diagnoser struct {
	// GetSource returns the text of the File with this name, or "".
	GetSource func(fileName string) string
	// FindLoad returns the load statement that imports name from the standard library, or "".
	FindLoad    func(name string) string
	Predeclared starlark.StringDict
}

// Diagnose returns err with its position, call stack and hints. stopped, unless
// nil, is the reason that the thread was cancelled, and replaces err's message.
func (d Diagnoser) Diagnose(err, stopCause error) *Error {
	stack, cause := unwrapEvalError(err)
	if stopCause != nil {
		cause = stopCause
	}
	position, message, hasPosition := locateError(cause)
	if !hasPosition && len(stack) > 0 {
		position, stack = PositionOf(stack[len(stack)-1].Pos), stack[:len(stack)-1]
	}
	if _, ok := errors.AsType[*positionedError](cause); ok {
		stack = nil
	}
	line := getLine(d.GetSource(position.File), position.Line)
	report := &Error{Position: position.String(), excerpt: formatExcerpt(line, position), callers: formatCallers(stack), cause: cause}
	if hinted := (*HintedError)(nil); errors.As(cause, &hinted) {
		report.Message, report.Hints = message, hinted.Hints
		report.callers = slices.Concat(hinted.Details, report.callers)
	} else {
		report.Message, report.Hints = d.addHints(message, line, position)
	}
	report.Location = position
	for _, frame := range stack {
		report.Stack = append(report.Stack, PositionOf(frame.Pos))
	}
	if resolveErrs, ok := errors.AsType[resolve.ErrorList](cause); ok {
		for _, other := range resolveErrs[1:min(len(resolveErrs), maxResolveErrors)] {
			report.Others = append(report.Others, d.Diagnose(resolve.ErrorList{other}, nil))
		}
	}
	return report
}

// unwrapEvalError returns the innermost call stack of err, without builtin frames, and its root cause.
func unwrapEvalError(err error) (stack []starlark.CallFrame, cause error) {
	cause = err
	for failure := (*starlark.EvalError)(nil); errors.As(cause, &failure); {
		stack, cause = failure.CallStack, failure.Unwrap()
	}
	if failedLoad, ok := errors.AsType[loadError](cause); ok {
		cause = failedLoad.error
	}
	return slices.DeleteFunc(slices.Clone(stack), func(f starlark.CallFrame) bool { return f.Pos.Filename() == BuiltinFile }), cause
}

// locateError returns the position of err, if err has its own, and its message without that position.
func locateError(err error) (position Position, message string, hasPosition bool) {
	if positioned, ok := errors.AsType[*positionedError](err); ok {
		return positioned.position, err.Error(), true
	} else if syntaxErr, ok := errors.AsType[syntax.Error](err); ok {
		return PositionOf(syntaxErr.Pos), syntaxErr.Msg, true
	} else if resolveErrs, ok := errors.AsType[resolve.ErrorList](err); ok {
		return PositionOf(resolveErrs[0].Pos), resolveErrs[0].Msg, true
	}
	return Position{}, err.Error(), false
}

func getLine(text string, lineNumber int32) string {
	if lines := strings.Split(text, "\n"); lineNumber > 0 && int(lineNumber) <= len(lines) {
		return lines[lineNumber-1]
	}
	return ""
}

func formatExcerpt(line string, position Position) string {
	if strings.TrimSpace(line) == "" {
		return ""
	}
	const contextWidth = 100
	runes := []rune(line)
	column := min(max(int(position.Column)-1, 0), len(runes))
	from, to := max(column-contextWidth, 0), min(column+contextWidth, len(runes))
	indent := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, string(runes[from:column]))
	number := fmt.Sprint(position.Line)
	return fmt.Sprintf("\n  %s | %s\n  %*s | %s^", number, string(runes[from:to]), len(number), "", indent)
}

func formatCallers(stack []starlark.CallFrame) (lines []string) {
	const maxCallers = 8
	for _, frame := range slices.Backward(stack) {
		lines = append(lines, "reached from "+frame.Pos.String())
	}
	if lines = slices.Compact(lines); len(lines) > maxCallers {
		lines = slices.Replace(lines, maxCallers-2, len(lines)-1, "...")
	}
	return lines
}

// Truncate limits the length of text for use in an error message.
func Truncate(text string) string {
	const maxBytes = 80
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "..."
}
