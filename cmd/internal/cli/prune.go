package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newPruneCommand() *command {
	return &command{
		name: "prune", operands: []string{"[FILE]"}, summary: "Delete old runs with their logs and artifacts",
		details: `Give --keep, --older-than or both; with both, a run is deleted only if both allow
it. A run that is active or waiting is never deleted. Without --force, neither
is one that a server will resume or that has a pending cleanup or undo. FILE, or
a flow's name, restricts the command to that flow.`,
		flags: []cli.Flag{
			&cli.IntFlag{Name: "keep", Usage: "keep the newest `N` runs of each flow"},
			&cli.StringFlag{Name: "older-than", Usage: "delete only runs that ended more than `DURATION` ago, such as 30d"},
			&cli.BoolFlag{Name: "cache", Usage: "also evict the cache entries that those runs created"},
			&cli.BoolFlag{Name: "force", Usage: "also delete runs that a server would resume or that have a pending hook"},
			&cli.BoolFlag{Name: "dry-run", Aliases: []string{"n"}, Usage: "print what would be deleted, and delete nothing"},
			jsonFlag(),
		},
		run: pruneRuns,
	}
}

// pruneResponse is the JSON that prune prints.
type pruneResponse struct {
	DryRun   bool       `json:"dry_run"`
	Bytes    int64      `json:"bytes"`
	Runs     []view.Run `json:"runs"`
	Retained []view.Run `json:"retained"`
}

func pruneRuns(c *commandContext) error {
	request, err := c.parsePruneRequest()
	if err != nil {
		return err
	}
	service, filter, err := c.openRuns(c.Args().First())
	if err != nil {
		return err
	}
	if request.Flow = filter.Flow; filter.File != "" {
		last, err := c.findRun(c.Args().First(), nil)
		if errors.Is(err, backend.ErrNotFound) {
			// A periodic prune of a flow without runs is not an error.
			if _, err = c.findFlowFile(c.Args().First()); err == nil {
				err = printPruned(c, request, runs.PruneResult{})
			}
			return err
		} else if err != nil {
			return err
		}
		request.Flow = last.Flow
	}
	result, err := service.Prune(c.ctx, request)
	if err != nil {
		return exitError{exitFailed, err}
	}
	return printPruned(c, request, result)
}

func printPruned(c *commandContext, request runs.PruneRequest, result runs.PruneResult) error {
	if c.Bool("json") {
		return c.printJSON(pruneResponse{request.DryRun, result.Bytes, view.FromSummaries(result.Runs), view.FromSummaries(result.Retained)})
	}
	verb := "Deleted"
	if request.DryRun {
		if verb = "Would delete"; len(result.Runs) > 0 {
			c.stdout.PrintHistory(result.Runs)
		}
	}
	c.stdout.Printf("%s %s (%s).", verb, display.FormatCount(len(result.Runs), "run"), humanize.Bytes(uint64(result.Bytes)))
	if count := len(result.Retained); count > 0 {
		c.stdout.Printf("Retained %s that a server will resume or whose cleanup or undo is pending, such as %s; --force deletes those too.",
			display.FormatCount(count, "run"), display.EscapeLine(result.Retained[0].ID))
	}
	return nil
}

func (c *invocation) parsePruneRequest() (request runs.PruneRequest, err error) {
	request = runs.PruneRequest{Keep: c.Int("keep"), Force: c.Bool("force"), Cache: c.Bool("cache"), DryRun: c.Bool("dry-run")}
	if !c.IsSet("older-than") {
		if !c.IsSet("keep") {
			err = errors.New("--keep or --older-than is required: --keep N retains the newest N runs of each flow, --older-than 30d the recent ones")
		}
		return request, err
	}
	age := c.String("older-than")
	// A number without a unit means seconds elsewhere. If days were intended, all runs would be deleted.
	if n, err := strconv.ParseFloat(age, 64); err == nil && n != 0 {
		return request, fmt.Errorf("--older-than %s needs a unit, such as %[1]sd for days or %[1]ss for seconds", age)
	}
	if request.OlderThan, err = action.ParseDuration(value.String(age)); err != nil {
		return request, fmt.Errorf("--older-than: %w", err)
	}
	return request, nil
}
