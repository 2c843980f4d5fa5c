// Package protocol defines the messages between a cluster's client, workflow and workers.
//
// A task is not an activity, because an activity ends with its workflow's
// history and with a server outage, and a step must survive both. Workers lease tasks instead:
//
//  1. The workflow sends an [Offer] of a batch of tasks to a queue. A worker starts
//     those for which it has a free slot, and promptly returns a [Report] of which
//     have ended and which are still running. The others are offered again.
//     If all have ended, it first sends a [Completion] as an update, whose result is
//     the next batch. That is equally durable, and saves two task queue round trips.
//  2. While a worker runs tasks, the workflow keeps a watch activity on that worker's
//     own queue. It heartbeats until a task ends, and can be cancelled and rescheduled.
//  3. When an offer or a watch fails, its tasks are suspect. A worker that has no watch
//     reclaims its tasks by a signal. A task that stays suspect for [ReclaimTimeout] is lost.
//  4. A [StopCommand] makes a worker stop a task, or drop one whose lease has expired.
//
// names.go has the names and timeouts, messages.go the messages, converter.go their
// encoding and external storage, and metadata.go the stored metadata of a result.
package protocol
