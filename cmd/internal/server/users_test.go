package server

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/access"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// addUser returns the new user's token.
func (s testServer) addUser(name string, role access.Role) string {
	s.t.Helper()
	return decodeJSON[view.NewUser](s.t, s.expectResponse(201, "POST /api/users", fmt.Sprintf(`{"name": %q, "role": %q}`, name, role))).Token
}

func getBearerHeaders(token string) []string { return []string{"Authorization", "Bearer " + token} }

// signIn returns the headers of a browser with a new session.
func (s testServer) signIn(token string) []string {
	cookie := s.sendRequest("POST /api/session", fmt.Sprintf(`{"token": %q}`, token), "Authorization", "").Cookies()[0]
	return []string{"Authorization", "", "Origin", s.url, "Cookie", cookie.Name + "=" + cookie.Value}
}

func TestRemovalEndsTokensSessionsAndStreams(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": twoQuestionsFlow})
	token := s.addUser("ann", access.Viewer)
	s.expectResponse(409, "POST /api/users", `{"name": "ann", "role": "admin"}`)
	for _, body := range []string{`{"name": "a b", "role": "admin"}`, `{"name": "ruflo_token", "role": "admin"}`, `{"name": "bob"}`} {
		s.expectResponse(400, "POST /api/users", body)
	}
	s.expectResponse(401, "GET /api/runs", "", getBearerHeaders(token+"A")...)
	browser := s.signIn(token)
	expectContains(t, s.expectResponse(200, "GET /api/session", "", browser...), `{"name":"ann","role":"viewer"}`)
	s.expectResponse(403, "POST /api/runs", `{"flow": "flow"}`, browser...)
	s.expectResponse(201, "POST /api/runs", `{"flow": "flow", "id": "r"}`)
	stream := s.sendRequest("GET /api/runs/r/events", "", browser...)
	expectEqual(t, stream.StatusCode, 200)

	// Another process removes the user, and adds one with the same name.
	requireNoError(t, access.Directory{Service: newTestConfig(t, s.Dir).Service}.RemoveUser(t.Context(), "ann"))
	s.addUser("ann", access.Admin)
	s.expectResponse(401, "GET /api/runs", "", browser...)
	s.expectResponse(401, "GET /api/runs", "", getBearerHeaders(token)...)
	_, err := io.ReadAll(stream.Body)
	requireNoError(t, err)
	s.expectResponse(404, "DELETE /api/users/bob", "")
}

func TestSessionLifetime(t *testing.T) {
	s := newTestServer(t, nil)
	browser, other := s.signIn(testToken), s.signIn(testToken)
	s.expectResponse(204, "DELETE /api/session", "", browser...)
	s.expectResponse(401, "GET /api/runs", "", browser...)
	s.expectResponse(200, "GET /api/runs", "", other...)

	// isValid checks a session that before began, after a restart with the settings of after and a delay.
	isValid := func(before, after access.Authenticator, delay time.Duration) bool {
		before.Service, after.Service = s.Service, runs.NewService(s.Service.Backend, runs.Config{Now: func() time.Time { return time.Now().Add(delay) }})
		secret, err := before.BeginTokenSession(t.Context(), before.Token)
		if before.ProviderConfig != "" {
			secret, err = before.BeginProviderSession(t.Context(), access.Identity{Name: "ann", Role: access.Viewer})
		}
		requireNoError(t, err)
		identity, err := after.AuthenticateSession(t.Context(), secret)
		requireNoError(t, err)
		return identity.Role != ""
	}
	configured, provider := access.Authenticator{Token: "a"}, access.Authenticator{Token: "a", ProviderConfig: "a"}
	generated := access.Authenticator{Token: "a", IsTokenGenerated: true}
	for name, isCorrect := range map[string]bool{
		"restart":                   isValid(configured, configured, time.Hour),
		"expiry":                    !isValid(configured, configured, access.TokenSessionTTL),
		"rotated token":             !isValid(configured, access.Authenticator{Token: "b"}, 0),
		"generated token":           isValid(generated, access.Authenticator{Token: "b", IsTokenGenerated: true}, 0),
		"generated then configured": !isValid(generated, access.Authenticator{Token: "b"}, 0),
		"provider":                  isValid(provider, provider, time.Hour),
		"provider expiry":           !isValid(provider, provider, access.ProviderSessionTTL),
		"provider removed":          !isValid(provider, configured, 0),
	} {
		if !isCorrect {
			t.Errorf("%s: the session has the wrong validity", name)
		}
	}
}

func (s testServer) formatAudit(query string) string {
	var lines []string
	for _, entry := range s.getJSON[[]runs.AuditEntry]("/api/audit" + query) {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(entry.Actor, " ", entry.Action, " ", entry.Detail)))
	}
	return strings.Join(lines, "; ")
}

func TestChangesRecordTheirActor(t *testing.T) {
	s := newTestServer(t, map[string]string{
		"child.star": `step("ask", wait_for("go", approvers = ["ann"]))`, "flow.star": `step("child", subflow("child.star"))`,
	})
	ann, bob := getBearerHeaders(s.addUser("ann", access.Operator)), getBearerHeaders(s.addUser("bob", access.Admin))
	expectContains(t, s.expectResponse(201, "POST /api/runs", `{"flow": "flow", "id": "r"}`, bob...), `"actor":"bob"`)
	s.expectResponse(200, "POST /api/runs", `{"flow": "flow", "id": "r"}`, ann...)
	s.awaitQuestion("", "ask")
	s.expectResponse(202, "POST /api/runs/r/cancel", "", ann...)
	s.awaitStatus("r", engine.Cancelled)
	s.expectResponse(202, "POST /api/runs/r/resume", "", bob...)
	asked := s.awaitQuestion("", "ask")
	expectEqual(t, asked.CanAnswer, false)
	s.expectResponse(403, "POST "+asked.URL, "true", bob...)
	s.expectResponse(403, "POST /api/runs/r/signals/go", "true")
	s.expectResponse(202, "POST "+asked.URL+"&reason=not+today", "false", ann...)
	expectEqual(t, len(s.awaitStatus("r", engine.Success).Activity), 3)
	expectContains(t, s.expectResponse(200, "GET /api/runs/"+asked.Run, ""), `"value":false,"actor":"ann","reason":"not today"`)
	s.expectResponse(200, "POST /api/flow/pause?name=flow", "", ann...)
	s.expectResponse(200, "PUT /api/state/value?flow=flow&key=k", "1", bob...)

	const ofRun = "bob resume; ann cancel; bob start"
	expectEqual(t, s.formatAudit("?run=r"), ofRun)
	expectEqual(t, s.formatAudit(""),
		"bob state_set k; ann pause; ann signal go = false to step ask: not today; "+ofRun+"; RUFLO_TOKEN user_add bob as admin; RUFLO_TOKEN user_add ann as operator")
	newest := s.getJSON[[]runs.AuditEntry]("/api/audit?limit=1")[0]
	expectEqual(t, s.formatAudit("?actor=bob&limit=1&before="+newest.ID), "bob resume")

	s.waitUntil("the run is pruned", func() bool {
		_, err := s.Service.Prune(t.Context(), runs.PruneRequest{})
		requireNoError(t, err)
		return s.sendRequest("GET /api/runs/r", "").StatusCode == 404
	})
	expectEqual(t, s.formatAudit("?run=r"), ofRun)
	later := runs.NewService(s.Service.Backend, runs.Config{Now: func() time.Time { return time.Now().AddDate(2, 0, 0) }})
	_, err := later.Prune(t.Context(), runs.PruneRequest{})
	requireNoError(t, err)
	expectEqual(t, s.formatAudit(""), "")
}

func TestPausingARunRecordsItsActor(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": twoQuestionsFlow})
	ann := getBearerHeaders(s.addUser("ann", access.Operator))
	s.expectResponse(201, "POST /api/runs", `{"flow": "flow", "id": "r"}`, ann...)
	s.awaitStatus("r", engine.Waiting)
	for _, action := range []string{"pause", "unpause"} {
		expectEqual(t, s.sendRequest("POST /api/runs/r/"+action, "", ann...).StatusCode/100, 2)
	}
	expectEqual(t, s.formatAudit("?run=r"), "ann unpause; ann pause; ann start")
}

func TestOnlyAdminDownloadsAFileWithASecret(t *testing.T) {
	s := newTestServer(t, map[string]string{
		".env":      "KEY=a-secret-for-this-test\n",
		"flow.star": `step("s", shell('echo "$KEY" > "$RUFLO_OUT/key"', env = {"KEY": secret("KEY")}))`,
	})
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "r"}`)
	download := "GET " + s.getJSON[filePage]("/api/runs/r/files?step=s").Files[0].URL
	s.expectResponse(403, download, "", getBearerHeaders(s.addUser("ann", access.Operator))...)
	s.expectResponse(200, download, "")
}

func TestOnlyAdminDownloadsAFileWithASensitiveResult(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": `login = step("login", shell("echo session-$RANDOM$RANDOM$RANDOM"), sensitive = True)
def declare_step(name, command, **options):
    return step(name, shell(command, env = {"S": login.output}), **options)
declare_step("long", 'seq 5000; echo "$S"')
declare_step("beyond_log", 'seq -f %01000g 17000; echo "$S"; seq 9000')
declare_step("file", 'echo "$S" > "$RUFLO_OUT/a"')
modified = declare_step("modified", 'echo a > "$RUFLO_OUT/a"')
step("append", shell('echo "$2" >> "$1/a"', args = [modified.dir, login.output]))
declare_step("too_large_to_scan", 'echo "$S" > "$RUFLO_OUT/a"; truncate -s 33M "$RUFLO_OUT/a"')
declare_step("plain_inline", "echo a")
declare_step("plain_long", "seq 300000")
declare_step("plain_file", 'echo a > "$RUFLO_OUT/a"; echo "$S" > "$RUFLO_OUT/b"')
`})
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "r"}`)
	viewer := getBearerHeaders(s.addUser("ann", access.Viewer))
	for step, status := range map[string]int{
		"long": 403, "beyond_log": 403, "file": 403, "modified": 403, "too_large_to_scan": 403,
		"plain_inline": 200, "plain_long": 200, "plain_file": 200,
	} {
		download := "GET " + s.getJSON[filePage]("/api/runs/r/files?step=" + step).Files[0].URL
		s.expectResponse(status, download, "", viewer...)
		s.expectResponse(200, download, "")
	}
	if log := s.expectResponse(200, "GET /api/runs/r/log.txt?step=beyond_log", "", viewer...); strings.Contains(log, "session-") {
		t.Error("the log contains the sensitive result")
	}
}

func TestOperatorCannotMarkAnApprovalDone(t *testing.T) {
	s := newTestServer(t, map[string]string{
		"child.star": `step("ask", wait_for("go", approvers = ["ann"]), needs = step("check", shell("false")))`,
		"flow.star":  `step("child", subflow("child.star"))`,
	})
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "r"}`)
	operator := getBearerHeaders(s.addUser("bob", access.Operator))
	s.expectResponse(403, "POST /api/runs/r/resume", `{"mark_done": ["child"]}`, operator...)
	s.expectResponse(403, "POST /api/runs/r/resume", `{"mark_done": ["child/check", "child/ask"]}`, operator...)
	s.expectResponse(202, "POST /api/runs/r/resume", `{"mark_done": ["child/check"]}`, operator...)
	s.awaitQuestion("", "ask")
	s.expectResponse(202, "POST /api/runs/r/cancel", "", operator...)
	s.awaitStatus("r", engine.Cancelled)
	s.expectResponse(202, "POST /api/runs/r/resume", `{"mark_done": ["child/ask"]}`)
	s.awaitStatus("r", engine.Success)
}
