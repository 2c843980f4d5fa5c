package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

func newListCommand() *command {
	return &command{
		name: "list", operands: []string{"[DIR]"}, summary: "List flows with their schedules, triggers and errors",
		details: `Lists the flows that "ruflo serve DIR" would serve. It needs no server.`,
		flags:   []cli.Flag{jsonFlag()},
		run:     listFlows,
	}
}

func listFlows(c *commandContext) error {
	dir := cmp.Or(c.Args().First(), ".")
	flows, schedules, err := c.readFlows(dir)
	if err != nil {
		return err
	}
	isServed := func(name string) bool {
		return slices.ContainsFunc(flows, func(flow *registry.Entry) bool { return flow.Name == name })
	}
	listed := make([]view.ListedFlow, len(flows))
	for i, flow := range flows {
		if listed[i], err = c.describeListedFlow(flow, schedules, isServed); err != nil {
			return err
		}
	}
	switch {
	case c.Bool("json"):
		return c.printJSON(listed)
	case len(listed) == 0:
		printNotice(fmt.Sprintf(`There are no flows under %s; "ruflo init" writes one.`, dir))
	default:
		c.stdout.PrintFlows(listed)
	}
	return nil
}

func (c *workspaceHandle) describeListedFlow(flow *registry.Entry, schedules schedule.Store, isServed func(string) bool) (view.ListedFlow, error) {
	listed := view.ListedFlow{Name: flow.Name, File: flow.File, Schedule: flow.Settings.Schedule, Timezone: flow.Settings.Timezone}
	name := flow.Name
	if flow.Settings.Name == "" && !flow.Ambiguous { // the file does not evaluate, so only its runs have its name
		var err error
		if name, err = c.service.FindFlowName(c.ctx, flow.File, flow.Name); err != nil {
			return listed, err
		}
	}
	status, statusErr := trigger.ReadStatus(c.ctx, c.service, flow, isServed)
	record, recordErr := schedules.Schedule(name)
	history, historyErr := c.service.List(c.ctx, backend.Filter{Flow: name, Limit: 1})
	listed.TriggerStatus, listed.Missed = view.FromTriggerStatus(flow.Triggers, status), record.Missed
	if len(history) > 0 {
		listed.LastRun = new(view.FromSummary(history[0]))
	}
	if flow.Err != nil {
		listed.Error = flow.Err.Error()
		listed.Schedule, listed.Timezone = cmp.Or(listed.Schedule, record.Schedule), cmp.Or(listed.Timezone, record.Timezone)
	} else if slots, err := schedule.Parse(listed.Schedule, listed.Timezone); err == nil && status.PausedSince.IsZero() {
		listed.NextRun = slots.Next(c.service.Now())
	}
	return listed, cmp.Or(statusErr, recordErr, historyErr)
}

// readFlows opens the service, and returns the flows that "ruflo serve dir" would serve and the store of their schedules.
func (c *workspaceHandle) readFlows(dir string) ([]*registry.Entry, schedule.Store, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil, fmt.Errorf("%s is not a directory; name the directory that holds the flows", dir)
	}
	flowPath := c.resolvePath(filepath.Join(dir, defaultFlowFile))
	service, err := c.openService(flowPath)
	if err != nil {
		return nil, nil, err
	}
	workspace, err := c.findWorkspaceDir(flowPath)
	if err != nil {
		return nil, nil, err
	}
	records, err := c.openServerStore(workspace)
	if err != nil {
		return nil, nil, err
	}
	flows, err := registry.ReadFlows(c.ctx, registry.Config{
		Dir: getServedPath(dir, filepath.Dir(flowPath)), Root: filepath.Dir(workspace), Service: service, Load: newLoader(workspace), Links: records.Links,
	})
	return flows, records.Flows, err
}
