package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/alert"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/starlark"
)

func newAlertCommand() *command {
	return &command{
		name: "alert", summary: "List alerts, or send a sample to project(on_alert=)",
		subcommands: []*command{
			{
				name: "list", operands: []string{"[FLOW]"}, summary: "List alerts and their delivery, newest first",
				details: "FLOW, a flow's file or name, picks the alerts of one flow.",
				flags:   []cli.Flag{&cli.IntFlag{Name: "limit", Value: 20, Usage: "list at most `N` alerts (20 by default; 0 lists all)"}, jsonFlag()},
				run:     listAlerts,
			},
			{
				name: "test", operands: []string{"[DIR]"}, summary: "Send a sample alert",
				details: "Uses the project of DIR, or of the current directory. It makes one attempt, stores\nnothing, and exits with 1 if the delivery fails.",
				flags:   []cli.Flag{&cli.StringFlag{Name: "kind", Value: string(alert.Failed), Usage: "send an alert of this `KIND` (failed by default)"}, jsonFlag()},
				run:     sendSampleAlert,
			},
		},
	}
}

func listAlerts(c *commandContext) error {
	service, filter, err := c.openRuns(c.Args().First())
	if err == nil && filter.File != "" {
		filter.Flow, err = service.FindFlowName(c.ctx, filter.File, strings.TrimSuffix(filepath.Clean(c.Args().First()), ".star"))
	}
	if err != nil {
		return err
	}
	alerts, err := (&alert.Service{Runs: service}).List(c.ctx, filter.Flow, c.Int("limit"))
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return c.printJSON(alerts)
	}
	var rows [][]display.Cell
	for _, a := range alerts {
		rows = append(rows, []display.Cell{
			{Text: a.Raised.Local().Format(time.DateTime)}, {Text: string(a.Kind), Attribute: display.Bold}, {Text: a.Flow}, {Text: a.RunID},
			{Text: string(a.Status)}, {Text: strconv.Itoa(a.Attempts)}, {Text: formatAlertDetail(a)},
		})
	}
	if len(rows) == 0 {
		printNotice(fmt.Sprintf("No alert in %s matches.", c.formatWorkspaceName()))
	} else {
		c.stdout.PrintTable([]string{"RAISED", "KIND", "FLOW", "RUN", "DELIVERY", "ATTEMPTS", "DETAIL"}, rows)
	}
	return nil
}

func formatAlertDetail(a alert.Alert) string {
	detail := a.Error
	if a.DeliveryError != "" {
		detail = "not delivered: " + a.DeliveryError
	}
	firstLine, _, _ := strings.Cut(detail, "\n")
	return firstLine
}

func sendSampleAlert(c *commandContext) error {
	var kinds []string
	for _, kind := range alert.Kinds {
		kinds = append(kinds, string(kind))
	}
	if err := validateChoice("--kind", c.String("kind"), kinds); err != nil {
		return err
	}
	dir := cmp.Or(c.Args().First(), ".")
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a directory; name a directory of the project", dir)
	}
	actions := builtins.All()
	project, err := starlark.Loader(actions).LoadProject(c.ctx, filepath.Dir(c.resolvePath(filepath.Join(dir, defaultFlowFile))))
	if err != nil {
		return err
	}
	if project.OnAlert == nil {
		return errors.New(`no project.star in or above that directory sets on_alert; write project(on_alert = lambda alert: email("ops@example.com", alert.title, alert.text))`)
	}
	ctx, _, release := watchInterrupts(c.ctx)
	defer release()
	return c.printSample(alert.SendSample(ctx, project, actions, alert.Kind(c.String("kind"))))
}

func (c *commandContext) printSample(sample alert.Alert) (err error) {
	switch {
	case c.Bool("json"):
		err = c.printJSON(sample)
	case sample.Status == alert.Sent:
		c.stdout.Printf("Sent a sample %s alert.", sample.Kind)
	case sample.Status == alert.Ignored:
		c.stdout.Printf("on_alert returned None for a %s alert, so nothing was sent.", sample.Kind)
	}
	if sample.DeliveryError != "" {
		return exitError{exitFailed, errors.New("the alert was not delivered: " + sample.DeliveryError)}
	}
	return err
}

// alertObserver raises the alerts of the run that a command follows, and of its subflows.
// It does nothing for a project without on_alert.
type alertObserver struct {
	backend.Observer
	alerts *alert.Service
	// ctx is cancelled when the run stops.
	ctx      context.Context
	stop     context.CancelFunc
	watchers sync.WaitGroup
	// undelivered has the latest error of each alert, by ID, whose delivery has failed.
	undelivered sync.Map

	mu sync.Mutex
	// subflowIDs has the IDs of the subflows' runs that have alerts, in the order in which they began.
	subflowIDs []string
}

func newAlertObserver(ctx context.Context, service *runs.Service, next backend.Observer) *alertObserver {
	o := &alertObserver{Observer: next}
	o.ctx, o.stop = context.WithCancel(ctx)
	o.alerts = &alert.Service{Runs: service, OnDelivery: o.recordDelivery}
	return o
}

func (o *alertObserver) Began(run engine.RunInfo) {
	o.Observer.Began(run)
	o.watchDeadline(run)
}

func (o *alertObserver) SubflowBegan(run engine.RunInfo) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.watchDeadline(run); run.HasAlerts {
		o.subflowIDs = append(o.subflowIDs, run.ID)
	}
}

func (o *alertObserver) listSubflowIDs() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.subflowIDs
}

func (o *alertObserver) watchDeadline(run engine.RunInfo) {
	if run.HasAlerts && !run.Deadline.IsZero() {
		o.watchers.Go(func() { o.warn(o.alerts.WatchDeadline(o.ctx, run)) })
	}
}

func (o *alertObserver) recordDelivery(a alert.Alert) {
	if o.undelivered.Delete(a.ID); a.DeliveryError != "" {
		o.undelivered.Store(a.ID, a)
	} else if a.Status == alert.Sent {
		o.Notice("Sent an alert: " + a.Title)
	}
}

func (o *alertObserver) warn(err error) {
	if err != nil {
		o.Notice("Cannot raise or deliver alerts: " + err.Error())
	}
}

// finish stops watching the deadlines, and calls observe to raise and deliver the alerts.
func (o *alertObserver) finish(observe func(*alert.Service) error) {
	o.stop()
	o.watchers.Wait()
	o.warn(observe(o.alerts))
	for _, stored := range o.undelivered.Range {
		a := stored.(alert.Alert)
		o.Notice(fmt.Sprintf("The alert %q was not delivered, and is %s: %s", a.Title, a.Status, a.DeliveryError))
	}
}
