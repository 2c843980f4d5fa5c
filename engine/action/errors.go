package action

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"
)

// Failure is an error with retry instructions.
type Failure struct {
	Err error
	// Permanent is true if the attempt must not be retried.
	Permanent bool
	// Code becomes engine.Outcome.Code.
	Code string
	// RetryAfter is the minimum delay before the next attempt.
	RetryAfter time.Duration
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Permanent marks err as non-retryable.
func Permanent(err error) error { return &Failure{Err: err, Permanent: true} }

// WithWarning appends warning, such as a possible side effect, to err. The warning is kept if a timeout error replaces err.
func WithWarning(err error, warning string) error { return &warningError{err, warning} }

type warningError struct {
	err     error
	warning string
}

func (e *warningError) Error() string { return e.err.Error() + "; " + e.warning }
func (e *warningError) Unwrap() error { return e.err }

// PreserveWarning returns replacement with the warning of original, if it has one.
func PreserveWarning(original, replacement error) error {
	if found, ok := errors.AsType[*warningError](original); ok {
		return WithWarning(replacement, found.warning)
	}
	return replacement
}

// RecoverPanic calls work and converts a panic to an error, so that a bug does not terminate the other runs of the process.
func RecoverPanic(work func() error) (err error) {
	defer func() {
		if panicValue := recover(); panicValue != nil {
			err = NewPanicError(panicValue)
		}
	}()
	return work()
}

// ErrInternal is wrapped by the error for a recovered panic.
var ErrInternal = errors.New("internal error in ruflo")

// NewPanicError returns the error for panicValue. It must be called from the deferred function that recovered.
func NewPanicError(panicValue any) error {
	if os.Getenv("GOTRACEBACK") != "" {
		return fmt.Errorf("%w: %v\n%s", ErrInternal, panicValue, debug.Stack())
	}
	return fmt.Errorf("%w: %v (GOTRACEBACK=1 prints the stack trace)", ErrInternal, panicValue)
}
