package server

import (
	"strings"
	"testing"
)

// The web UI displays only the responses of these endpoints.
func TestNoEndpointShowsTheSecretOfAFailingStep(t *testing.T) {
	s := newTestServer(t, map[string]string{".env": "API_KEY=hunter2hunter2\n", "flow.star": `key = secret("API_KEY")
step("url", http(param("server") + "/api/runs/" + key))
step("command", shell("echo bad key %s >&2; exit 3" % key))
step("error", call(lambda key: fail("refused " + key), key))
`})
	shown := s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "r", "params": {"server": "`+s.url+`"}}`)
	for _, path := range []string{"", "/r", "/r/events", "/r/logs", "/r/step?step=url", "/r/step?step=command", "/r/step?step=error"} {
		shown += s.expectResponse(200, "GET /api/runs"+path, "")
	}
	shown += s.expectResponse(200, "GET /api/flows", "")
	if expectContains(t, shown, "401 Unauthorized", "bad key ***", "refused ***"); strings.Contains(shown, "hunter2") {
		t.Errorf("the secret shows: %s", shown)
	}
}

func TestEvaluationErrorsAreMasked(t *testing.T) {
	s := newTestServer(t, map[string]string{
		".env":      "API_TOKEN=correct-horse-battery\n",
		"flow.star": "if param(\"fail\", default = False):\n    fail(\"correct-horse-\" + \"battery\")\n",
	})
	for _, response := range []string{
		s.expectResponse(400, "POST /api/runs", `{"flow": "flow", "params": {"fail": true}}`),
		s.expectResponse(200, "POST /api/flow/form", `{"flow": "flow", "text_params": {"fail": "true"}}`),
	} {
		if strings.Contains(response, "correct-horse-battery") || !strings.Contains(response, "***") {
			t.Errorf("the response is %s, expected a masked credential", response)
		}
	}
}
