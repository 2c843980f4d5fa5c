// Package temporal is the back end that runs flows on many machines, coordinated by a Temporal server.
//
// This package is the client. connection.go connects to the server and the archive.
// start.go and resume.go store an execution's plan and start its workflow, subject to
// admission.go. control.go signals and removes runs. lookup.go reads them from the
// archive, and follow.go polls the active ones.
//
// Package workflow runs the decider and assigns tasks, package worker executes them, and
// package protocol defines the messages between the three. Package transfer copies a
// flow's files between machines. A worker starts subflows through this package.
package temporal
