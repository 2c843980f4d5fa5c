package process

import (
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A tracker identifies the processes of one watchdog by an inherited mark: the tracker's id in the high 32 bits and
// the tree's number in the low. No registration is needed, so there is no race at start and no stale PID.
//
// The mark is stored twice. An environment variable is set at exec, but a daemon may clear it. RLIMIT_LOCKS, which
// Linux does not enforce, is set just after exec and persists.
type tracker struct {
	id uint32
	// watchdog is the watchdog's PID. Processes that started before it are not scanned.
	watchdog int
	trees    atomic.Uint32
}

const (
	watchdogVariable = "RUFLO_WATCHDOG"
	// The watchdog starts as a shell, which is ten times faster, and executes ruflo (descriptor 4) only if the parent
	// dies. Its write to the lock (descriptor 3) records the time of that exit.
	watchdogScript = `trap '' HUP INT TERM; read -r line; echo >&3; exec /proc/self/fd/4`
)

// The watchdog runs in init, so that every binary that starts steps, including a test binary, supports it.
func init() {
	if id, err := strconv.ParseUint(os.Getenv(watchdogVariable), 10, 32); err == nil {
		runWatchdog(&tracker{id: uint32(id), watchdog: os.Getpid()})
		os.Exit(0)
	}
}

func runWatchdog(tr *tracker) {
	_, _ = io.Copy(io.Discard, os.Stdin)
	allTrees := &stepTree{tracker: tr}
	killTree(allTrees)
	// The environment of a process is unreadable during exec, so scan again.
	time.Sleep(20 * time.Millisecond)
	killTree(allTrees)
}

func newTracker(*os.File) *tracker { return &tracker{id: 1<<30 | rand.Uint32N(1<<30)} }

func (tr *tracker) startWatchdog(attributes *syscall.ProcAttr) (_ int, err error) {
	const self = "/proc/self/exe"
	// A descriptor still works after the binary has been upgraded or removed.
	binary, err := syscall.Open(self, unix.O_PATH|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, &os.PathError{Op: "open", Path: self, Err: err}
	}
	defer closeAll(binary)
	attributes.Files = append(attributes.Files, uintptr(binary))
	attributes.Env = []string{watchdogVariable + "=" + strconv.FormatUint(uint64(tr.id), 10)}
	if tr.watchdog, err = syscall.ForkExec("/bin/sh", []string{"sh", "-c", watchdogScript}, attributes); err != nil {
		tr.watchdog, err = syscall.ForkExec(self, []string{"watchdog"}, attributes)
	}
	return tr.watchdog, err
}

// getVariablePrefix returns "NAME=" for the mark. NAME includes tr.id, so a nested run has both marks.
func (tr *tracker) getVariablePrefix() string {
	return "RUFLO_TREE_" + strconv.FormatUint(uint64(tr.id), 36) + "="
}

func (tr *tracker) mergeTrees(trees []*stepTree) tree {
	all := &stepTree{tracker: tr, marks: map[uint64]bool{}}
	for _, t := range trees {
		all.marks[t.mark] = true
	}
	return all
}

// fork starts p as a new process tree, and sets the process fields of c.
func (tr *tracker) fork(c *child, p program, attributes *syscall.ProcAttr) (err error) {
	c.tree = &stepTree{tracker: tr, mark: uint64(tr.id)<<32 | uint64(tr.trees.Add(1)), startTime: time.Now()}
	attributes.Env = append(p.env, tr.getVariablePrefix()+strconv.FormatUint(c.tree.mark, 10))
	attributes.Sys.PidFD = &c.exitFD
	if c.pid, err = syscall.ForkExec(p.path, p.argv, attributes); err != nil {
		return err
	}
	c.tree.setMark(c.pid)
	c.tree.leader, c.tree.sessions = c.pid, []int{c.pid}
	c.status = func() (syscall.WaitStatus, error) { return reap(c.pid) }
	if c.exitFD < 0 { // before Linux 5.3
		return c.awaitInBackground()
	}
	return nil
}

func newPipe() (pipe, error) {
	ends := [2]int{-1, -1}
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return pipe{-1, -1}, err
	}
	return pipe{ends[0], ends[1]}, nil
}
