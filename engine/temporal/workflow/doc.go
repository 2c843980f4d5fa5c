// Package workflow contains ruflo's Temporal workflows. They are deterministic and do no I/O.
//
// execution.go runs the engine's decider for one start or resume of a run, on the
// event loop of loop.go. dispatcher.go offers its tasks to queues within limits.go,
// lease.go tracks which worker runs each, and transport.go schedules the activities for
// both. recorder.go copies events to the archive. pools.go requests the permits of
// shared pools. activity.go calls one activity.
//
// # Changing a workflow
//
// An upgraded worker replays the histories of the runs in flight, so it must produce
// the same commands from them. To change the commands, increment currentVersion, keep
// the old behavior for a lower result of GetVersion, and add histories of the new version:
//
//	RECORD_HISTORIES=$PWD/engine/temporal/workflow/testdata/version2 go test ./cmd/ruflo -run TestCluster/record_histories
//
// That needs the temporal program. TestReplay replays all of testdata, so never record
// an existing version again. A change to the decider needs a new engine.Plan.Revision.
package workflow
