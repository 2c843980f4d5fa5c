package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
)

const twoGatesFlow = `
staging = step("staging", wait_for("go", prompt = "Deploy to staging?"))
production = step("production", wait_for("go", prompt = "Deploy to PRODUCTION?"), when = staging.value == True)
step("ship", shell("echo shipped"), when = production.value)
`

// selectQuestion returns a selector for the elements inside the card of the question with prompt.
func selectQuestion(prompt, inner string) string {
	return fmt.Sprintf(`.question[aria-label=%q] %s`, prompt, inner)
}

// freezeResponses makes the proxy repeat its first response to each URL of route, as if the window had stopped polling.
func freezeResponses(server *uiServer, route, marker string) {
	var responses sync.Map
	server.intercept(route, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		recorder := httptest.NewRecorder()
		if next.ServeHTTP(recorder, r); strings.Contains(r.Referer(), marker) && recorder.Code == http.StatusOK {
			first, _ := responses.LoadOrStore(r.URL.String(), recorder)
			recorder = first.(*httptest.ResponseRecorder)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(recorder.Code)
		_, _ = w.Write(recorder.Body.Bytes())
	})
}

func testConsecutiveQuestions(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"gates.star": twoGatesFlow})
	server.startRun("gates", "gates")
	page := server.openSignedIn(chromium, "/runs/gates")
	page.expectText(".question", "Deploy to staging?")
	freezeResponses(server, "GET /api/questions", "stale")
	stalePage := server.openSignedIn(chromium, "/runs/gates?stale")
	stalePage.expectText(".question", "Deploy to staging?")

	// The user keeps clicking the same position, until after the second question has become answerable.
	point := page.hover(".question button", "Approve")
	server.requireCondition("the second question is enabled", func() bool {
		page.check(page.Click(point))
		return page.evaluate[bool](`!!document.querySelector(%q)`, selectQuestion("Deploy to PRODUCTION?", "button[aria-disabled=false]"))
	})
	page.check(page.Click(point))
	page.expectText(selectQuestion("Deploy to staging?", ".outcome"), "Approved")

	stalePage.click(".question button", "Approve")
	stalePage.expectText(".question [role=alert]", "staging")
	if status := server.getStepStatus("gates", "production"); status != "waiting" {
		t.Fatalf("the second question is %s, expected waiting", status)
	}
	if count := strings.Count(server.callAPI("GET", "/audit?run=gates", ""), `"signal"`); count != 1 {
		t.Fatalf("the server accepted %d signals, expected 1", count)
	}
}

func testQuestionUnderPointer(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"gates.star": twoGatesFlow})
	server.startRun("gates", "first")
	page := server.openSignedIn(chromium, "/questions")
	point := page.hover(".question button", "Approve")

	// Hiding the closed card moves the next question's button under the resting pointer.
	server.callAPI("POST", "/runs/first/signals/go?step=staging", "true")
	page.expectText(".question", "Deploy to PRODUCTION?")
	server.startRun("gates", "second")
	page.waitUntil(`document.querySelectorAll(".question.waiting .primary[aria-disabled=false]").length === 2`)
	page.waitUntil(`%s.click() ?? true`, findElement("button", "Hide closed questions"))
	page.waitUntil(`document.querySelectorAll(".question").length === 2 && document.querySelector(".question .primary[aria-disabled=true]")`)
	// The other card moved at the same time, so its delay has elapsed for both.
	page.waitUntil(`document.querySelector(".question + .question .primary[aria-disabled=false]")`)
	page.expectNow(`document.elementFromPoint(%f, %f).matches(".primary[aria-disabled=true]")`, point.X, point.Y)
	page.check(page.Click(point))
	if status := server.getStepStatus("first", "production"); status != "waiting" {
		t.Fatalf("the question under the pointer is %s, expected waiting", status)
	}
	page.click(".question button", "Approve")
	server.waitForStatus("first", "success")
}

func testTypedAnswers(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"ask.star": `
first = step("first", wait_for("one", prompt = "First?"))
second = step("second", wait_for("two", prompt = "Second?"), needs = step("delay", shell("` + waitForGoFile + `")))
step("ship-first", shell("true"), when = first.value)
step("ship-second", shell("true"), when = second.value)
`})
	server.startRun("ask", "ask")
	page := server.openSignedIn(chromium, "/runs/ask")
	page.click(".question summary", "Send another value")
	page.fill(selectQuestion("First?", "[name=value]"), "fal")
	server.writeFile("go", "")
	page.expectText(".question", "Second?")
	page.pressKeys("se")
	page.expectValue(selectQuestion("First?", "[name=value]"), "false")
	page.expectNow(`document.querySelector(%q).ariaDisabled === "true"`, selectQuestion("First?", ".primary"))

	page.fill(selectQuestion("Second?", "[name=reason]"), " ")
	page.pressKeys("\r")
	page.click(selectQuestion("Second?", "summary"), "")
	page.fill(selectQuestion("Second?", "[name=value]"), " ")
	page.pressKeys("\r")
	page.fill(selectQuestion("Second?", "[name=reason]"), "the change freeze & more")

	page.open("/runs/ask")
	page.expectValue(selectQuestion("Second?", "[name=reason]"), "the change freeze & more")
	page.click(selectQuestion("First?", "button"), "Send")
	page.click(selectQuestion("Second?", "button"), "Reject")
	page.expectText("#status", "success")
	page.expectText(".node.skipped", "ship-first")
	page.expectText(".node.skipped", "ship-second")
	page.expectText(".audit", "the change freeze & more")
}

func testManyQuestions(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"many.star": `
flow(parallel = 100)
[step("ask-%d" % i, wait_for("go", prompt = "Host %d?" % i)) for i in range(57)]
`})
	server.startRun("many", "many")
	server.waitForStatus("many", "waiting")
	page := server.openSignedIn(chromium, "/questions")
	page.expectText(".pager", "1–50 of 57")
	page.expectText(".bar .badge", "57")
	page.click(".pager button", "Next")
	page.waitUntil(`document.querySelectorAll(".question").length === 7`)
	step := strings.TrimPrefix(page.evaluate[string](`document.querySelector(".question a").textContent`), "many › ")
	page.click(".question button", "Approve")
	page.expectText(".pager", "of 56")
	server.requireCondition(step+" is answered", func() bool { return server.getStepStatus("many", step) == "success" })
}

func testSubflowQuestion(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{
		"parent.star": `[step("child-" + host, subflow("child.star", {"host": host})) for host in ["a", "b"]]`,
		"child.star":  `step("approval", wait_for("go", prompt = "Ship to %s?" % param("host")))`,
	})
	server.startRun("parent", "parent")
	page := server.openSignedIn(chromium, "/runs/parent")
	page.expectText(".question", "Ship to a?")
	page.expectText("#status", "waiting")
	page.expectText(".node.waiting", "child-b")
	page.click(selectQuestion("Ship to b?", "button"), "Approve")
	page.expectText(".node.success", "child-b")
	page.expectText(".node.waiting", "child-a")
	page.click(".bar a", "Runs")
	page.expectText(".runs tr:has(a[href='/runs/parent'])", "waiting")
}
