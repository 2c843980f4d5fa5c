package main

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
)

// uiPage controls one window of the web UI. Its methods wait for their preconditions, and fail the test on a timeout.
type uiPage struct {
	browser.Page
	t   *testing.T
	url string
	// window is the Page if the browser is Chromium.
	window *browser.Window
}

// openPage opens an empty window for the server at baseURL. Cookie names include the port, so servers do not share sessions.
func openPage(t *testing.T, chromium *browser.Window, baseURL string) uiPage {
	t.Helper()
	window, err := chromium.OpenWindow()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(window.Close)
	return uiPage{Page: window, t: t, url: baseURL, window: window}
}

// openSignedIn opens path in a new window, as the admin.
func (s *uiServer) openSignedIn(chromium *browser.Window, path string) uiPage {
	s.t.Helper()
	page := openPage(s.t, chromium, s.url)
	page.signIn(s.token, path)
	return page
}

func (p uiPage) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p uiPage) signIn(token, path string) {
	p.t.Helper()
	p.open("/signin?next=" + url.QueryEscape(path) + "#token=" + token)
	p.waitUntil(`document.querySelector(".bar")`)
}

func (p uiPage) open(path string) {
	p.t.Helper()
	p.check(p.Navigate(p.url + path))
}

// evaluate returns the value of the JavaScript expression that format and args produce.
func (p uiPage) evaluate[T any](format string, args ...any) (result T) {
	p.t.Helper()
	p.check(p.Evaluate(fmt.Sprintf(format, args...), &result))
	return result
}

func (p uiPage) waitUntil(format string, args ...any) {
	p.t.Helper()
	p.check(browser.WaitUntil(p.Page, fmt.Sprintf(format, args...)))
}

// expectNow fails the test unless the expression is true at this moment.
func (p uiPage) expectNow(format string, args ...any) {
	p.t.Helper()
	if expression := fmt.Sprintf(format, args...); !p.evaluate[bool]("Boolean(%s)", expression) {
		p.t.Fatalf("%s is false; page text:\n%s", expression, p.evaluate[string]("document.body.innerText.slice(0, 3000)"))
	}
}

// findElement returns an expression for the first element that matches selector and contains text.
func findElement(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].find((element) => element.textContent.includes(%q))`, selector, text)
}

func (p uiPage) expectText(selector, text string) {
	p.t.Helper()
	p.waitUntil("%s", findElement(selector, text))
}

func (p uiPage) expectAbsent(selector, text string) {
	p.t.Helper()
	p.waitUntil("!%s", findElement(selector, text))
}

func (p uiPage) expectValue(selector, value string) {
	p.t.Helper()
	p.waitUntil(`document.querySelector(%q).value === %q`, selector, value)
}

// locateScript scrolls an element into view and returns its centre, if the element is enabled and not covered.
const locateScript = `((element) => {
	if (!element || element.disabled) return null;
	element.scrollIntoView({block: "nearest", inline: "nearest"});
	const {x, y, width, height} = element.getClientRects()[0];
	const point = {x: x + width / 2, y: y + height / 2};
	const isReachable = element.contains(document.elementFromPoint(point.x, point.y));
	return isReachable ? {...point, isEnabled: element.ariaDisabled !== "true"} : null;
})(%s)`

// hover moves the mouse over the element until it is enabled, and returns the position.
func (p uiPage) hover(selector, text string) browser.Point {
	p.t.Helper()
	p.expectText(selector, text)
	var target *struct {
		browser.Point
		IsEnabled bool `json:"isEnabled"`
	}
	isEnabled := waitUntil(func() bool {
		p.check(p.Evaluate(fmt.Sprintf(locateScript, findElement(selector, text)), &target))
		if target != nil {
			p.check(p.MoveMouse(target.Point))
		}
		return target != nil && target.IsEnabled
	})
	if !isEnabled {
		p.t.Fatalf("%s with the text %q is disabled or covered; page text:\n%s", selector, text, p.evaluate[string]("document.body.innerText"))
	}
	return target.Point
}

// click clicks the element with the mouse. It clicks again only if the page moved and the element got no click.
func (p uiPage) click(selector, text string) {
	p.t.Helper()
	for range 5 {
		point := p.hover(selector, text)
		p.evaluate[any](`(document.body.dataset.missed = "true", %s?.addEventListener("click", (event) => {
			if (event.currentTarget.ariaDisabled !== "true") delete document.body.dataset.missed;
		}, {once: true, capture: true}), 0)`, findElement(selector, text))
		p.check(p.Click(point))
		var isMissed bool
		// An error means that the click has loaded another document.
		if err := p.Evaluate(`"missed" in document.body.dataset`, &isMissed); err != nil || !isMissed {
			return
		}
	}
	p.t.Fatalf("%s with the text %q received no click", selector, text)
}

// fill replaces the content of a text field.
func (p uiPage) fill(selector, text string) {
	p.t.Helper()
	p.click(selector, "")
	p.evaluate[any](`document.activeElement.select() ?? 0`)
	p.check(p.InsertText(text))
}

// choose selects an option of a drop-down list, whose popup a headless browser cannot operate.
func (p uiPage) choose(selector, value string) {
	p.t.Helper()
	p.waitUntil(`((select) => {
		select.value = %q;
		const isOffered = select.selectedIndex >= 0;
		if (isOffered) ["input", "change"].forEach((type) => select.dispatchEvent(new Event(type, {bubbles: true})));
		return isOffered;
	})(document.querySelector(%q))`, value, selector)
}

func (p uiPage) pressKeys(keys string) {
	p.t.Helper()
	_, err := p.window.Run(chromedp.KeyEvent(keys))
	p.check(err)
}

func (p uiPage) resize(width, height int64) {
	p.t.Helper()
	_, err := p.window.Run(chromedp.EmulateViewport(width, height))
	p.check(err)
}

// submitStartDialog starts the run once the form reflects all edits, and waits for the run's page.
func (p uiPage) submitStartDialog() {
	p.t.Helper()
	p.waitUntil(`document.querySelector("dialog [aria-busy=false]")`)
	p.click("dialog button", "Start run")
	p.waitUntil(`document.querySelector("#status")`)
}
