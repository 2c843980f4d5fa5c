package server

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const (
	echoFlow    = "n = param(\"n\", default = 1)\nstep(\"echo\", call(lambda: n))\n"
	approveFlow = "ask = step(\"ask\", wait_for(\"go/on\", prompt = \"Go?\"))\nstep(\"use\", shell([\"echo\", \"got\", ask.value]))\n"
)

func TestOpenAPIListsEveryEndpoint(t *testing.T) {
	document := decodeJSON[struct {
		Paths map[string]map[string]jsontext.Value `json:"paths"`
	}](t, openAPI)
	var described []string
	for path, operations := range document.Paths {
		for method := range operations {
			described = append(described, strings.ToUpper(method)+" "+strings.Replace(path, "/hooks/{flow}", "/hooks/{flow...}", 1))
		}
	}
	slices.Sort(described)
	if served := slices.Sorted(maps.Keys(new(Server).endpoints())); !slices.Equal(described, served) {
		t.Errorf("described %v\nserved %v", described, served)
	}
}

func TestStartAndList(t *testing.T) {
	s := newTestServer(t, map[string]string{"sub dir/echo.star": echoFlow})
	const first = `{"flow": "sub dir/echo", "id": "one", "params": {"n": 9007199254740993123}}`
	expectContains(t, s.expectResponse(201, "POST /api/runs?wait", "\ufeff"+first), `"status":"success"`, `"value":9007199254740993123`, `"trigger":"api"`)
	expectContains(t, s.expectResponse(200, "POST /api/runs", first), `"id":"one"`)
	expectContains(t, s.expectResponse(201, "POST /api/runs?wait=true", `{"flow": "sub dir/echo", "id": "other", "text_params": {"n": "7"}}`), `"value":7`)

	for query, expected := range map[string]string{
		"": "other one", "limit=1": "other", "before=other": "one", "status=failed": "", "flow=sub+dir/echo&status=success": "other one",
	} {
		var ids []string
		for _, run := range decodeJSON[[]view.Run](t, s.expectResponse(200, "GET /api/runs?"+query, "")) {
			ids = append(ids, run.ID)
		}
		if strings.Join(ids, " ") != expected {
			t.Errorf("%s lists %v, expected %s", query, ids, expected)
		}
	}
	if flow := s.getFlows()["sub dir/echo"]; flow.LastRun.ID != "other" || len(flow.Recent) != 2 || flow.Params[0].Type != "int" {
		t.Errorf("the flow is %+v", flow)
	}
	expectContains(t, s.expectResponse(200, "GET /api/flow?name=sub+dir/echo", ""), `"steps":[{"name":"echo"`)
	expectContains(t, s.expectResponse(200, "GET /metrics", ""), `ruflo_runs_ended_total{flow="sub dir/echo",status="success"} 2`, "ruflo_runs_active 0")
	s.expectResponse(404, "GET /api/runs/o", "")
	s.expectResponse(404, "POST /api/runs/on/cancel", "")
	s.expectResponse(409, "POST /api/runs/one/cancel", "")
	s.expectResponse(409, "POST /api/runs/one/resume", "")
	s.expectResponse(409, "POST /api/runs/one/signals/x", "")
}

func TestBadRequestErrors(t *testing.T) {
	s := newTestServer(t, map[string]string{"echo.star": echoFlow})
	outside := writeFile(t, t.TempDir(), "echo.star", echoFlow)
	for _, c := range []struct {
		status               int
		line, body, expected string
	}{
		{400, "POST /api/runs", ``, "flow name is required"},
		{400, "POST /api/runs", `{"flow": "echo"`, "JSON"},
		{400, "POST /api/runs", `{"flow": "echo", "param": {}}`, `unknown field "param"`},
		{400, "POST /api/runs", `{"flow": "echo", "params": [1]}`, "must be an object"},
		{400, "POST /api/runs", `{"flow": "echo", "params": {"n": "x"}}`, "integer"},
		{400, "POST /api/runs", `{"flow": "echo", "params": {"m": 1}}`, "m"},
		{400, "POST /api/runs", `{"flow": "echo", "id": "../x"}`, "cannot be a run id"},
		{404, "POST /api/runs", fmt.Sprintf(`{"flow": %q}`, outside), "no served flow"},
		{413, "POST /api/runs", strings.Repeat(" ", maxBodyBytes+1), "8 MB"},
		{400, "GET /api/runs?limit=0", "", "limit"},
		{400, "GET /api/runs?status=fine", "", "interrupted"},
		{404, "GET /api/runs/absent", "", "no such run"},
		{404, "GET /api/absent", "", "openapi.json"},
	} {
		expectContains(t, decodeJSON[errorResponse](t, s.expectResponse(c.status, c.line, c.body)).Error, c.expected)
	}
	if runs := s.expectResponse(200, "GET /api/runs", ""); runs != "[]\n" {
		t.Errorf("something ran: %s", runs)
	}
}

// startFromCLI starts a run as the command line does.
func (s testServer) startFromCLI(file, id string, noWait bool) backend.Run {
	s.t.Helper()
	run, err := newTestConfig(s.t, s.Dir).Service.Start(context.Background(), backend.StartRequest{File: file, ID: id, NoWait: noWait})
	requireNoError(s.t, err)
	if noWait {
		_, err = run.Wait()
		requireNoError(s.t, err)
	}
	return run
}

func TestWatchAndSignalAnotherProcessesRun(t *testing.T) {
	s := newTestServer(t, map[string]string{"approve.star": approveFlow})
	s.startFromCLI(filepath.Join(s.Dir, "approve.star"), "r", false)
	s.awaitStatus("r", engine.Waiting)
	events := bufio.NewScanner(s.sendRequest("GET /api/runs/r/events", "").Body)
	log := bufio.NewScanner(s.sendRequest("GET /api/runs/r/logs?step=use", "").Body)
	next := func(stream *bufio.Scanner) (event string) {
		for stream.Scan() && stream.Text() != "" {
			event += stream.Text() + "\n"
		}
		return event
	}
	rest := func(stream *bufio.Scanner) (all string) {
		for event := next(stream); event != ""; event = next(stream) {
			all += event
		}
		return all
	}
	expectContains(t, next(events), "event: snapshot\n", `"signal":"go/on"`, `"name":"use","status":"pending"`)
	s.expectResponse(400, "POST /api/runs/r/signals/go%2Fon", "yes")
	s.expectResponse(202, "POST /api/runs/r/signals/go%2Fon", "9007199254740993")
	expectContains(t, rest(events), "event: update\n", `"name":"use","status":"success"`, "event: end\n")
	lines := rest(log)
	if expectContains(t, lines, `"message":"got 9007199254740993\n"`, "event: end\n"); strings.Contains(lines, `"step":"ask"`) {
		t.Errorf("the log has another step's entries: %s", lines)
	}
}

func TestUpdateHasOnlyWhatChanged(t *testing.T) {
	previous := runUpdate{Steps: []stepBrief{{Name: "a"}, {Name: "b"}}}
	var sent []string
	send := func(event string, data any) error {
		sent = append(sent, fmt.Sprint(event, len(data.(runUpdate).Steps)))
		return nil
	}
	for _, steps := range [][]stepBrief{previous.Steps, {{Name: "a"}, {Name: "b", Attempts: 1}}, {{Name: "a"}, {Name: "c"}}} {
		requireNoError(t, sendChanges(send, &previous, runUpdate{Steps: steps}))
	}
	if expected := []string{"update1", "snapshot2"}; !slices.Equal(sent, expected) {
		t.Errorf("sent %v, expected %v", sent, expected)
	}
}

func TestCancelAndResume(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": approveFlow})
	s.expectResponse(201, "POST /api/runs", `{"flow": "flow", "id": "r"}`)
	s.expectResponse(409, "POST /api/runs/r/resume", "")
	s.expectResponse(202, "POST /api/runs/r/cancel", "")
	s.awaitStatus("r", engine.Cancelled)
	writeFile(t, s.Dir, "flow.star", echoFlow)
	expectContains(t, s.expectResponse(202, "POST /api/runs/r/resume?wait", ""), `"status":"success"`, `"name":"echo"`)
}

func TestParkedRunsWake(t *testing.T) {
	s := newTestServer(t, map[string]string{"approve.star": approveFlow, "nap.star": `step("nap", sleep(2))`})
	s.startFromCLI(filepath.Join(s.Dir, "nap.star"), "nap", true)
	s.startFromCLI(filepath.Join(s.Dir, "approve.star"), "approve", true)
	s.startFromCLI(writeFile(t, t.TempDir(), "foreign.star", approveFlow), "foreign", true)
	// The server must use the stored source.
	writeFile(t, s.Dir, "approve.star", "not a flow")
	for _, id := range []string{"foreign", "approve"} {
		requireNoError(t, s.Service.Signal(t.Context(), id, engine.Signal{Name: "go/on", Value: value.Box{Value: value.Int(1)}, Sent: time.Now()}))
	}
	s.awaitStatus("nap", engine.Success)
	s.awaitStatus("approve", engine.Success)
	if run := s.awaitStatus("foreign", engine.Waiting); !run.Parked {
		t.Error("the server took a run from outside its directory")
	}
	s.expectResponse(403, "POST /api/runs/foreign/resume", "")
	s.expectResponse(403, "POST /api/runs/foreign/cancel", "")
	if step := decodeJSON[stepDetail](t, s.expectResponse(200, "GET /api/runs/foreign/step?step=ask", "")); step.Source != nil {
		t.Errorf("it shows a source from outside its directory: %v", step.Source)
	}
}

func TestStepAndItsFiles(t *testing.T) {
	s := newTestServer(t, map[string]string{".env": "API_KEY=hunter2hunter2\n", "flow.star": `param("db", default = "postgres://me:hunter2@db/x")
step("../<make>", shell("echo out; echo '<script>' > $RUFLO_OUT/page.html"))
step("leak", shell(["echo", secret("API_KEY")]))
`})
	shown := s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "r"}`) + s.expectResponse(200, "GET /api/flows", "")
	writeFile(t, s.Dir, "flow.star", "# edited\n")
	step := decodeJSON[stepDetail](t, s.expectResponse(200, "GET /api/runs/r/step?step=../%3Cmake%3E", ""))
	if step.Source == nil || len(step.Downloads) != 2 {
		t.Fatalf("the step is %+v", step)
	}
	expectContains(t, step.Source.Lines[step.Source.Line-step.Source.FirstLine], `step("../<make>"`)
	expectContains(t, s.expectResponse(200, "GET "+step.Downloads[0].URL, ""), "out\n")
	page := step.Downloads[1]
	expectContains(t, s.expectResponse(200, "GET "+page.URL, ""), "<script>")
	expectContains(t, fmt.Sprint(s.sendRequest("GET "+page.URL, "").Header), "attachment; filename=page.html", "application/octet-stream", "nosniff", "sandbox")

	leak := s.expectResponse(200, "GET /api/runs/r/step?step=leak", "")
	expectContains(t, leak, `"downloads":[]`)
	if shown += leak + s.expectResponse(200, "GET /api/runs/r/logs", ""); strings.Contains(shown, "hunter2") {
		t.Errorf("a secret shows: %s", shown)
	}

	env, recorded := filepath.Join(s.Dir, ".env"), step.Artifacts[0].Path
	for _, path := range []string{"../../../.env", env, ""} {
		s.expectResponse(404, "GET /api/runs/r/artifact?step=../%3Cmake%3E&path="+path, "")
	}
	requireNoError(t, os.Remove(recorded))
	requireNoError(t, os.Symlink(env, recorded))
	s.expectResponse(404, "GET "+page.URL, "")
}

func TestAdmissionAppliesToEveryTrigger(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": "flow(schedule = \"@every 1s\")\n" + approveFlow})
	s.expectResponse(201, "POST /api/runs", `{"flow": "flow"}`)
	s.startFromCLI(filepath.Join(s.Dir, "flow.star"), "command", false)
	var runs []view.Run
	s.waitUntil("a slot has come", func() bool {
		runs = decodeJSON[[]view.Run](t, s.expectResponse(200, "GET /api/runs?limit=1000", ""))
		return len(runs) >= 3
	})
	if admitted := slices.DeleteFunc(runs, func(run view.Run) bool { return run.Status == engine.Skipped }); len(admitted) != 1 {
		t.Errorf("these were not skipped: %v", admitted)
	}
}

// With keep=, a run still prunes after its final status is visible.
func TestResumeImmediatelyAfterFailure(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": "flow(keep = 1)\nstep(\"a\", call(lambda: fail(\"no\")))\n"})
	for range 20 {
		run := decodeJSON[view.Run](t, s.expectResponse(201, "POST /api/runs", `{"flow": "flow"}`))
		for !run.Status.Ended() {
			run = decodeJSON[view.Run](t, s.expectResponse(200, "GET /api/runs/"+run.ID, ""))
		}
		s.expectResponse(202, "POST /api/runs/"+run.ID+"/resume?wait", "")
	}
}
