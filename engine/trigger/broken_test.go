package trigger

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/registry"
)

// The server restarts while the file is invalid, so it has the flow's name and schedule only from storage.
func TestInvalidFlowRecordsItsSlots(t *testing.T) {
	for rule, hours := range map[string]string{"none": "01 02:unevaluated 03:unevaluated 04", "latest": "01 02:unevaluated 03 04", "all": "01 02 03 04"} {
		runWithFakeClock(t, "2027-01-01T00:30:00Z", fmt.Sprintf("%s, catchup = %q", hourly, rule), func(f scheduleFixture) {
			requireNoError(f.t, f.serveUntil("2027-01-01T01:30:00Z"))
			broken := f
			broken.flow = &registry.Entry{Name: "flow", File: f.flow.File, Err: errors.New("syntax error")}
			requireNoError(f.t, broken.serveUntil("2027-01-01T03:30:00Z"))
			f.expectRuns("15", "01 02:unevaluated 03:unevaluated", 0)
			requireNoError(f.t, f.serveUntil("2027-01-01T04:30:00Z"))
			f.expectRuns("15", hours, 0)
		})
	}
}
