// Package runs is the run service: the rules between runs, written once for every back end.
//
//   - [Service] starts, resumes and cancels runs (service.go), and reports on them (report.go).
//   - Planning an execution: evaluation (prepare.go), resume (resume.go), changed dependencies
//     (changes.go), step selection (steps.go), --dry-run (preview.go), run IDs (id.go), time
//     zones (zone.go) and the limit on open files (descriptors.go).
//   - Subflows: [Subflows] (subflow.go), the run tree (ancestry.go) and its limits (recursion.go).
//   - For a server: background runs (manager.go, results.go, detached.go), recovery and the queue (recovery.go)
//     and cached reports
//     (reportcache.go). Run references are resolved in lookup.go.
//   - For a UI: [Inspector] (inspector.go, stored_graph.go, questions.go), stored views (stored_views.go),
//     start forms (form.go) and log pages (log_page.go).
//   - Who made a change: actor.go and audit.go.
//   - Signals (signal.go), pauses (pause.go), flow state (state.go), --rerun patterns (rerun.go) and retention (prune.go).
//   - For event loops: [Timers] (timers.go), log entries (log.go) and [Simulator] (simulation.go).
package runs
