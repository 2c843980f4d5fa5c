// Package worker executes the tasks of a cluster's runs.
//
// A [Worker] (worker.go, slots.go, sdklog.go) evaluates a run's pinned sources once
// (session.go), leases its tasks (jobs.go, watch.go) and executes them
// (execute.go, snapshots.go, logwriter.go). Its copy of the artifact directory downloads
// files on demand (mirror.go) and uploads results (publish.go).
// subflow.go, activity.go and sensitive.go implement those kinds of step.
// archive.go has the activities that access the archive for the workflow.
package worker
