package cluster

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/store/blob"
)

// readyDir lists, oldest first, the deferred executions that wait only for a server to release them.
const readyDir = "ready"

// ReadyQueue stores which deferred executions are ready, and which a server has released.
type ReadyQueue struct{ archive Archive }

func (a Archive) ReadyQueue() ReadyQueue { return ReadyQueue{a} }

func formatReadyName(head Head) string {
	return formatTimestamp(head.Launched) + "." + head.Execution.Run
}

func releaseKey(execution Execution) string {
	return runKey(execution.Run, "released-"+strconv.Itoa(execution.Number))
}

// Add lists the execution of head, unless it has been released. It is idempotent.
func (q ReadyQueue) Add(ctx context.Context, head Head) (isReleased bool, err error) {
	if _, err := q.archive.read[bool](ctx, releaseKey(head.Execution)); !isNotExist(err) {
		return err == nil, err
	}
	return false, q.archive.Put(ctx, readyDir+"/"+formatReadyName(head), blob.NewObject([]byte(head.Execution.Run)))
}

// Release lets execution begin. It returns false if it had already been released.
func (q ReadyQueue) Release(ctx context.Context, execution Execution) (bool, error) {
	err := q.archive.write(ctx, releaseKey(execution), true, true)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}

func (q ReadyQueue) Remove(ctx context.Context, head Head) error {
	return q.archive.Delete(ctx, readyDir+"/"+formatReadyName(head))
}

// Visit calls visit for each listed execution until it returns false. It removes the entries of those that no longer wait.
func (q ReadyQueue) Visit(ctx context.Context, visit func(Head) bool) error {
	names, err := q.archive.List(ctx, readyDir)
	for i := 0; i < len(names) && err == nil; i++ {
		_, id, _ := strings.Cut(names[i], ".")
		var head Head
		switch head, err = q.archive.Runs().Head(ctx, id); {
		case err != nil && !isNotExist(err):
		case err == nil && formatReadyName(head) < names[i]: // the resume is not recorded yet
		case err != nil || head.Admitted || head.Summary.Status.Ended() || formatReadyName(head) != names[i]:
			err = q.archive.Delete(ctx, readyDir+"/"+names[i])
		case !visit(head):
			return nil
		}
	}
	return err
}
