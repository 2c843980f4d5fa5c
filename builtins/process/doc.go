// Package process starts and stops the processes of steps.
//
//   - command.go reads the arguments that shell() and python() share, and finds and runs a program.
//   - child.go starts each program in a new session, as the root of a process tree; copier.go copies its output.
//   - supervisor.go stops a tree after a timeout or cancellation, or when the run ends (orphans_linux.go).
//   - watchdog.go starts the process that kills the trees if ruflo dies.
//   - tracker_linux.go and tree_linux.go identify a tree by an inherited mark, so that it includes daemons.
//     In tracker_other.go, a tree is a process group.
package process
