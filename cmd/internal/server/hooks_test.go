package server

import (
	"strings"
	"testing"
)

func TestWebhookResponses(t *testing.T) {
	const source = `flow(triggers = [trigger.webhook(secret("%s"), param = "body")])
step("echo", call(lambda body: body, param("body")))`
	s := newTestServer(t, map[string]string{
		".env": "HOOK_SECRET=for-the-hook\nEMPTY_SECRET=\n", "plain.star": `step("a", call(lambda: 1))`, "broken.star": "flow(",
		"hook.star": strings.Replace(source, "%s", "HOOK_SECRET", 1), "empty.star": strings.Replace(source, "%s", "EMPTY_SECRET", 1),
	})
	s.waitUntil("the flows are loaded", func() bool { return len(s.getFlows()) == 4 })
	credentials := []string{"Authorization", "Bearer for-the-hook"}
	s.expectResponse(401, "POST /hooks/hook", "") // it has the server's token
	s.expectResponse(401, "GET /api/flows", "", credentials...)
	s.expectResponse(404, "POST /hooks/plain", "", credentials...)
	s.expectResponse(404, "POST /hooks/absent", "", credentials...)
	s.expectResponse(503, "POST /hooks/broken", "", credentials...)
	s.expectResponse(503, "POST /hooks/empty", "", "Authorization", "Bearer ")
	s.expectResponse(413, "POST /hooks/hook", strings.Repeat("x", maxBodyBytes+1), credentials...)
	s.expectResponse(400, "POST /hooks/hook", "\xff", credentials...)
	s.waitUntil("the empty secret is reported", func() bool { return strings.Contains(s.getFlows()["empty"].Triggers[0].Error, "is empty") })

	// Without an Idempotency-Key, equal requests are separate events.
	expectContains(t, s.expectResponse(200, "POST /api/flow/pause?name=hook", ""), `"paused":true`)
	for range 2 {
		s.expectResponse(202, "POST /hooks/hook", "a,b", credentials...)
	}
	if flow := s.getFlows()["hook"]; flow.QueuedEvents != 2 || flow.PausedSince.IsZero() || flow.LastRun != nil {
		t.Errorf("the paused flow is %+v", flow)
	}
	expectContains(t, s.expectResponse(200, "POST /api/flow/unpause?name=hook", ""), `"paused":false`)
	s.waitUntil("both events have runs", func() bool { return len(s.getFlows()["hook"].Recent) == 2 })
	expectContains(t, s.expectResponse(200, "GET /api/runs?flow=hook", ""), `"params":{"body":"a,b"}`, `"trigger":"webhook"`)
	s.expectResponse(404, "POST /api/flow/pause?name=absent", "")
}
