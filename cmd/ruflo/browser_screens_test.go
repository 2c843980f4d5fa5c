package main

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
)

// addUser creates a user and returns the token.
func (s *uiServer) addUser(name, role string) string {
	s.t.Helper()
	var user struct {
		Token string `json:"token"`
	}
	if err := json.Unmarshal([]byte(s.runRuflo(0, "user", "add", name, "--role", role, "--json")), &user); err != nil {
		s.t.Fatal(err)
	}
	return user.Token
}

// expectButtons opens path, waits for selector, and checks the labels of the buttons that change something.
func (p uiPage) expectButtons(path, selector, expected string) {
	p.t.Helper()
	p.open(path)
	p.waitUntil(`document.querySelector(%q) && !document.querySelector(".loading")`, selector)
	labels := p.evaluate[[]string](`[...document.querySelectorAll("main button:not(.node, .quiet, .tabs *)")].map((button) => button.textContent)`)
	if got := strings.Join(labels, ", "); got != expected {
		p.t.Errorf("%s offers %q, expected %q", path, got, expected)
	}
}

func testRoles(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{
		"gate.star":   `flow(schedule = "0 0 1 1 *")` + "\n" + `step("ask", wait_for("go", prompt = "Ship?", approvers = ["dana"]))`,
		"broken.star": `step("work", shell("exit 1"))`,
	})
	server.startRun("gate", "gate")
	server.runRuflo(1, "run", "broken.star", "--id", "broken")
	page := server.openSignedIn(chromium, "/users")
	page.click("button", "Add a user")
	page.fill("dialog [name=name]", "dana")
	page.choose("dialog [name=role]", "operator")
	page.click("dialog button", "Add")
	page.expectText(".users", "dana")
	operatorToken := page.evaluate[string](`document.querySelector(".token").textContent`)
	page.expectButtons("/flow?name=gate", ".run-grid", "Pause, Backfill, Start, Set a value")
	page.expectButtons("/runs/gate", ".question", "Pause, Signal, Cancel")

	page.signIn(server.addUser("sam", "viewer"), "/")
	page.expectText(".bar", "sam · viewer")
	page.expectAbsent(".bar a", "Users")
	page.expectButtons("/", ".flows", "")
	page.expectButtons("/flow?name=gate", ".run-grid", "")
	page.expectButtons("/runs/gate", ".question", "")
	page.expectButtons("/runs/broken", "aside .log", "")

	page.signIn(operatorToken, "/")
	page.expectButtons("/flow?name=gate", ".run-grid", "Pause, Backfill, Start")
	page.expectButtons("/runs/broken", "aside .log", "Rerun failures, Resume, Rerun from here, Mark done")
	page.click(".bar a", "Questions")
	page.click(".question button", "Approve")
	page.click(".bar a", "Audit")
	page.fill("[aria-label=Actor]", "dana")
	page.waitUntil(`document.querySelectorAll(".audit tbody tr").length === 1`)
	page.expectText(".audit tr", "signal")

	server.runRuflo(0, "user", "remove", "dana")
	page.expectText("h1", "Sign in")
}

func testFlowPage(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"sync.star": `
flow(schedule = "0 6 * * *", timezone = "UTC", triggers = [trigger.file("inbox/*.csv", param = "path")])
param("path", default = "")
fetch = step("fetch", shell(["test", run.time.day, "!=", "3"]), cleanup = shell("true"))
step("remember", state.set("last_id", 9007199254740993), needs = fetch)
`})
	page := server.openSignedIn(chromium, "/")
	page.click("table a", "sync")
	for _, label := range []string{"fetch", "cleanup", "remember"} {
		page.expectText(".node", label)
	}
	page.expectText(".facts", "0 6 * * *")
	page.expectText(".facts", "inbox/*.csv")
	page.expectText("main", "has not run yet")

	page.click("button", "Pause")
	page.click("dialog button", "Pause the flow")
	page.expectText(".facts", "paused")
	page.click("button", "Unpause")
	page.click("dialog button", "Unpause the flow")
	page.expectText(".facts time", "")

	page.click("button", "Backfill")
	page.fill("dialog [name=from]", "2026-03-01")
	page.fill("dialog [name=to]", "2026-03-03 12:00")
	page.click("dialog button", "Preview")
	page.expectText("dialog", "3 to start")
	page.click("dialog button", "Start the backfill")
	page.expectText(".runs", "failed")

	page.open("/flow?name=sync")
	page.waitUntil(`[...document.querySelectorAll(".duration-bar")].map((bar) => bar.classList[1]).join() === "success,success,failed"`)
	page.expectText(".state", "9007199254740993")
	page.click("button[aria-label='Edit last_id']", "")
	page.fill("dialog [name=value]", "9007199254740995")
	page.click("dialog button", "Save")
	page.expectText(".state", "9007199254740995")
	page.click("button[aria-label='Delete last_id']", "")
	page.click("dialog button", "Delete the value")
	page.expectText("main", "no stored state")
	page.click(".run-grid .cell.failed", "")
	page.expectText("aside h2", "fetch")
}

func testPoolsQueueAndAlerts(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{
		"project.star": `project(pools = {"warehouse": 1}, on_alert = lambda alert: shell("true"))`,
		"load.star": `
flow(overlap = "queue")
[step(name, shell("` + waitForGoFile + `; exit 1"), pool = "warehouse") for name in ["orders", "customers"]]
`,
	})
	server.startRun("load", "first")
	server.startRun("load", "second")
	page := server.openSignedIn(chromium, "/pools")
	page.expectText("[aria-label=warehouse]", "1 of 1 permit in use")
	page.expectText(".pool", "holding")
	page.expectText(".pool", "waiting, #1")
	page.expectText(".queue", "second")
	server.writeFile("go", "")
	page.expectText("main", "No run is queued")
	page.click(".bar a", "Alerts")
	page.expectText(".alerts .badge", "failed")
	page.expectText(".alerts", "Sent")
}
