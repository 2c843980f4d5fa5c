package runs

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/secret"
)

// EvaluationError wraps the error of a start that failed because of its flow or its parameters.
type EvaluationError struct {
	File string
	Err  error
}

func (e EvaluationError) Error() string { return e.Err.Error() }
func (e EvaluationError) Unwrap() error { return e.Err }

// EnvironmentError wraps the error of a start that failed because a .env file of the flow in File is invalid.
type EnvironmentError struct {
	File string
	Err  error
}

func (e EnvironmentError) Error() string { return e.Err.Error() }
func (e EnvironmentError) Unwrap() error { return e.Err }

// wrapEnvironmentError returns submitErr, as an EnvironmentError if the environment of file cannot be read.
func wrapEnvironmentError(file string, submitErr error) error {
	if submitErr == nil {
		return nil
	}
	if _, err := secret.ReadEnvironment(filepath.Dir(file)); err != nil {
		return EnvironmentError{file, submitErr}
	}
	return submitErr
}

// RecordUnevaluated stores run as failed with cause, the error of its flow, unless its ID is in use. settings are
// those of the flow's last successful evaluation, if they are known.
func (s *Service) RecordUnevaluated(ctx context.Context, run engine.RunInfo, params engine.Params, settings engine.Settings, cause error) error {
	run.Started = s.Now().Round(0)
	err := s.RecordFailure(ctx, engine.Summary{RunInfo: run, Status: engine.Failed, Updated: run.Started, Error: MaskError(run.File, cause), Unevaluated: true, GivenParams: params})
	if errors.Is(err, backend.ErrExists) {
		return nil
	} else if err != nil {
		return err
	}
	return s.ApplyRetention(ctx, run.Flow, settings)
}

// MaskError returns the text of an error from evaluating file, without the credentials of that file's environment.
func MaskError(file string, cause error) string {
	environment, _ := secret.ReadEnvironment(filepath.Dir(file)) // after an error, it has the variables read so far
	return secret.NewMask(&engine.Flow{}, environment).Text(cause.Error())
}

// maskedError wraps cause, and has its masked text.
type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

// NewMaskedError returns an error that wraps cause, and whose text is that of MaskError.
func NewMaskedError(file string, cause error) error {
	return maskedError{MaskError(file, cause), cause}
}

// FindFlowName returns the flow name of the latest run of file, or defaultName if it has no run.
func (s *Service) FindFlowName(ctx context.Context, file, defaultName string) (name string, err error) {
	latest, err := s.List(ctx, backend.Filter{File: file, Limit: 1})
	if len(latest) > 0 {
		name = latest[0].Flow
	}
	return cmp.Or(name, defaultName), err
}
