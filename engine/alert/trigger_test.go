package alert

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/local"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/trigger"
	"github.com/ruflo-engine/ruflo/starlark"
)

func TestFailingPollIsBrokenUntilItSucceeds(t *testing.T) {
	// A store's first use starts a goroutine for the whole process, which must be outside the bubble.
	outer := newFixture(t)
	outer.check(backend.DeleteRecord(t.Context(), outer.service.Runs, "unused/key"))
	synctest.Test(t, func(t *testing.T) {
		f, dir, actions := fixture{T: t}, t.TempDir(), builtins.All()
		file := filepath.Join(dir, "flow.star")
		f.check(os.WriteFile(filepath.Join(dir, "project.star"), []byte("project(on_alert = lambda alert: None)"), 0o600))
		f.check(os.WriteFile(file, []byte(`flow(triggers = [trigger.poll(file.read("source"), runs = lambda result: {})])`), 0o600))
		opened, err := local.Open(local.Config{Dir: filepath.Join(dir, ".ruflo"), Load: starlark.Loader(actions), Actions: actions})
		f.check(err)
		defer func() { f.check(opened.Close()) }()
		service := opened.Service()
		flow, err := service.Load(t.Context(), engine.LoadRequest{File: file, Describe: true})
		f.check(err)
		ctx, stop := context.WithCancel(t.Context())
		dispatcher := trigger.NewDispatcher(ctx, runs.NewManager(ctx, service, zerolog.Nop()), zerolog.Nop())
		defer dispatcher.Wait()
		defer stop()
		flows := map[string]*registry.Entry{"flow": registry.NewEntry(flow)}
		monitor := NewMonitor(MonitorConfig{Runs: service, Dir: dir})
		dispatcher.SetFlows(flows)
		monitor.SetFlows(flows)
		monitor.loadNewFlows(ctx)
		f.service = monitor.service
		expectAlertsAfter := func(delay time.Duration, expected string) {
			for _, delay := range []time.Duration{delay, settleTime} {
				time.Sleep(delay)
				_, err := monitor.checkFiles(ctx)
				f.check(err)
			}
			f.expectAlerts(expected)
		}
		expectAlertsAfter(4*time.Minute, "")
		expectAlertsAfter(time.Minute, "broken:pending")
		alerts, err := f.service.List(ctx, "flow", 1)
		if f.check(err); len(alerts) != 1 || !strings.Contains(alerts[0].Title, "trigger") || !strings.Contains(alerts[0].Error, "the poll failed") {
			t.Errorf("the alerts are %+v", alerts)
		}
		f.check(os.WriteFile(filepath.Join(dir, "source"), nil, 0o600))
		expectAlertsAfter(time.Minute, "broken:pending recovered:pending")
	})
}
