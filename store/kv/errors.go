package kv

import (
	"fmt"
	"strings"
	"syscall"
)

// CorruptionError reports stored data that is invalid.
type CorruptionError struct{ detail string }

func (e *CorruptionError) Error() string { return e.detail }

// Corruptf returns a CorruptionError with the first line of the formatted message.
func Corruptf(format string, args ...any) error {
	detail, _, _ := strings.Cut(strings.TrimSpace(fmt.Sprintf(format, args...)), "\n")
	return &CorruptionError{detail}
}

// classifyError returns the system error that caused err, or else a CorruptionError. It matches text because
// Badger formats the cause into its message without wrapping it.
func classifyError(err error) error {
	if err == nil {
		return nil
	}
	systemErrors := []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EACCES, syscall.EPERM,
		syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EFBIG, syscall.ENOENT}
	for _, errno := range systemErrors {
		if strings.Contains(err.Error(), errno.Error()) {
			return fmt.Errorf("database: %w", errno)
		}
	}
	return Corruptf("%v", err)
}

// LostCommitsError reports that the database has Count fewer commits than were acknowledged. Deleting the file
// CounterPath accepts the loss.
type LostCommitsError struct {
	Count       uint64
	CounterPath string
}

func (e *LostCommitsError) Error() string {
	return fmt.Sprintf("state/*.mem was modified or deleted after a crash, and the last %d write(s) are lost", e.Count)
}
