// Package modeltest is a seeded model-based test of resume, the cache, once,
// hooks, subflows and signals. It runs generated flows on the real evaluator,
// local driver and store, with actions that change a modelled world, and checks
// the properties in oracle_test.go after every execution.
//
//	go test ./cmd/internal/modeltest -first-seed 1234 -cases 1
//	TMPDIR=/dev/shm go test ./cmd/internal/modeltest -v -timeout 1h -cases 100000 -keep-going
//
// A seed fixes the flows and the random choices. Goroutine scheduling can still
// vary a case that has subflows or parallel steps; repeat it with -count.
//
//   - Flows: their specification and the values of a clean run (spec_test.go),
//     generation (generate_test.go), Starlark text (render_test.go) and edits
//     (edit_test.go).
//   - The world (world_test.go), and the actions that change it, fail and kill
//     the run (actions_test.go).
//   - A case: its operations (scenario_test.go), one start or resume
//     (execution_test.go), the run tree's reports (snapshot_test.go), and the
//     operator's answers to once steps and waits (operator_test.go, api_test.go).
//   - The properties (oracle_test.go, rerun_test.go), the text of a failure
//     (trace_test.go) and the runner (model_test.go).
//
// The model generates only what the manual guarantees:
//
//   - Versions only increase, so a cache hit never has to restore an older row.
//   - No step reads the result of a once step, which may be outdated or marked done.
//   - Nothing inside a subflow is edited after its child run has succeeded.
//   - A function-form hook cannot release a resource whose id a kill left unrecorded.
//   - Waits that share a signal name are answered by step name.
package modeltest
