package schedule

import (
	"crypto/sha256"
	"fmt"
	"time"
)

// RunID returns the ID of a flow's run for one slot. Starting a run with an ID is atomic, so a slot fires once
// even with concurrent processes.
func RunID(flow string, slot time.Time) string {
	sum := sha256.Sum256([]byte(flow))
	return fmt.Sprintf("%s-%x", slot.UTC().Format("20060102T150405Z"), sum[:6])
}
