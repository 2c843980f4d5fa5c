package main

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
)

// download returns the content behind the download link that matches selector and contains text.
func (p uiPage) download(selector, text string) string {
	p.t.Helper()
	p.expectText(selector+"[download]", text)
	return p.evaluate[string](`fetch(%s.href).then((response) => response.text())`, findElement(selector+"[download]", text))
}

func testLargeLog(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{"noisy.star": `
step("noisy", shell("""
if [ ! -e tried ]; then touch tried; echo first attempt broke >&2; exit 1; fi
seq -f 'row %.0f.' 200000
echo a warning >&2
` + waitForGoFile + `
echo the final line
"""), retries = 1)
`})
	server.startRun("noisy", "noisy")
	page := server.openSignedIn(chromium, "/runs/noisy?step=noisy")
	page.expectText("aside .log", "row 200000.")
	page.expectText("aside .range", "The last 500 lines")
	page.evaluate[int](`document.querySelector(".log").scrollTop = 0`)
	page.waitUntil(`!document.querySelector("aside [type=checkbox]").checked`)
	page.click("aside [type=checkbox]", "")
	server.writeFile("go", "")
	page.expectText("aside .log", "the final line")
	page.waitUntil(`((log) => log.scrollHeight - log.scrollTop - log.clientHeight < 2)(document.querySelector(".log"))`)

	page.click("aside a", "Full window")
	page.click(".log-page button", "Earlier")
	page.expectText(".log", "row 199300.")
	page.click(".log-page button", "First")
	page.expectText(".log", "first attempt broke")
	page.click(".log-page button", "Later")
	page.expectText(".log", "row 700.")

	page.fill("[type=search]", "ROW 123456.")
	page.expectText(".range", "1 matching line")
	page.click(".log button", "Context")
	page.expectText(".log .target", "row 123456.")
	page.expectText(".log", "row 123455.")

	page.choose("[aria-label=Attempt]", "1")
	page.expectAbsent(".log", "row")
	page.expectText(".log", "first attempt broke")
	page.choose("[aria-label=Attempt]", "2")
	page.choose("[aria-label=Stream]", "stderr")
	page.expectText(".range", "1 line")
	if text := page.download("a", "Download"); text != "a warning\n" {
		t.Errorf("the stderr of attempt 2 is %q", text)
	}
	page.choose("[aria-label=Stream]", "stdout")
	page.expectText(".log", "the final line")
	if count := strings.Count(page.download("a", "Download"), "row "); count != 200_000 {
		t.Errorf("the download has %d rows, expected 200000", count)
	}
}

func testManyFiles(t *testing.T, chromium *browser.Window) {
	server := startUIServer(t, map[string]string{
		"files.star": `step("write", shell('for i in $(seq 100 349); do echo "content $i" > "$RUFLO_OUT/part-$i"; done'))`,
	})
	server.runRuflo(0, "run", "files.star", "--id", "files")
	page := server.openSignedIn(chromium, "/runs/files?step=write")
	page.expectText(".files", "1–20 of 250")
	page.click(".files button", "Next")
	page.expectText(".files", "part-139")
	page.fill("[aria-label='Find a file']", "349")
	if text := page.download(".files a", "part-349"); text != "content 349\n" {
		t.Errorf("the last file contains %q", text)
	}
}
