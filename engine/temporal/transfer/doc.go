// Package transfer copies a flow's files between the machines of a cluster. It does not depend on Temporal.
//
// The client records the run's origin and collects what workers need (bundle.go, discover.go,
// variables.go). It uploads flow(files=) and downloads the declared outputs (files.go).
//
// A worker may lack the flow's directory (directory.go, workdir.go). It writes the scripts
// (scripts.go) to a temporary directory (tempdir.go), and each task (transfer.go, cache.go)
// synchronizes its declared files with a journal in the archive (tree.go, tree_commit.go, scan.go).
package transfer
