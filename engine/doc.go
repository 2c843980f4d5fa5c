// Package engine defines the data model of a run, and the decider to which every back end applies events. It performs
// no I/O and reads no clock.
//
//   - Graph: [Flow], [Step] and [Action] (graph.go), the [Loader] that evaluates them (loader.go), [Fingerprint]
//     (fingerprint.go), name validation (name.go), the [Project] (project.go) and each [Pool] (pool.go).
//   - History: [Event], [Outcome] and [Result] (event.go, result.go), and their encoding (codec.go).
//   - Decider: [State.Apply] applies an event and returns a [Decision]; [State.Replay] applies a stored event
//     (state.go). A node is the state of one step (node.go), and each decide_*.go file implements one topic.
//   - Cache keys: the [Dependencies] that a step read (dependencies.go), and the [Upstream] contribution of its needs
//     (lineage.go).
//   - Output: [Task] and [Change] (decision.go), queries on a State (query.go), and [Report] and [Summary] (report.go).
package engine
