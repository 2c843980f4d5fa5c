package worker

import (
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
)

func TestHeartbeatCountOfLongTask(t *testing.T) {
	const day, maxActionsPerDay = 24 * time.Hour, 600
	actionCount := 0
	for age := time.Duration(0); age < day; {
		timeout := protocol.ComputeHeartbeatTimeout(age)
		if timeout > max(protocol.WorkerTimeout, age/10) {
			t.Fatalf("the heartbeat timeout is %s for a task that has run for %s", timeout, age)
		}
		duration := min(computeWatchDuration(timeout), day-age)
		actionCount += 1 + int(duration/(timeout-heartbeatMargin))
		age += duration
	}
	t.Logf("%d actions in the first day", actionCount)
	if actionCount > maxActionsPerDay {
		t.Errorf("expected at most %d actions", maxActionsPerDay)
	}
}
