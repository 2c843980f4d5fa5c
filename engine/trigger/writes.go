package trigger

import (
	"context"
	"time"

	"github.com/ruflo-engine/ruflo/engine/runs"
)

const (
	// writePollInterval limits the delay until a write to a workspace is detected.
	writePollInterval = 250 * time.Millisecond
	// clusterPollInterval applies to storage that reports no time of its last write.
	clusterPollInterval = 2 * time.Second
	// maxWriteWait covers the writes of a process that stays busy, which do not change that time.
	maxWriteWait = 5 * time.Second
)

// writeWatcher detects writes to the storage without reading it, so that an idle server does not lock the workspace.
type writeWatcher struct {
	service   *runs.Service
	lastWrite time.Time
}

func newWriteWatcher(service *runs.Service) *writeWatcher {
	return &writeWatcher{service, service.LastWrite()}
}

// wait returns when the storage may have changed since the last call, wakeCh receives, or timeout expires. Its error is that of ctx.
func (w *writeWatcher) wait(ctx context.Context, wakeCh <-chan struct{}, timeout time.Duration) error {
	if w.service.IsCluster() {
		timeout = min(timeout, clusterPollInterval)
	}
	expired, ticks := time.After(min(timeout, maxWriteWait)), time.Tick(writePollInterval)
	for isDone := false; !isDone; {
		select {
		case <-ticks:
		case <-wakeCh:
			isDone = true
		case <-expired:
			isDone = true
		case <-ctx.Done():
			isDone = true
		}
		if lastWrite := w.service.LastWrite(); !lastWrite.Equal(w.lastWrite) {
			w.lastWrite, isDone = lastWrite, true
		}
	}
	return ctx.Err()
}
