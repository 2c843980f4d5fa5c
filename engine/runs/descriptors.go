package runs

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

const (
	// descriptorsPerStep covers a command's pipes, process and output files.
	descriptorsPerStep = 8
	// reservedDescriptors are kept for the store, which must be able to record results.
	reservedDescriptors = 64
)

// capParallelism lowers parallel to what the limit on open files allows. If it does, it calls notify, which
// may be nil.
func capParallelism(parallel int, notify func(string)) int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil || files.Cur >= reservedDescriptors+descriptorsPerStep*uint64(parallel) {
		return parallel
	}
	limit := max(1, (int(files.Cur)-reservedDescriptors)/descriptorsPerStep)
	if notify != nil && limit < parallel {
		notify(fmt.Sprintf("the limit of %d open files lets %d steps work at once, not %d; `ulimit -n` raises it", files.Cur, limit, parallel))
	}
	return limit
}

// ServerLimits divides a server's limit on open files among its uses.
type ServerLimits struct {
	// Runs is the default of max_runs, and MaxRuns its upper bound.
	Connections, Runs, MaxRuns, Steps int
}

// ComputeServerLimits gives half of the descriptors to connections. Of the rest, a quarter is for the
// runs, which have four each, at least a quarter for the store and evaluations, and the remainder for steps.
func ComputeServerLimits() ServerLimits {
	const maxDefaultRuns, maxDescriptors = 256, 1 << 20
	files := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // after an error, the usual limit applies
	half := int(min(files.Cur, maxDescriptors)) / 2
	return ServerLimits{
		Connections: half, Runs: min(max(1, half/16), maxDefaultRuns), MaxRuns: max(1, half/8),
		Steps: max(1, (half-half/4-max(half/4, reservedDescriptors))/descriptorsPerStep),
	}
}

// IsOverload reports whether err is ErrOverloaded, or means that this process or the system has no free descriptor.
func IsOverload(err error) bool {
	// Starlark and Badger keep only the text of a cause.
	return errors.Is(err, ErrOverloaded) || err != nil && strings.Contains(err.Error(), syscall.EMFILE.Error())
}
