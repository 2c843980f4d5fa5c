package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// The baseline on Temporal: a hand-written workflow with a regular activity for each step.

const (
	plainArgument = "-plain-workflow"
	plainQueue    = "plain"
)

func runPlainStep(ctx context.Context) error { return exec.CommandContext(ctx, "/bin/true").Run() }

func runPlainWorkflow(ctx workflow.Context, shape string, steps int) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	futures := make([]workflow.Future, steps)
	for i := range futures {
		if futures[i] = workflow.ExecuteActivity(ctx, runPlainStep); shape == "chain" {
			_ = futures[i].Get(ctx, nil) // checked below
		}
	}
	for _, future := range futures {
		if err := future.Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func dialPlain(address string) (client.Client, error) {
	return client.Dial(client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
}

func servePlain(address string) (stop func(), err error) {
	connection, err := dialPlain(address)
	if err != nil {
		return nil, err
	}
	w := worker.New(connection, plainQueue, worker.Options{MaxConcurrentActivityExecutionSize: clusterSlots})
	w.RegisterWorkflow(runPlainWorkflow)
	w.RegisterActivity(runPlainStep)
	return func() { w.Stop(); connection.Close() }, w.Start()
}

// runPlainClient expects the arguments address, shape and step count, and returns an exit code.
func runPlainClient(arguments []string) int {
	steps, _ := strconv.Atoi(arguments[2])
	connection, err := dialPlain(arguments[0])
	var run client.WorkflowRun
	if err == nil {
		run, err = connection.ExecuteWorkflow(context.Background(), client.StartWorkflowOptions{TaskQueue: plainQueue}, runPlainWorkflow, arguments[1], steps)
	}
	if err == nil {
		err = run.Get(context.Background(), nil)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
