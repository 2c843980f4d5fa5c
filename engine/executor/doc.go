// Package executor runs the tasks of a run. A back end creates a [Runner] from a
// [Config] (config.go) and passes it each engine.Task (runner.go). The Runner
//
//   - finds the step (lookup.go, hooks.go) and creates a job (job.go, once.go);
//   - resolves references (resolve.go, paths.go, fields.go, results.go, document.go, childsteps.go);
//   - calls a function (function.go), a child run (subflow.go), a control action
//     (control.go) or a plug-in action (action.go, attempt.go, heartbeat.go);
//   - streams the output to files and the log (stream.go, logfeed.go);
//   - records the result (record.go, loop.go) and the declared outputs (outputs.go).
//
// [RunSequentially] (sequential.go) is the event loop for polls and alerts, which have no stored run.
package executor
