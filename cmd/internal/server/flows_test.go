package server

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

func (s testServer) awaitFlows(names string) (flows map[string]servedFlow) {
	s.t.Helper()
	s.waitUntil("the flows are "+names, func() bool {
		flows = s.getFlows()
		return strings.Join(slices.Sorted(maps.Keys(flows)), " ") == names
	})
	return flows
}

func TestRegistryDetectsEdits(t *testing.T) {
	const library = "SCHEDULE = \"@yearly\"\ndef work(): return step(\"work\", call(lambda: 1))\n"
	s := newTestServer(t, map[string]string{
		"a.star": "load(\"lib/x.star\", \"work\", \"SCHEDULE\")\nflow(name = \"yearly\", schedule = SCHEDULE)\nwork()\n", "lib/x.star": library,
		"each.star":   `[step(f, shell("true")) for f in glob("*.csv")]`,
		"a_test.star": echoFlow, ".hidden/b.star": echoFlow, "lib/unused.star": library,
	})
	if flow := s.awaitFlows("each yearly")["yearly"]; flow.NextRun.YearDay() != 1 || flow.Error != "" {
		t.Errorf("the flow is %+v", flow)
	}

	writeFile(t, s.Dir, "lib/x.star", "def work(:")
	s.waitUntil("the flow shows the library's error", func() bool { return strings.Contains(s.getFlows()["yearly"].Error, "x.star:1") })
	if flow := s.awaitFlows("each yearly")["yearly"]; !flow.NextRun.IsZero() {
		t.Errorf("a broken flow is due at %s", flow.NextRun)
	}
	expectContains(t, s.expectResponse(400, "POST /api/runs", `{"flow": "yearly"}`), "x.star:1")
	expectContains(t, s.expectResponse(200, "GET /metrics", ""), `ruflo_flow_broken{flow="yearly"} 1`)

	writeFile(t, s.Dir, "lib/x.star", strings.Replace(library, "@yearly", "@monthly", 1))
	s.waitUntil("the flow has the new schedule", func() bool { return s.getFlows()["yearly"].Schedule == "@monthly" })

	requireNoError(t, os.Remove(filepath.Join(s.Dir, "a.star")))
	writeFile(t, s.Dir, "new.star", echoFlow)
	s.awaitFlows("each new")
}

func TestInvalidFlowsReportErrors(t *testing.T) {
	const named = "flow(name = \"same\")\n" + echoFlow
	s := newTestServer(t, map[string]string{
		"a.star": named, "needy.star": "flow(schedule = \"@daily\")\nparam(\"day\")\n",
		"zone.star": `flow(schedule = "@daily", timezone = "Europe/Pari")`, "never.star": `flow(schedule = "0 0 30 2 *")`,
	})
	s.awaitFlows("needy never same zone")
	writeFile(t, s.Dir, "0.star", named)
	flows := s.awaitFlows("0.star needy never same zone")
	for name, expected := range map[string]string{"0.star": "a.star", "needy": "day has no default", "zone": "unknown time zone", "never": "never fires"} {
		expectContains(t, flows[name].Error, expected)
	}
	s.expectResponse(400, "POST /api/runs", `{"flow": "0.star"}`)
	expectContains(t, s.expectResponse(201, "POST /api/runs", `{"flow": "same"}`), "a.star")
}

// blockEvaluation blocks the evaluation of file until release is closed.
func blockEvaluation(file string, release <-chan struct{}) func(*Config) {
	return func(c *Config) {
		load := c.Load
		c.Load = func(ctx context.Context, request engine.LoadRequest) (*engine.Flow, error) {
			if filepath.Base(request.File) == file {
				select {
				case <-release:
				case <-ctx.Done():
					return nil, ctx.Err()
				}
			}
			return load(ctx, request)
		}
	}
}

func TestHangingEvaluationStopsNoOtherFlow(t *testing.T) {
	s := newTestServer(t, map[string]string{"hang.star": "", "tick.star": "flow(schedule = \"@every 1s\")\n" + echoFlow}, blockEvaluation("hang.star", nil))
	s.waitUntil("the other flow has fired", func() bool { return s.getFlows()["tick"].LastRun != nil })
}

func TestRequestWaitsForItsFlowToEvaluate(t *testing.T) {
	release := make(chan struct{})
	s := newTestServer(t, map[string]string{"slow.star": echoFlow}, blockEvaluation("slow.star", release))
	time.AfterFunc(100*time.Millisecond, func() { close(release) })
	s.expectResponse(201, "POST /api/runs", `{"flow": "slow"}`)
	writeFile(t, s.Dir, "slow.star", approveFlow)
	expectContains(t, s.expectResponse(200, "GET /api/flow?name=slow", ""), `"name":"ask"`)
}

func TestNameDoesNotGoToTheCopyThatEvaluatesFirst(t *testing.T) {
	const named = "flow(name = \"same\")\n" + echoFlow
	release := make(chan struct{})
	s := newTestServer(t, map[string]string{"a.star": named, "backup/copy.star": named}, blockEvaluation("a.star", release))
	s.awaitFlows("same")
	close(release)
	expectContains(t, s.awaitFlows("backup/copy.star same")["same"].File, "a.star")
}

func TestBrokenFlowKeepsItsScheduleAndRunsAfterRestart(t *testing.T) {
	s := newTestServer(t, map[string]string{"a.star": "flow(name = \"yearly\", schedule = \"@yearly\")\n" + echoFlow})
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "yearly", "id": "r"}`)
	s.waitUntil("the schedule is stored", func() bool {
		record, err := s.Schedules.Schedule("yearly")
		return err == nil && record.Schedule != ""
	})
	writeFile(t, s.Dir, "a.star", "flow(")
	ctx, stop := context.WithCancel(t.Context())
	restarted, wait := startServer(ctx, newTestConfig(t, s.Dir))
	defer wait()
	defer stop()
	entry, err := restarted.findFlow(ctx, "a")
	requireNoError(t, err)
	flow, err := restarted.describeFlow(ctx, entry)
	if requireNoError(t, err); flow.Schedule != "@yearly" || flow.LastRun == nil || flow.Error == "" {
		t.Errorf("the flow is %+v", flow)
	}
}
