package main

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// The maximum slowdown of a call when its input is ten times as large.
const (
	constantGrowth = 3
	linearGrowth   = 15
)

// apiCall is a request for the run "r", in the notation of the OpenAPI document.
type apiCall struct {
	line, body string
	// maxGrowth is constantGrowth or linearGrowth.
	maxGrowth float64
	// once is true if the call modifies the run or is the first to read it, and so cannot be repeated.
	once bool
	// concurrent is true if N clients make the call concurrently.
	concurrent bool
	// awaitedStatus is the status that the run must reach before the next call.
	awaitedStatus string
}

// apiLoad is a server workload whose calls are timed at three sizes. N is the size, as in growthWorkload.
type apiLoad struct {
	title   string
	minSize int
	flow    string
	// prepare is a shell script that runs before the server starts. $RUFLO is the binary.
	prepare string
	// hasStoredRuns is true if N runs are completed before the calls.
	hasStoredRuns bool
	calls         []apiCall
}

const (
	startBody  = `{"flow": "flow", "id": "r"}`
	smallFlow  = `step("s", call(lambda: 1))`
	signalFlow = `
steps = [step("s%d" % i, call(lambda: 1)) for i in range(N)]
step("ask", wait_for("go"), needs = step("file", shell("echo x > $RUFLO_OUT/x"), needs = steps))
`
)

var apiLoads = []apiLoad{
	{title: "steps in the run", minSize: 200, flow: signalFlow, calls: []apiCall{
		{line: "POST /api/runs", body: startBody, maxGrowth: linearGrowth, once: true, awaitedStatus: "waiting"},
		{line: "GET /api/flows", maxGrowth: constantGrowth},
		{line: "GET /api/flow?name=flow", maxGrowth: linearGrowth},
		{line: "GET /api/runs/{id}/step?step=s0", maxGrowth: linearGrowth, once: true},
		{line: "GET /api/runs/{id}/step?step=s1", maxGrowth: constantGrowth},
		{line: "GET /api/runs/{id}/artifact?step=file&path={path}", maxGrowth: constantGrowth},
		{line: "GET /api/runs/{id}", maxGrowth: linearGrowth},
		{line: "GET /api/flow/graph?name=flow", maxGrowth: linearGrowth},
		{line: "GET /api/flow/steps?name=flow", maxGrowth: linearGrowth},
		{line: "POST /api/flow/form", body: `{"flow": "flow"}`, maxGrowth: linearGrowth},
		{line: "GET /api/runs/{id}/graph", maxGrowth: linearGrowth},
		{line: "GET /api/runs/{id}/steps", maxGrowth: linearGrowth},
		{line: "GET /api/runs/{id}/files?step=file", maxGrowth: linearGrowth},
		{line: "GET /api/runs/{id}/log", maxGrowth: linearGrowth},
		{line: "GET /api/runs/{id}/log.txt", maxGrowth: linearGrowth},
		{line: "GET /api/questions", maxGrowth: linearGrowth},
		{line: "POST /api/runs/{id}/pause", maxGrowth: linearGrowth, once: true},
		{line: "POST /api/runs/{id}/unpause", maxGrowth: linearGrowth, once: true},
		{line: "POST /api/runs/{id}/signals/{name}", maxGrowth: constantGrowth},
		{line: "POST /api/runs/{id}/cancel", maxGrowth: linearGrowth, once: true, awaitedStatus: "cancelled"},
		{line: "GET /api/runs/{id}/events", maxGrowth: linearGrowth},
		{line: "GET /api/runs/{id}/logs", maxGrowth: linearGrowth},
		{line: "GET /api/runs/{id}/logs?step=file", maxGrowth: linearGrowth},
		{line: "POST /api/runs/{id}/resume", maxGrowth: linearGrowth, once: true, awaitedStatus: "waiting"},
	}},
	{title: "runs in the workspace", minSize: 50, flow: smallFlow, hasStoredRuns: true, calls: []apiCall{
		{line: "POST /api/runs?wait", body: `{"flow": "flow"}`, maxGrowth: constantGrowth},
		{line: "POST /api/runs?wait", body: startBody, maxGrowth: constantGrowth},
		{line: "GET /api/runs", maxGrowth: constantGrowth},
		{line: "GET /api/runs?before=r", maxGrowth: constantGrowth},
		{line: "GET /api/runs?status=failed", maxGrowth: constantGrowth},
		{line: "GET /api/runs?status=failed&flow=flow", maxGrowth: linearGrowth},
		{line: "GET /api/runs/{id}", maxGrowth: constantGrowth},
		{line: "GET /api/flows", maxGrowth: constantGrowth},
		{line: "GET /metrics", maxGrowth: constantGrowth},
		{line: "POST /api/session", body: `{"token": "` + benchToken + `"}`, maxGrowth: constantGrowth},
		{line: "DELETE /api/session", maxGrowth: constantGrowth},
		{line: "GET /api/session", maxGrowth: constantGrowth},
		{line: "GET /api/flow/grid?name=flow", maxGrowth: constantGrowth},
		{line: "GET /api/audit", maxGrowth: constantGrowth},
		{line: "GET /api/alerts", maxGrowth: constantGrowth},
		{line: "GET /api/pools", maxGrowth: constantGrowth},
		{line: "POST /api/flow/pause?name=flow", maxGrowth: constantGrowth},
		{line: "POST /api/flow/unpause?name=flow", maxGrowth: constantGrowth},
		{line: "PUT /api/state/value?flow=flow&key=k", body: `1`, maxGrowth: constantGrowth},
		{line: "GET /api/state?flow=flow", maxGrowth: constantGrowth},
		{line: "GET /api/state/value?flow=flow&key=k", maxGrowth: constantGrowth},
		{line: "DELETE /api/state/value?flow=flow&key=k", maxGrowth: constantGrowth, once: true},
		{line: "POST /api/users", body: `{"name": "unused", "role": "viewer"}`, maxGrowth: constantGrowth, once: true},
		{line: "GET /api/users", maxGrowth: constantGrowth},
		{line: "DELETE /api/users/{name}", maxGrowth: constantGrowth, once: true},
		{line: "GET /api/openapi.json", maxGrowth: constantGrowth},
		{line: "GET /healthz", maxGrowth: constantGrowth},
	}},
	{title: "flows served", minSize: 20, flow: smallFlow, prepare: `text=$(cat flow.star); for i in $(seq N); do echo "$text" > f$i.star; done`,
		calls: []apiCall{
			{line: "GET /api/flows", maxGrowth: linearGrowth},
			{line: "GET /metrics", maxGrowth: linearGrowth},
			{line: "GET /api/flow?name=flow", maxGrowth: constantGrowth},
			{line: "POST /api/runs?wait", body: `{"flow": "flow"}`, maxGrowth: constantGrowth},
		}},
	{title: "MB of log and of artifact", minSize: 1, prepare: `"$RUFLO" run --id r`,
		flow: `step("file", shell("head -c N000000 < <(yes 'a line of output') | tee $RUFLO_OUT/x"))`, calls: []apiCall{
			{line: "GET /api/runs/{id}/step?step=file", maxGrowth: constantGrowth},
			{line: "GET /api/runs/{id}/artifact?step=file&path={path}", maxGrowth: linearGrowth},
			{line: "GET /api/runs/{id}/logs", maxGrowth: linearGrowth, once: true},
		}},
	{title: "subscribers to a run of 1,000 steps", minSize: 2, prepare: `"$RUFLO" run --id r`,
		flow: `[step("s%d" % i, call(lambda: 1)) for i in range(1000)]`, calls: []apiCall{
			{line: "GET /api/runs/{id}/events", maxGrowth: linearGrowth, once: true, concurrent: true},
			{line: "GET /api/runs/{id}/logs", maxGrowth: linearGrowth, once: true, concurrent: true},
		}},
	{title: "subflows that are parked on a timer", minSize: 4, flow: `[step("s%d" % i, subflow("child.star")) for i in range(N)]`,
		prepare: `echo 'step("sleep", sleep("1d"))' > child.star; "$RUFLO" run --id r --no-wait || test $? = 3`, calls: []apiCall{
			{line: "GET /api/runs?status=waiting&limit=4", maxGrowth: constantGrowth},
			{line: "POST /api/runs/{id}/signals/{name}", maxGrowth: linearGrowth, once: true},
		}},
}

// benchCalls detects a request whose latency is superlinear in its input, or depends on an unrelated input.
func benchCalls(b *bench) error {
	for _, load := range apiLoads {
		fmt.Printf("\n%s: %d, %d and %d\n", load.title, load.minSize, 10*load.minSize, 100*load.minSize)
		var times [3][]time.Duration
		for i, size := range []int{load.minSize, 10 * load.minSize, 100 * load.minSize} {
			var err error
			if times[i], err = b.timeCalls(load, size); err != nil {
				return fmt.Errorf("%s, %d: %w", load.title, size, err)
			}
		}
		for j, call := range append([]apiCall{{line: "start-up until the first response", maxGrowth: linearGrowth}}, load.calls...) {
			ms := func(i int) float64 { return 1000 * times[i][j].Seconds() }
			if call.once {
				call.line += " (once)"
			}
			b.checkLimit(fmt.Sprintf("%-50s %6.1f %6.1f %6.1f ms; large/medium ratio", call.line, ms(0), ms(1), ms(2)), ms(2)/ms(1), call.maxGrowth)
		}
	}
	return nil
}

// timeCalls returns the server's start-up time, followed by the latency of each call.
func (b *bench) timeCalls(load apiLoad, size int) (times []time.Duration, err error) {
	dir, err := b.prepareSizedWorkload(load.flow, load.prepare, size)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	s, err := b.startServerIn(dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	if err := s.sendRequest("GET /api/flow?name=flow", "", io.Discard); err != nil {
		return nil, err
	}
	times = append(times, time.Since(start))
	if err := s.checkAllTimed(); err != nil {
		return nil, err
	}
	if load.hasStoredRuns {
		if _, err := measureCommand(dir, s.buildRunsCommand("flow", size)); err != nil {
			return nil, err
		}
	}
	for _, call := range load.calls {
		duration, err := s.timeCall(call, size)
		if err == nil && call.awaitedStatus != "" {
			err = s.waitForStatus(call.awaitedStatus)
		}
		if err != nil {
			return nil, err
		}
		times = append(times, duration)
	}
	return times, nil
}

// timeCall returns the minimum of several samples, because noise only increases latency.
func (s *serverProcess) timeCall(call apiCall, size int) (time.Duration, error) {
	line := strings.NewReplacer("{id}", "r", "{name}", "unused").Replace(call.line)
	if start, _, found := strings.Cut(line, "&path={path}"); found {
		var step struct {
			Artifacts []struct {
				Path string `json:"path"`
			} `json:"artifacts"`
		}
		if err := s.readJSON(strings.Replace(start, "/artifact", "/step", 1), &step); err != nil {
			return 0, err
		}
		line = start + "&path=" + url.QueryEscape(step.Artifacts[0].Path)
	}
	samples, clients := make([]time.Duration, 9), 1
	if call.once {
		samples = samples[:1]
	}
	if call.concurrent {
		clients = size
	}
	for i := range samples {
		var requests errgroup.Group
		start := time.Now()
		for range clients {
			requests.Go(func() error { return s.sendRequest(line, call.body, io.Discard) })
		}
		if err := requests.Wait(); err != nil {
			return 0, err
		}
		samples[i] = time.Since(start)
	}
	return slices.Min(samples), nil
}

// sendRequest sends a request such as "GET /healthz", and copies the response body to output.
func (s *serverProcess) sendRequest(line, body string, output io.Writer) error {
	method, path, _ := strings.Cut(line, " /")
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+benchToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s: %s", line, response.Status, text)
	}
	_, err = io.Copy(output, response.Body)
	return err
}

func (s *serverProcess) readJSON(line string, document any) error {
	var responseBody bytes.Buffer
	if err := s.sendRequest(line, "", &responseBody); err != nil {
		return err
	}
	return json.Unmarshal(responseBody.Bytes(), document)
}

func (s *serverProcess) waitForStatus(status string) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var runs []jsontext.Value
		if err := s.readJSON("GET /api/runs?status="+status, &runs); err != nil || len(runs) > 0 {
			return err
		}
	}
	return fmt.Errorf("timed out waiting for the run status %s", status)
}

// checkAllTimed returns an error for each operation of the OpenAPI document that apiLoads omits.
func (s *serverProcess) checkAllTimed() error {
	// These are exempt, because they need an identity provider, a trigger or a schedule.
	timed := map[string]bool{"GET /signin/oidc": true, "GET /signin/oidc/callback": true, "POST /hooks/{flow}": true, "POST /api/backfills": true}
	for _, load := range apiLoads {
		for _, call := range load.calls {
			operation, _, _ := strings.Cut(call.line, "?")
			timed[operation] = true
		}
	}
	var document struct {
		Paths map[string]map[string]jsontext.Value `json:"paths"`
	}
	err := s.readJSON("GET /api/openapi.json", &document)
	for path, methods := range document.Paths {
		for method := range methods {
			if operation := strings.ToUpper(method) + " " + path; !timed[operation] {
				err = errors.Join(err, fmt.Errorf("apiLoads has no call for %s", operation))
			}
		}
	}
	return err
}
