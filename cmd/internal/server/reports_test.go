package server

import (
	"context"
	"fmt"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// cachedFlow has enough steps for its report to be cached between requests.
var cachedFlow = fmt.Sprintf(`
steps = [step("s%%d" %% i, call(lambda: 1)) for i in range(%d)]
step("use", call(lambda n: 6 // n, step("ask", wait_for("go"), needs = steps).value))
`, runs.MinCachedSteps)

func TestCachedReportIsNeverStale(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": cachedFlow})
	const start, use = `{"flow": "flow", "id": "r"}`, "GET /api/runs/r/step?step=use"
	answer := func(value string, then engine.Status) {
		s.awaitStatus("r", engine.Waiting)
		expectContains(t, s.expectResponse(200, use, ""), `"status":"pending"`)
		s.expectResponse(202, "POST /api/runs/r/signals/go", value)
		s.awaitStatus("r", then)
	}
	s.expectResponse(201, "POST /api/runs", start)
	answer("0", engine.Failed)
	expectContains(t, s.expectResponse(200, use, ""), "division by zero")
	s.expectResponse(202, "POST /api/runs/r/resume", `{"rerun": ["ask"]}`)
	answer("2", engine.Success)
	expectContains(t, s.expectResponse(200, use, ""), `"value":3`)

	pruner := newTestConfig(t, s.Dir).Service
	s.waitUntil("the run is pruned", func() bool {
		pruned, err := pruner.Prune(t.Context(), runs.PruneRequest{})
		requireNoError(t, err)
		return len(pruned.Runs) == 1
	})
	s.expectResponse(201, "POST /api/runs", start)
	answer("3", engine.Success)
	expectContains(t, s.expectResponse(200, use, ""), `"value":2`)
}

func TestReportCacheLimits(t *testing.T) {
	config := newTestConfig(t, t.TempDir())
	shared := runs.NewReportCache(config.Service, func(report *engine.Report) *engine.Report { return report })
	read := func(flow string) (first, second *engine.Report) {
		request := backend.StartRequest{File: writeFile(t, config.Dir, "flow.star", flow), NoWait: true}
		run, err := config.Service.Start(context.Background(), request)
		requireNoError(t, err)
		_, err = run.Wait()
		requireNoError(t, err)
		first, err = shared.Read(t.Context(), run.ID())
		requireNoError(t, err)
		second, err = shared.Read(t.Context(), run.ID())
		requireNoError(t, err)
		return first, second
	}
	if first, second := read(echoFlow); first == second {
		t.Error("a small run was kept")
	}
	for i := range runs.MaxCachedReports + 1 {
		if first, second := read(cachedFlow); (first == second) != (i < runs.MaxCachedReports) {
			t.Errorf("large run %d: kept is %t", i, first == second)
		}
	}
}
