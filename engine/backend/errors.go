package backend

import (
	"errors"
	"fmt"

	"github.com/ruflo-engine/ruflo/engine"
)

// Sentinel errors. They are returned wrapped, with details.
var (
	ErrNotFound = errors.New("no such run")
	// ErrConflict is a request that the run's status does not allow.
	ErrConflict = errors.New("the run's status does not allow it")
	// ErrActive is the ErrConflict for resuming a run that has a process.
	ErrActive = fmt.Errorf("the run is active: %w", ErrConflict)
	// ErrExists is the error for submitting a new run whose ID is in use.
	ErrExists = errors.New("the run ID is in use")
)

// NewNotFoundError is the error for an id that no run has.
func NewNotFoundError(id string) error {
	return fmt.Errorf("%w: %q; `ruflo history` lists them", ErrNotFound, id)
}

// detailedError replaces the message of its cause.
type detailedError struct {
	message string
	cause   error
}

func (e detailedError) Error() string { return e.message }
func (e detailedError) Unwrap() error { return e.cause }

// Conflictf returns an ErrConflict with the formatted message.
func Conflictf(format string, args ...any) error {
	return detailedError{fmt.Sprintf(format, args...), ErrConflict}
}

// NotFoundf returns an ErrNotFound with the formatted message, for something other than a run.
func NotFoundf(format string, args ...any) error {
	return detailedError{fmt.Sprintf(format, args...), ErrNotFound}
}

// NewActiveError returns the error for resuming a run that has a process.
func NewActiveError(id string) error {
	return detailedError{fmt.Sprintf("run %[1]s is still running; follow it with `ruflo logs %[1]s --follow`, or stop it with `ruflo cancel %[1]s`", id), ErrActive}
}

// NewSignalError returns the error for a signal to a run that cannot continue.
func NewSignalError(id string, status engine.Status) error {
	return Conflictf("run %s has already ended (%s), so nothing would read the signal", id, status)
}
