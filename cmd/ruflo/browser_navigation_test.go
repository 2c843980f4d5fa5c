package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp/kb"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
)

const trivialFlow = `step("work", call(lambda: 1))`

func testBackButton(t *testing.T, chromium *browser.Window) {
	files := map[string]string{}
	for i := range 40 {
		files[fmt.Sprintf("flow%02d.star", i)] = trivialFlow
	}
	page := startUIServer(t, files).openSignedIn(chromium, "/")
	page.hover("table a", "flow35")
	scrollY := page.evaluate[float64]("scrollY")
	page.click("table a", "flow35")
	page.expectText(".node", "work")
	page.waitUntil("scrollY === 0")
	page.evaluate[any]("history.back() ?? 0")
	page.waitUntil(`scrollY > 0 && scrollY === %f && document.activeElement.textContent === "flow35"`, scrollY)
}

// setClock makes now the current time of the documents that the page loads from here on.
func (p uiPage) setClock(now time.Time) {
	p.t.Helper()
	script := cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: fmt.Sprintf("Date.now = () => %d", now.UnixMilli())}
	p.check(p.window.Call(cdppage.AddScriptToEvaluateOnNewDocument, script))
}

func testDates(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{
		"weekly.star": `flow(schedule = "0 0 * * 0", timezone = "America/New_York")` + "\n" + trivialFlow,
		"spring.star": `flow(schedule = "30 0 15 3 *", timezone = "America/New_York")` + "\n" + trivialFlow,
		"autumn.star": `
step("before", sleep(until = "2060-11-07T05:30:00Z"))
step("after", sleep(until = "2060-11-07T06:30:00Z"))
`,
	})
	page := openPage(t, chromium, server.url)
	page.check(page.window.Call(emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "America/New_York"}))
	page.signIn(serveToken, "/")
	zone, err := time.LoadLocation("America/New_York")
	page.check(err)
	// expectNextRun sets the clock to an evening, dayCount days before the next run of flow.
	expectNextRun := func(flow string, dayCount, hour int, patterns ...string) {
		selector := "tr:has(a[href$=" + flow + "]) time"
		page.expectText(selector, "")
		next, err := time.Parse(time.RFC3339, page.evaluate[string](`document.querySelector(%q).dateTime`, selector))
		page.check(err)
		year, month, day := next.In(zone).Date()
		page.setClock(time.Date(year, month, day-dayCount, hour, 45, 0, 0, zone))
		page.open("/")
		for _, pattern := range patterns {
			page.waitUntil(`/%s/.test(document.querySelector(%q).innerText)`, pattern, selector)
		}
	}
	expectNextRun("weekly", 2, 20, `12:00\sAM E[SD]T`, "in 2 days")
	// Daylight-saving time starts between March 8 and 14, so less than 7 times 24 hours pass.
	expectNextRun("spring", 8, 23, `Mar 15, 12:30\sAM EDT`, "in 8 days")

	server.startRun("autumn", "autumn")
	for step, zoneName := range map[string]string{"before": "EDT", "after": "EST"} {
		page.open("/runs/autumn?step=" + step)
		page.waitUntil(`/Nov 7, 2060, 1:30:00\sAM %s/.test(document.querySelector("aside .facts").innerText)`, zoneName)
	}
}

func testBrokenScheduledFlow(t *testing.T, chromium *browser.Window) {
	const settings = `flow(name = "nightly", schedule = "0 3 1 1 *")` + "\n"
	server := startUIServer(t, map[string]string{"etl.star": settings + trivialFlow})
	server.startRun("nightly", "first")
	page := server.openSignedIn(chromium, "/")
	page.expectText(".flows .badge", "success")
	server.writeFile("etl.star", settings+"step(")
	expectSuspended := func() {
		for _, text := range []string{"suspended", "0 3 1 1 *", "success", "etl.star:2"} {
			page.expectText(".flows", text)
		}
		page.expectNow(`!/No schedule|Never run/.test(document.body.innerText)`)
	}
	expectSuspended()
	server.stopServer()
	server.startServer()
	page.open("/")
	expectSuspended()
}

func testSignInLink(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"work.star": trivialFlow})
	page := openPage(t, chromium, server.url)
	page.open("/signin?next=//" + server.address + "/runs") // another origin than that of the proxy
	page.fill("#token", serveToken)
	page.click("button", "Sign in")
	page.expectText(".flows", "work")
	page.click("button", "Sign out")
	page.expectText("h1", "Sign in")

	// The window is at /signin, so opening the link of the new server changes only the fragment.
	server.stopServer()
	server.token = ""
	server.startServer()
	page.open(server.link[strings.Index(server.link, "/signin"):])
	page.expectText(".flows", "work")
	page.expectNow(`!location.href.includes("token")`)

	// If the session ends while a page is open, the link returns to that page.
	page.click(".bar a", "Runs")
	page.evaluate[int](`fetch("/api/session", {method: "DELETE"}).then((response) => response.status)`)
	page.expectText("h1", "Sign in")
	page.open(server.link[strings.Index(server.link, "/signin"):])
	page.expectText("h1", "Runs")
}

func testLongPaths(t *testing.T, chromium *browser.Window) {
	const dir = "departments/finance/quarterly-reporting/consolidated-statements/"
	server := startUIServer(t, map[string]string{dir + "europe.star": trivialFlow, dir + "americas.star": trivialFlow})
	server.startRun(dir+"europe", "europe")
	page := openPage(t, chromium, server.url)
	page.resize(390, 800)
	page.signIn(serveToken, "/")
	for _, path := range []string{"/", "/runs"} {
		page.open(path)
		page.expectText(".name", dir+"europe")
		page.expectNow(`[...document.querySelectorAll(".name")].every((name) => name.scrollWidth <= name.clientWidth && name.getBoundingClientRect().right <= 390)`)
	}
}

// tabTo presses Tab until the focused element is enabled and has the label.
func (p uiPage) tabTo(label string) {
	p.t.Helper()
	const hasLabel = `((element) => element.matches("a, button, input") && (element.ariaLabel ?? element.textContent).includes(%q))(document.activeElement)`
	for count := 0; !p.evaluate[bool](hasLabel, label); count++ {
		if count == 100 {
			p.t.Fatalf("Tab does not reach %q", label)
		}
		p.pressKeys(kb.Tab)
	}
	p.waitUntil(`document.activeElement.ariaDisabled !== "true" && getComputedStyle(document.activeElement).outlineStyle !== "none"`)
}

func testKeyboardOnly(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"deploy.star": deployFlow, "staging": "shipped by keyboard"})
	page := openPage(t, chromium, server.url)
	page.check(page.window.Call(emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	page.open("/runs?status=failed")
	page.waitUntil(`document.activeElement.id === "token"`)
	page.pressKeys("x\r")
	page.expectText("[role=alert]", "token")
	page.pressKeys(kb.Backspace + serveToken + "\r")
	page.expectValue("[aria-label=Status]", "failed")

	page.tabTo("Flows")
	page.pressKeys("\r")
	page.expectText(".flows", "deploy")
	page.tabTo("Start deploy")
	page.pressKeys("\r")
	page.waitUntil(`document.activeElement.name === "build"`)
	page.pressKeys(kb.Escape)
	page.waitUntil(`!document.querySelector("dialog") && document.activeElement.ariaLabel === "Start deploy"`)
	page.pressKeys("\r")
	page.waitUntil(`document.activeElement.name === "build"`)
	page.pressKeys("7")
	page.waitUntil(`document.querySelector("dialog [aria-busy=false]")`)
	page.pressKeys("\r")

	page.expectText(".question", "")
	page.tabTo("Approve")
	page.pressKeys(" ")
	page.expectText("#status", "success")
	page.tabTo("ship")
	page.waitUntil(`document.activeElement.matches(".node")`)
	page.pressKeys("\r")
	page.expectText("aside:focus .log", "shipped by keyboard")
	page.pressKeys(kb.Escape)
	page.waitUntil(`!document.querySelector("aside") && document.activeElement.matches(".node")`)
}
