package server

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
)

func TestProjectPoolsAreServed(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": `step("call", shell("true"), pool = "api")`})
	expectContains(t, s.expectResponse(200, "GET /api/pools", ""), "[]")
	s.waitUntil("the flow is listed", func() bool { return s.getFlows()["flow"].File != "" })
	expectContains(t, s.getFlows()["flow"].Error, `there is no pool "api"`)

	writeFile(t, filepath.Dir(s.getFlows()["flow"].File), "project.star", `project(pools = {"api": pool(1, rate = "1/d")})`)
	expectContains(t, s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow"}`), `"status":"success"`)
	s.expectResponse(201, "POST /api/runs", `{"flow": "flow", "id": "second"}`)
	s.waitUntil("the second run waits", func() bool { return strings.Contains(s.expectResponse(200, "GET /api/pools", ""), `"run":"second"`) })
	expectContains(t, s.expectResponse(200, "GET /api/pools", ""), `"rate":"1/d"`, `"rate_used":1`, `"reason":"waiting for the rate of pool api"`)
	s.expectResponse(202, "POST /api/runs/second/cancel", "")
	s.awaitStatus("second", engine.Cancelled)
	if flows := s.getFlows(); len(flows) != 1 {
		t.Errorf("the flows are %v, expected only flow", flows)
	}
}
