package main

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/security"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
	"github.com/ruflo-engine/ruflo/cmd/internal/devserver"
)

func testNginxRestart(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"gates.star": twoGatesFlow}, "--allow-host", "127.0.0.1")
	nginx, err := devserver.Nginx(t.TempDir(), server.address)
	requireProgram(t, err)
	t.Cleanup(nginx.Kill)
	server.startRun("gates", "gates")
	page := openPage(t, chromium, "https://"+nginx.Address)
	page.check(page.window.Call(security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}))
	page.signIn(serveToken, "/runs/gates")
	page.fill(".question [name=reason]", "typed before the restart")
	page.waitUntil("window.isSameDocument = true")

	server.stopServer()
	page.expectText("#offline", "not responding")
	page.expectNow(`document.querySelector(".node")`)
	if status := page.evaluate[int](`fetch("/healthz").then((response) => response.status)`); status != 502 {
		t.Errorf("nginx responds with %d, expected 502", status)
	}
	server.startServer()
	page.expectAbsent("#offline", "")
	page.expectValue(".question [name=reason]", "typed before the restart")
	page.click(".question.waiting button", "Approve")
	page.click(selectQuestion("Deploy to PRODUCTION?", "button"), "Approve")
	page.expectText("#status", "success")
	page.expectNow("window.isSameDocument")
}

func testHungServer(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"gates.star": twoGatesFlow})
	page := server.openSignedIn(chromium, "/")
	page.expectText(".flows", "Never run")
	page.check(server.process.Process.Signal(syscall.SIGSTOP))
	page.expectText("#offline", "not responding")
	page.check(server.process.Process.Signal(syscall.SIGCONT))
	server.startRun("gates", "gates")
	page.expectText(".flows", "waiting")
	page.expectAbsent("#offline", "")
}

func testManyWindows(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"gates.star": twoGatesFlow})
	server.startRun("gates", "gates")
	const path = "/runs/gates?step=staging"
	pages := []uiPage{server.openSignedIn(chromium, path)}
	// A browser opens at most six connections to a server.
	for range 6 {
		page := openPage(t, chromium, server.url)
		page.open(path)
		page.waitUntil(`document.querySelector("aside .log") && !document.hidden`)
		pages = append(pages, page)
	}
	pages[0].click(".question button", "Approve")
	for _, page := range pages {
		page.expectText(".question", "Deploy to PRODUCTION?")
	}
}

func testTemporalRun(t *testing.T, chromium *browser.Window) {
	temporal, err := devserver.Temporal(t.TempDir())
	requireProgram(t, err)
	t.Cleanup(temporal.Kill)
	clusterFlags := []string{"--temporal", temporal.Address, "--artifacts", t.TempDir()}
	server := startUIServer(t, map[string]string{"gates.star": twoGatesFlow}, clusterFlags...)
	worker := exec.Command("ruflo", append([]string{"worker"}, clusterFlags...)...)
	worker.Env = append(os.Environ(), "RUFLO_SCRATCH="+t.TempDir())
	server.startCommand(worker)

	page := server.openSignedIn(chromium, "/")
	page.openStartDialog("gates")
	page.submitStartDialog()
	page.click(selectQuestion("Deploy to staging?", "button"), "Approve")
	page.click(selectQuestion("Deploy to PRODUCTION?", "button"), "Approve")
	page.expectText("#status", "success")
	page.click(".node", "ship")
	page.expectText("aside .log .stdout", "shipped")
	page.click("h1 a", "gates")
	page.expectText(".run-grid", "production")
}
