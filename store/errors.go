package store

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/ruflo-engine/ruflo/store/kv"
)

var (
	// ErrAlive is the error of Locks.Claim for a run that is already claimed.
	ErrAlive = errors.New("the run is locked by a process")
	ErrEnded = errors.New("the run has ended")
	// ErrAnswered is the error of Signals.Send for a second signal to the same wait.
	ErrAnswered = errors.New("the wait has already been answered")
)

// wrapError adds the workspace path and a remedy to a system or database error.
func (s *Store) wrapError(err error) error {
	if err == nil {
		return nil
	}
	var corruption *kv.CorruptionError
	var lost *kv.LostCommitsError
	var errno syscall.Errno
	switch {
	case errors.As(err, &lost):
		return fmt.Errorf("the workspace %s is corrupt (%w), so steps that had finished may run again; restore it from a backup, or delete %s to continue with the remaining data",
			s.dir, lost, lost.CounterPath)
	case errors.As(err, &corruption):
		return fmt.Errorf("the workspace %s is corrupt (%s); restore it from a backup, or rename it to start with an empty history", s.dir, corruption)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("the disk of the workspace %s is full; free some space and retry (committed data is intact)", s.dir)
	case errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("the workspace %s is read-only or owned by another user (%w); fix its permissions, or select another with --dir or RUFLO_DIR", s.dir, err)
	case errors.As(err, &errno):
		return fmt.Errorf("cannot use the workspace %s: %w", s.dir, err)
	}
	return err
}
