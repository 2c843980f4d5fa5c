package main

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
)

const injectedMarkup = `<img src=x onerror="window.injected=1">`

const deployFlow = `
flow(description = "Ship a build")
build = param("build", type = "int")
note = param("note", default = "none")
target = param("target", default = "staging", choices = ["staging", "production"])
step('` + injectedMarkup + `', shell(["echo", note]))
ticket = step("ticket", call(lambda n: {"id": n}, build))
approval = step("approval", wait_for("go", prompt = note))
step("ship", shell("cat " + target), when = approval.value == True)
`

func testRunLifecycle(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"deploy.star": deployFlow})
	page := server.openSignedIn(chromium, "/")
	page.waitUntil("window.isSameDocument = true")
	page.openStartDialog("deploy")
	page.fill("dialog [name=build]", "9007199254740993123")
	page.fill("dialog [name=note]", injectedMarkup)
	page.choose("dialog [name=target]", "production")
	page.submitStartDialog()
	page.expectText("#status", "waiting")

	page.expectText(".facts", "9007199254740993123")
	page.click(".node", "ticket")
	page.expectText("aside .result", "9007199254740993123")
	page.expectText("aside .source mark", `step("ticket"`)
	page.click(".node", injectedMarkup)
	for _, selector := range []string{"aside h2", "aside .log", "aside .result", ".facts", ".question"} {
		page.expectText(selector, injectedMarkup)
	}

	page.click(".question button", "Approve")
	page.expectText("#status", "failed")
	page.click(".node.failed", "ship")
	page.expectText("aside .log", "No such file")
	server.writeFile("production", "shipped at last")
	page.click("button", "Resume")
	page.expectText("#status", "success")
	page.expectText("aside .log", "shipped at last")
	page.click(".tabs button", "Timeline")
	page.expectText(".timeline-row.success", "ship")
	page.expectNow(`window.isSameDocument && !window.injected && !document.querySelector("main img")`)

	page.open("/runs/nothing")
	page.expectText("main", "no such run")
}

func testLiveRun(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"slow.star": `
work = step("work", shell("echo first line; ` + waitForGoFile + `; echo second line"))
early = step("early", wait_for("early"), needs = work)
step("never", wait_for("never"), when = early.value == 7)
`})
	page := server.openSignedIn(chromium, "/runs")
	page.expectText("main", "No run matches")
	run := server.start("run", "slow.star")
	page.click("table a", "slow")
	page.click(".node.running", "work")
	page.expectText("aside .log", "first line")

	page.click("button", "Signal")
	page.fill("dialog [name=name]", "early")
	page.fill("dialog [name=value]", "7")
	page.click("dialog button", "Send")
	page.expectAbsent("dialog", "")
	page.click("button", "Pause")
	page.click("dialog button", "Pause the run")
	page.expectText(".badge", "paused")
	server.writeFile("go", "")
	page.expectText("aside .log", "second line")
	page.expectText(".node.success", "work")
	page.expectText(".node.pending", "early")
	page.click("button", "Unpause")
	page.click("dialog button", "Unpause the run")
	page.expectText(".node.waiting", "never")

	page.click("button", "Cancel")
	page.click("dialog button", "Cancel the run")
	page.expectText("#status", "cancelled")
	server.waitForExit(run, 130)
}

func testRerunAndMarkDone(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{
		"gate.star": `
load("@std/approval.star", "approval")
step("ship", shell("echo shipped"), needs = step("approve", approval("go", "Ship it?")))
`,
		"pay.star": `
charge = step("charge", shell("echo charged >> charges; exit 1"), once = True)
receipt = step("receipt", shell("echo sent >> receipts"), needs = charge)
step("optional", shell("test -e ready"), needs = receipt, allow_failure = True)
`,
	})
	server.startRun("gate", "gate")
	page := server.openSignedIn(chromium, "/runs/gate")
	page.click(".question button", "Reject")
	page.expectText("#status", "failed")
	page.click("button", "Ask again")
	page.click("dialog button", "Ask again")
	page.click(".question.waiting button", "Approve")
	page.expectText("#status", "success")

	server.runRuflo(1, "run", "pay.star", "--id", "pay")
	page.open("/runs/pay")
	page.click("button", "Resume")
	page.click(".next-action button", "Mark done")
	page.click("dialog button", "Mark done and resume")
	page.expectText("#status", "success")
	server.expectFile("charges", "charged\n")

	server.writeFile("ready", "")
	page.click("button", "Rerun failures")
	page.click("dialog button", "Rerun")
	page.expectText(".node.success", "optional")
	page.expectText("#status", "success")
	server.expectFile("receipts", "sent\n")

	page.click(".node", "receipt")
	page.click("aside button", "Rerun from here")
	page.click("dialog button", "Rerun")
	server.requireCondition("the receipt is sent again", func() bool { return server.readFile("receipts") == "sent\nsent\n" })
	server.expectFile("charges", "charged\n")
}

func testHooksInGraph(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"book.star": `
room = step("room", shell("true"), undo = shell("echo refund rejected; exit 3"), cleanup = shell("true"))
step("flight", shell("exit 1"), needs = room)
`})
	server.runRuflo(1, "run", "book.star", "--id", "book")
	page := server.openSignedIn(chromium, "/runs/book")
	page.expectText(".node.success", "cleanup")
	page.click(".node.failed", "undo")
	page.expectText("aside .log", "refund rejected")
}

func testFanOut(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"fan.star": `
def fan():
    items = [step("item-%d" % i, call(lambda i: 1 // (i // 3), i), allow_failure = True) for i in range(99)]
    step("item-gate", wait_for("go"))
    step("item-timer", sleep("1h"))
    return len(items)
step("fan", call(fan))
`, "wide.star": `
def fan():
    return [step("item-%d" % i, call(lambda i: 1 // (0 if i in (77, 78, 79) else 1), i)).value for i in range(1500)]
step("fan", call(fan))
`})
	server.startRun("fan", "live")
	page := server.openSignedIn(chromium, "/runs/live")
	page.expectText(".node [title='96 success']", "96")
	page.expectNow(`[...document.querySelectorAll(".node .counts > span")].every((count) => {
		const inner = count.getBoundingClientRect(), outer = count.closest(".node").getBoundingClientRect();
		return inner.right <= outer.right && inner.bottom <= outer.bottom;
	})`)

	// The run changes, and the page renders that, between the press and the release of the button.
	page.click(".node", "fan")
	page.expectText("aside .source", "fan")
	page.expectText("aside .log", "")
	point := page.hover("aside button", "Open its 101 steps")
	page.check(page.window.SetMouseButton(point, true))
	server.callAPI("POST", "/runs/live/signals/go", "true")
	page.expectText(".node [title='97 success']", "97")
	page.check(page.window.SetMouseButton(point, false))
	page.expectText("nav[aria-label='Parent steps']", "fan")

	server.runRuflo(1, "run", "wide.star", "--id", "wide")
	page.open("/runs/wide")
	page.expectText("aside h2", "fan/item-77")
	if counts := page.evaluate[string](`document.querySelector(".tools .counts").textContent`); !strings.HasPrefix(counts, "3 failed") {
		t.Errorf("the counts are %q, expected 3 failed", counts)
	}
	page.click(".node", "fan")
	page.click("aside button", "Open its 1,500 steps")
	page.click(".node", "× item")
	page.expectText("aside .step-list > * > :first-child", "item-77")
	page.fill("aside [type=search]", "item-1499")
	page.click("aside .member", "item-1499")
	page.expectText("aside h2", "fan/item-1499")

	page.click(".tabs button", "Timeline")
	page.expectText(".timeline", "1,500 steps")
	page.waitUntil(`(() => {
		const list = document.querySelector(".timeline .step-list");
		list.scrollTop = list.scrollHeight;
		const lastRow = list.firstChild.lastChild;
		return Math.abs(lastRow.getBoundingClientRect().bottom - list.getBoundingClientRect().bottom) < 2 && list.scrollHeight === 1500 * lastRow.offsetHeight;
	})()`)
}

func testDiffHint(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"check.star": `step("check", shell("test ! -e broken"))`})
	server.runRuflo(0, "run", "check.star")
	server.writeFile("broken", "")
	server.runRuflo(1, "run", "check.star", "--id", "bad")
	server.openSignedIn(chromium, "/runs/bad").expectText("main", "ruflo diff bad")
}
