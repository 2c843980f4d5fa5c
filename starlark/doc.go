// Package starlark evaluates a flow file to an engine.Flow. Package lang compiles
// the source, package taint tracks string origins, and package flowtest runs tests.
//
//   - [Loader] is the entry point (loader.go). module.go reads and executes files, and
//     locate.go resolves load() to the file system, std/ or a git library (library/).
//     [Sandbox] is the API for tests.
//   - builtins.go predeclares the builtins. A script reads inputs (param.go, env.go, inputs.go)
//     and declares settings and steps (flow.go, action.go, step.go, options.go) in a scope,
//     which graph.go validates. project.go evaluates the project file, and pool.go parses pools.
//   - function.go implements call() and loop(). Their closures are frozen and
//     fingerprinted by capture.go, summary.go (values) and scripts.go (files).
//   - The fields of a handle are references (handle.go, reference.go). operators.go, methods.go
//     and standard.go override the interpreter's operations for them, and deferred.go computes
//     the results at run time. convert.go converts values to and from the engine. For large values,
//     decode.go and encode.go bypass that conversion, and mirror.go limits it to the changes of a loop's round.
//   - text.go and format.go build strings with origins, and origins.go passes those to
//     actions. numerals.go rejects tainted text that is used as a number.
//   - decimal.go and compare.go implement decimals. json.go, math.go and time.go are those
//     modules, and modules.go predeclares package modules.
//   - limits.go defines the resource limits. thread.go and memory.go enforce them.
//   - [Manual] returns the reference (manual.go, keywords.go), and [Literal] formats data as source.
//     editor.go has the queries of the language server.
package starlark
