package runs

import (
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// restoreZones restores the time zones that run had when it started. A stored time has only an offset, but
// the zone's name is part of the fingerprint of a step with a time argument.
func restoreZones(run *engine.RunInfo) {
	run.Started = restoreZone(run.Started, time.Local)
	if run.ParentRun == "" {
		run.Time = restoreZone(run.Time, time.Local)
	} else if zone, err := time.LoadLocation(run.ParentZone); err == nil && run.ParentZone != "" {
		run.Time = restoreZone(run.Time, zone)
	}
}

// restoreZone returns instant in zone, unless that would change its offset.
func restoreZone(instant time.Time, zone *time.Location) time.Time {
	_, storedOffset := instant.Zone()
	if _, offset := instant.In(zone).Zone(); offset == storedOffset {
		return instant.In(zone)
	}
	return instant
}
