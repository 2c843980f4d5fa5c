package executor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// activitySample changes after any write to a stream or to the checkpoint file.
type activitySample struct{ writeCount, size, modified int64 }

func sampleActivity(attempt *attemptState, checkpointPath string) activitySample {
	sample := activitySample{writeCount: attempt.writeCount.Load()}
	if info, err := os.Stat(checkpointPath); err == nil {
		sample.size, sample.modified = info.Size(), info.ModTime().UnixNano()
	}
	return sample
}

// watchHeartbeat calls cancel if attempt is inactive for Task.Heartbeat. It returns when ctx is done.
func watchHeartbeat(ctx context.Context, cancel context.CancelCauseFunc, attempt *attemptState) {
	timeout, path := attempt.task.Heartbeat, attempt.getHeartbeatPath()
	last, lastActivity := sampleActivity(attempt, path), time.Now()
	for host.Sleep(ctx, min(max(timeout/10, time.Millisecond), time.Second)) == nil {
		if current := sampleActivity(attempt, path); current != last || attempt.pendingWriteCount.Load() > 0 {
			last, lastActivity = current, time.Now()
		} else if time.Since(lastActivity) >= timeout {
			cancel(fmt.Errorf("no heartbeat for %s: the step printed nothing and did not write $RUFLO_HEARTBEAT", action.FormatDuration(timeout)))
		}
	}
}

// runWithHeartbeat calls runDefinition under watchHeartbeat. It removes the checkpoint
// file after a success, and syncs it for the next attempt after a failure.
func runWithHeartbeat(ctx context.Context, definition *action.Definition, attempt *attemptState) (value.Dict, error) {
	path := attempt.getHeartbeatPath()
	file, fileErr := attempt.runner.files.Create(path)
	if fileErr == nil {
		fileErr = file.Close()
	}
	if fileErr != nil {
		return nil, fmt.Errorf("cannot create the heartbeat file: %w", fileErr)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go watchHeartbeat(ctx, cancel, attempt)
	fields, err := runDefinition(ctx, definition, attempt)
	cancel(nil)
	if err == nil {
		fileErr = os.Remove(path)
	} else {
		fileErr = attempt.runner.files.Sync(path)
	}
	if host.IgnoreNotExist(fileErr) != nil {
		err = errors.Join(err, fmt.Errorf("cannot remove or sync the heartbeat file: %w", fileErr))
	}
	return fields, err
}
