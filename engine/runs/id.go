package runs

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// NewRunID returns an ID that sorts by time, such as 20260314-092653-589k7wq: the UTC time in milliseconds,
// then four random characters.
func NewRunID(now time.Time) string {
	now = now.UTC()
	return fmt.Sprintf("%s-%03d%s", now.Format("20060102-150405"), now.Nanosecond()/1e6, strings.ToLower(rand.Text()[:4]))
}

// CheckID rejects an ID that is invalid for a new run.
func CheckID(id string) error {
	if id == "last" || strings.HasSuffix(id, ".star") {
		return fmt.Errorf("%q cannot be a run id, because commands would interpret it as the last run of a flow; choose another", id)
	}
	return engine.CheckName("run id", id)
}
