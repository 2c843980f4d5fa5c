//go:build !linux

package process

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// A tracker lists the process groups of one watchdog. After each change it sends the list as one line, and the
// watchdog kills the groups of the last line.
type tracker struct {
	mutex        sync.Mutex
	leaders      []int
	livenessPipe *os.File
}

const watchdogScript = `trap '' HUP INT TERM
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
for group in $groups; do while kill -s KILL -- "-$group"; do /bin/sleep 0.05; done; done`

func newTracker(livenessPipe *os.File) *tracker { return &tracker{livenessPipe: livenessPipe} }

func (tr *tracker) startWatchdog(attributes *syscall.ProcAttr) (int, error) {
	return syscall.ForkExec("/bin/sh", []string{"sh", "-c", watchdogScript}, attributes)
}

// forest is a set of process trees of one tracker.
type forest struct {
	tracker *tracker
	leaders map[int]bool
}

func (tr *tracker) mergeTrees(trees []*stepTree) tree {
	all := forest{tr, map[int]bool{}}
	for _, t := range trees {
		all.leaders[t.leader] = true
	}
	return all
}

func (f forest) listGroups() []int {
	return slices.DeleteFunc(f.tracker.update(), func(group int) bool { return !f.leaders[group] })
}

// listPrograms returns a label for the live processes of each tree that has any.
func (tr *tracker) listPrograms(trees []*stepTree) map[*stepTree][]string {
	groups, programs := tr.update(), map[*stepTree][]string{}
	for _, t := range trees {
		if slices.Contains(groups, t.leader) {
			programs[t] = []string{fmt.Sprintf("process group %d", t.leader)}
		}
	}
	return programs
}

// update records added, and removes empty groups before their IDs are reused.
func (tr *tracker) update(added ...int) []int {
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	tr.leaders = slices.DeleteFunc(append(tr.leaders, added...), isEmpty)
	_, _ = fmt.Fprintln(tr.livenessPipe, strings.Trim(fmt.Sprint(tr.leaders), "[]")) // steps continue if the watchdog has exited
	return slices.Clone(tr.leaders)
}

func isEmpty(group int) bool { return syscall.Kill(-group, 0) != nil }

// fork starts p as a new process tree, and sets the process fields of c.
func (tr *tracker) fork(c *child, p program, attributes *syscall.ProcAttr) (err error) {
	if c.pid, err = syscall.ForkExec(p.path, p.argv, attributes); err != nil {
		return err
	}
	tr.update(c.pid)
	c.tree = &stepTree{tracker: tr, leader: c.pid}
	return c.awaitInBackground()
}

// A stepTree is one step's process group.
type stepTree struct {
	tracker *tracker
	leader  int
}

func (t *stepTree) listGroups() []int { return slices.DeleteFunc([]int{t.leader}, isEmpty) }

func (t *stepTree) handleLeaderExit() (hasOrphans bool) {
	return slices.Contains(t.tracker.update(), t.leader)
}

func newPipe() (pipe, error) {
	// ForkLock prevents a fork before close-on-exec is set.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var ends [2]int
	if err := syscall.Pipe(ends[:]); err != nil {
		return pipe{-1, -1}, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return pipe{ends[0], ends[1]}, nil
}
