package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
)

const (
	axePath   = "../internal/server/ui/node_modules/axe-core/axe.min.js"
	minHeight = 860
)

// showcaseFiles is a project that fills every screen.
var showcaseFiles = map[string]string{
	"project.star": `project(pools = {"warehouse": 1, "crm": pool(4, rate = "500/m")}, on_alert = lambda alert: shell("true"))`,
	"nightly-sales.star": `
flow(description = "Load yesterday's sales into the warehouse", schedule = "0 2 * * *", timezone = "Europe/Berlin")
day = param("day", default = run.time.format("2006-01-02"), help = "the day to load")
reload = param("reload", default = False)
regions = param("regions", default = ["europe", "americas", "asia"])
session = step("sign-in", shell("echo signed in"), cleanup = shell("echo signed out"))
loads = []
for region in regions:
    fetch = step("fetch-" + region, shell("sleep 0.%d; seq -f 'read page %%g' 40" % (run.time.day % 3)), needs = session)
    check = "echo 'row 17: the amount is empty' >&2; exit 1" if day == "2026-03-04" and region == "asia" else "echo 1204 rows"
    clean = step("clean-" + region, shell("echo dropped 3 duplicates; " + check), needs = fetch)
    asks = reload and region == "asia"
    action = wait_for("reload", prompt = "Asia was loaded today already. Load it again?") if asks else shell("echo loaded")
    loads.append(step("load-" + region, action, needs = clean))
step("remember", state.set("last_day", day), needs = loads)
`,
	"export.star": `
flow(description = "Export each table", overlap = "queue")
[step("export-" + table, shell("sleep 3600"), pool = "warehouse") for table in ["orders", "customers", "invoices"]]
`,
	"thumbnails.star": `
flow(description = "Resize new images", triggers = [trigger.file("inbox/*.png", param = "path")])
param("path", default = "")
[step("resize-%d" % i, call(lambda i: 1 // (i % 40), i)) for i in range(1, 100)]
`,
	"reports/finance/quarterly-statement.star": `step("render", shel("true"))`,
}

// screen is a state of the UI: the page at path, after a click on the button with the label, once selector matches.
type screen struct{ name, path, button, selector string }

var screens = []screen{
	{"flows", "/", "", ".flows .broken"},
	{"flow", "/flow?name=nightly-sales", "", ".state"},
	{"start", "/flow?name=nightly-sales", "Start", "dialog [name=regions]"},
	{"backfill", "/flow?name=nightly-sales", "Backfill", "dialog [name=from]"},
	{"runs", "/runs", "", ".runs"},
	{"run", "/runs/reload?step=clean-americas", "", "main:has(.question .primary[aria-disabled=false]) aside .source"},
	{"failed", "/runs/thumbnails", "", "aside .source"},
	{"group", "/runs/thumbnails", "× resize", ".member"},
	{"timeline", "/runs/reload?view=timeline", "", "button.timeline-row"},
	{"log", "/runs/reload/log", "", ".log-line"},
	{"questions", "/questions", "", ".question .primary[aria-disabled=false]"},
	{"pools", "/pools", "", ".pool"},
	{"alerts", "/alerts", "", ".alerts"},
	{"audit", "/audit", "", ".audit"},
	{"users", "/users", "", ".users"},
	{"signin", "/", "Sign out", "#token"},
}

func startShowcase(t *testing.T) *uiServer {
	server := startUIServer(t, showcaseFiles)
	server.addUser("release-bot", "operator")
	server.runRuflo(1, "run", "thumbnails.star", "--id", "thumbnails")
	server.callAPI("POST", "/backfills", `{"flow": "nightly-sales", "from": "2026-03-01", "to": "2026-03-04 12:00"}`)
	server.requireCondition("the backfill has ended", func() bool {
		return len(server.callAPI("GET", "/runs?flow=nightly-sales&status=failed", "")) > len("[]\n")
	})
	server.startRun("export", "export-1")
	server.startRun("export", "export-2")
	server.callAPI("POST", "/runs", `{"flow": "nightly-sales", "id": "reload", "params": {"reload": true}}`)
	server.waitForStatus("reload", "waiting")
	return server
}

// testAccessibility checks every screen with axe, and that it fits the window. If RUFLO_TEST_SCREENSHOTS names a
// directory, it also saves pictures of them there.
func testAccessibility(t *testing.T, chromium *browser.Window) {
	axe, err := os.ReadFile(axePath)
	if err != nil {
		skipOutsideCI(t, fmt.Errorf(`run "npm ci" in cmd/internal/server/ui: %w`, err))
	}
	page := startShowcase(t).openSignedIn(chromium, "/")
	for _, screen := range screens {
		// Navigation within the document keeps axe loaded.
		page.evaluate[any](`(history.pushState(null, "", "/nothing"), dispatchEvent(new PopStateEvent("popstate")))`)
		page.expectText("h1", "no such page")
		page.evaluate[any](`(history.pushState(null, "", %q), dispatchEvent(new PopStateEvent("popstate")))`, screen.path)
		if screen.button != "" {
			page.click("button", screen.button)
		}
		page.waitUntil(`document.querySelector(%q) && !document.querySelector(".loading")`, screen.selector)
		if page.evaluate[bool](`!window.axe`) {
			page.evaluate[any]("%s; 0", axe)
		}
		page.checkAccessibility(screen, "dark", 390)
		page.checkAccessibility(screen, "light", 1400)
		if dir := os.Getenv("RUFLO_TEST_SCREENSHOTS"); dir != "" {
			page.saveScreenshots(screen, dir)
		}
	}
}

func (p uiPage) setAppearance(screen screen, theme string, width, height int64) {
	p.t.Helper()
	p.resize(width, height)
	p.evaluate[any](`new Promise((resolve) => {
		document.documentElement.dataset.theme = %q;
		requestAnimationFrame(() => requestAnimationFrame(resolve));
	})`, theme)
	p.expectText(screen.selector, "")
}

func (p uiPage) checkAccessibility(screen screen, theme string, width int64) {
	p.t.Helper()
	p.setAppearance(screen, theme, width, minHeight)
	findings := p.evaluate[[]string](`axe.run({resultTypes: ["violations"]}).then(({violations}) => violations
		.filter(({impact}) => impact === "serious" || impact === "critical")
		.map(({id, nodes}) => [id, nodes[0].html, nodes[0].failureSummary].join("\n")))`)
	if p.evaluate[bool]("document.documentElement.scrollWidth > %d", width) {
		findings = append(findings, "the page is wider than the window")
	}
	for _, finding := range findings {
		p.t.Errorf("%s, %s, %d px: %s", screen.name, theme, width, finding)
	}
}

func (p uiPage) saveScreenshots(screen screen, dir string) {
	p.t.Helper()
	for _, width := range []int64{390, 1400} {
		for _, theme := range []string{"dark", "light"} {
			p.setAppearance(screen, theme, width, minHeight)
			p.setAppearance(screen, theme, width, p.evaluate[int64]("document.documentElement.scrollHeight"))
			picture, err := p.window.Run(chromedp.CaptureScreenshot())
			p.check(err)
			p.check(os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%s-%d.png", screen.name, theme, width)), picture, 0o644))
		}
	}
}
