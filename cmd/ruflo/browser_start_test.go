package main

import (
	"encoding/json/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
)

func (p uiPage) openStartDialog(flow string) {
	p.t.Helper()
	p.click(".bar a", "Flows")
	p.click("button[aria-label='Start "+flow+"']", "")
	p.waitUntil(`document.querySelector("dialog [aria-busy=false]")`)
}

// expectOutput waits until the run on the page has succeeded, and checks the log of its step "show".
func (p uiPage) expectOutput(expected string) {
	p.t.Helper()
	p.expectText("#status", "success")
	p.click(".node", "show")
	p.expectText("aside .log .stdout", expected)
}

func testDependentDefaults(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"report.star": `
region = param("region", default = "eu", choices = ["eu", "us"])
bucket = param("bucket", default = "reports-" + region)
stamp = param("stamp", default = str(run.time.unix_nano))
step("show", shell(["echo", region, bucket, stamp]))
`})
	page := server.openSignedIn(chromium, "/")
	page.openStartDialog("report")
	page.expectValue("[name=bucket]", "reports-eu")
	page.choose("[name=region]", "us")
	page.expectValue("[name=bucket]", "reports-us")
	stamp := page.evaluate[string](`document.querySelector("[name=stamp]").value`)
	page.submitStartDialog()
	page.expectOutput("us reports-us " + stamp)

	// A submission that overtakes the evaluation stops, because the user has not seen the new default.
	page.openStartDialog("report")
	page.expectNow(`document.querySelector("[name=stamp]").value > %q`, stamp)
	release := make(chan struct{})
	server.intercept("POST /api/flow/form", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		select {
		case <-release:
			next.ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	})
	page.choose("[name=region]", "us")
	page.click("dialog button", "Start run")
	close(release)
	page.expectText("dialog [role=alert]", "Review bucket")
	page.fill("[name=bucket]", "reports-eu")
	page.submitStartDialog()
	page.expectOutput("us reports-eu ")
}

func testRequiredParameters(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{
		"table.star": `step("show", shell(["echo", param("config", type = "dict")["table"]]))`,
		"daily.star": `step("show", shell(["echo", time.parse_time(param("day"), format = "2006-01-02").format("Monday")]))`,
		"notify.star": `
address = param("address") if param("notify", default = False) else "nobody"
step("show", shell(["echo", address]))
`,
	})
	if flows := server.callAPI("GET", "/flows", ""); strings.Contains(flows, `"error"`) || !strings.Contains(flows, `"config"`) || !strings.Contains(flows, `"day"`) {
		t.Errorf("expected the parameters and no error in %s", flows)
	}
	page := server.openSignedIn(chromium, "/")
	page.expectText(".flows", "table")
	page.expectAbsent("[role=alert]", "")

	page.openStartDialog("table")
	page.fill("[name=config]", `{"table": "orders"}`)
	page.submitStartDialog()
	page.expectOutput("orders")

	page.openStartDialog("daily")
	page.fill("[name=day]", "2027-01-08")
	page.submitStartDialog()
	page.expectOutput("Friday")

	page.openStartDialog("notify")
	page.expectAbsent("[name=address]", "")
	page.choose("[name=notify]", "true")
	page.fill("[name=address]", "ops@example.com")
	page.submitStartDialog()
	page.expectOutput("ops@example.com")
}

func testStartRequests(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"batch.star": `
size = param("size", default = 1) # a marker in the source
ids = param("ids", type = "list", default = [])
[param("option_%d" % i, default = "") for i in range(20)]
step("show", shell(["echo", "%d items: %s" % (len(ids), "|".join(ids))]))
`})
	page := server.openSignedIn(chromium, "/")
	page.openStartDialog("batch")
	page.fill("[name=size]", "many")
	page.fill("[name=ids]", "00123\r\nSmith, Jo\r\nA-7\r\n")
	page.fill("[name=option_19]", "last")
	page.click("dialog button", "Start run")
	page.waitUntil(`document.activeElement.matches("[name=size][aria-invalid=true]")`)
	for _, selector := range []string{"dialog .field-error", "dialog [role=alert]"} {
		page.waitUntil(`((element) => {
			const {x, y, width, height} = element.getBoundingClientRect();
			return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
		})(document.querySelector(%q))`, selector)
	}
	page.expectText("dialog .field-error", "many")
	page.expectAbsent("dialog", "a marker in the source")

	// The server starts the run, but its response is delayed and then lost.
	started, release := make(chan struct{}), make(chan struct{})
	server.intercept("POST /api/runs", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(httptest.NewRecorder(), r)
		close(started)
		select {
		case <-release:
		case <-t.Context().Done():
		}
		http.Error(w, "Bad Gateway", http.StatusBadGateway)
	})
	page.fill("[name=size]", "2")
	page.waitUntil(`document.querySelector("dialog [aria-busy=false]")`)
	page.click("dialog button", "Start run")
	server.requireCondition("the run exists", func() bool { return strings.Contains(server.callAPI("GET", "/runs", ""), "batch") })
	<-started
	page.pressKeys(kb.Escape + kb.Escape)
	page.expectNow(`document.querySelector("dialog[open]") && %s.disabled`, findElement("dialog button", "Back"))
	server.interceptor.Store(nil)
	close(release)
	page.expectText("dialog", "may have started")
	page.click("dialog button", "Retry")
	page.expectOutput("3 items: 00123|Smith, Jo|A-7")

	var runs []any
	if err := json.Unmarshal([]byte(server.callAPI("GET", "/runs", "")), &runs); err != nil || len(runs) != 1 {
		t.Fatalf("got %d runs, expected 1: %v", len(runs), err)
	}
}
