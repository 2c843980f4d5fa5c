package server

import (
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

func TestStateEndpoints(t *testing.T) {
	s := newTestServer(t, map[string]string{"count.star": `step("add", state.set("a/b", state.get("a/b", 0) + 1))`})
	const entry = " /api/state/value?flow=count&key=a/b"
	s.expectResponse(404, "GET"+entry, "")
	s.expectResponse(400, "PUT"+entry, "null")
	s.expectResponse(400, "PUT /api/state/value?flow=count", "1")
	s.expectResponse(404, "PUT /api/state/value?flow=other&key=a", "1")
	expectContains(t, s.expectResponse(200, "PUT"+entry, "9007199254740993"), `"edited":`)
	expectContains(t, s.expectResponse(201, "POST /api/runs?wait", `{"flow": "count", "time": "2020-03-01T10:00:00Z"}`), `"status":"success"`, `"time":"2020-03-01T`)
	s.expectResponse(400, "POST /api/runs", `{"flow": "count", "time": "soon"}`)
	expectContains(t, s.expectResponse(200, "GET /api/state?flow=count", ""), `[{"key":"a/b","value":9007199254740994,"time":"2020-03-01T10:00:00Z"}]`)
	s.expectResponse(200, "DELETE"+entry, "")
	s.expectResponse(404, "DELETE"+entry, "")
	expectContains(t, s.expectResponse(200, "GET /api/state?flow=count", ""), `[]`)
}

func TestBackfillEndpoint(t *testing.T) {
	s := newTestServer(t, map[string]string{
		"yearly.star": "flow(schedule = \"@yearly\", timezone = \"UTC\")\nstep(\"load\", call(lambda: 1))\n",
		"hourly.star": "flow(schedule = \"@hourly\")\n",
		"echo.star":   echoFlow,
	})
	requestBackfill := func(status int, fields string, expected trigger.SlotAction) []backfillSlot {
		slots := decodeJSON[[]backfillSlot](t, s.expectResponse(status, "POST /api/backfills", `{"flow": "yearly", "from": "2020-01-01", "to": "2021-01-01"`+fields+"}"))
		if len(slots) != 2 || slots[0].Action != expected || slots[1].Action != expected {
			t.Fatalf("the slots are %+v, expected two with the action %s", slots, expected)
		}
		return slots
	}
	requestBackfill(200, `, "dry_run": true`, trigger.SlotStart)
	last := requestBackfill(202, "", trigger.SlotStart)[1].Run.ID
	s.waitUntil("the last slot's run", func() bool { return len(s.getFlows()["yearly"].Recent) == 2 })
	s.awaitStatus(last, engine.Success)
	requestBackfill(202, "", trigger.SlotSkip)
	requestBackfill(202, `, "rerun": ["*"]`, trigger.SlotRerun)
	s.waitUntil("the second attempt", func() bool { return s.awaitStatus(last, engine.Success).Steps[0].Attempts == 2 })

	for body, expected := range map[string]string{
		`{"flow": "echo", "from": "2020-01-01"}`:                       "no schedule",
		`{"flow": "yearly"}`:                                           "from is required",
		`{"flow": "hourly", "from": "2020-01-01"}`:                     "more than 10,000 slots",
		`{"flow": "yearly", "from": "2020-01-01", "rerun": ["lood"]}`:  "did you mean load",
		`{"flow": "yearly", "from": "2022-01-01", "params": {"n": 1}}`: "parameter",
	} {
		expectContains(t, s.expectResponse(400, "POST /api/backfills", body), expected)
	}
}

func TestResumeRerunsAllowedFailures(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": `step("optional", call(lambda: fail("no")), allow_failure = True)`})
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "one"}`)
	expectContains(t, s.expectResponse(202, "POST /api/runs/one/resume?wait", `{"rerun_failed": true}`), `"attempts":2`)
}
