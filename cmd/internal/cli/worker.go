package cli

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/worker"
	"github.com/urfave/cli/v2"
)

func newWorkerCommand() *command {
	return &command{
		name: "worker", summary: "Run the steps that a cluster has queued",
		details: `It needs --temporal, and the same --artifacts as whoever starts the runs. Steps
run in the flow's directory if this machine has it, and otherwise in a scratch
directory that has flow(files=) and their declared inputs.
On Ctrl-C or TERM it takes no more steps and finishes those that it has.`,
		flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "queue", Usage: `serve the steps with queue = "` + "`NAME`" + `"; repeat it for several (default: default)`},
			&cli.IntFlag{Name: "parallel", Value: max(16, runtime.NumCPU()), Usage: "run at most `N` steps at once"},
			&cli.BoolFlag{Name: "trust-directory", Usage: "treat a directory at a flow's path as the client's own, even if it looks like a copy"},
		},
		run: runWorker,
	}
}

func runWorker(c *commandContext) error {
	config := worker.Config{
		Queues: slices.Compact(slices.Sorted(slices.Values(c.StringSlice("queue")))), Parallel: c.Int("parallel"), Dir: c.cwd, Notify: printNotice,
		TrustDirectory: c.Bool("trust-directory"),
	}
	switch {
	case c.String("temporal") == "":
		return errors.New("a worker requires the Temporal address; pass --temporal HOST:PORT or set RUFLO_TEMPORAL")
	case config.Parallel < 1:
		return errors.New("--parallel must be at least 1")
	case len(config.Queues) == 0:
		config.Queues = []string{protocol.DefaultQueue}
	}
	drain, kill, release := watchInterrupts(c.ctx)
	defer release()
	w, err := worker.Open(drain, c.buildClusterConfig(c.cwd), config)
	if err != nil {
		return err
	}
	defer context.AfterFunc(drain, func() { printNotice("Finishing the steps under way. Press Ctrl-C again to stop them at once.") })()
	if err := w.Serve(drain, kill); err != nil {
		return exitError{exitFailed, err}
	}
	return nil
}
