package staged

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// SaveOutput atomically replaces target with what write produces, and makes it the attempt's output.
func SaveOutput(attempt *action.Attempt, target string, write func(io.Writer) (int64, error)) (int64, error) {
	file, err := Create(attempt, target, 0o666)
	if err != nil {
		return 0, err
	}
	defer file.Discard()
	hash, writer := sha256.New(), &writebackWriter{file: file.File}
	size, err := write(io.MultiWriter(writer, hash, HeartbeatWriter{attempt}))
	if err := errors.Join(err, writer.waitForSync()); err != nil {
		return 0, err
	}
	info, err := file.Stat()
	if err == nil {
		err = file.Commit()
	}
	if err != nil {
		return 0, err
	}
	attempt.SetOutputFile(engine.Artifact{Path: target, Size: size, SHA256: hex.EncodeToString(hash.Sum(nil)), Modified: info.ModTime().UnixNano()})
	return size, host.SyncDir(file.Dir())
}

// HeartbeatWriter discards its input and records a heartbeat of Attempt for each write.
type HeartbeatWriter struct{ Attempt *action.Attempt }

func (w HeartbeatWriter) Write(data []byte) (int, error) {
	w.Attempt.RecordHeartbeat()
	return len(data), nil
}

// writebackBytes is the number of bytes written between two background syncs.
const writebackBytes = 32 << 20

// writebackWriter writes to a file and syncs it in the background, so that the
// disk works during a download and the final sync has little left to do.
type writebackWriter struct {
	file          *os.File
	unsyncedBytes int
	// pendingSync receives the result of the sync in progress, and is nil if there is none.
	pendingSync chan error
}

func (w *writebackWriter) Write(data []byte) (int, error) {
	count, err := w.file.Write(data)
	w.unsyncedBytes += count
	if isSyncing := w.pendingSync != nil && len(w.pendingSync) == 0; err != nil || isSyncing || w.unsyncedBytes < writebackBytes {
		return count, err
	}
	if err := w.waitForSync(); err != nil {
		return count, err
	}
	result := make(chan error, 1)
	w.pendingSync, w.unsyncedBytes = result, 0
	go func() { result <- host.SyncFile(w.file) }()
	return count, nil
}

// waitForSync returns the error of the last background sync, which a later sync would not report again.
func (w *writebackWriter) waitForSync() (err error) {
	if w.pendingSync != nil {
		err, w.pendingSync = <-w.pendingSync, nil
	}
	return err
}
