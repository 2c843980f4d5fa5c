// Package browser controls a headless Chromium or Firefox, for the UI's tests and benchmark.
package browser

import (
	"errors"
	"fmt"
	"time"
)

const (
	actionTimeout = 60 * time.Second
	pollInterval  = 40 * time.Millisecond
)

// Point is a position in the viewport, in CSS pixels.
type Point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// Page is a browser window. Its input methods generate trusted events, as a user's devices do.
type Page interface {
	Navigate(url string) error
	// Evaluate decodes the value of a JavaScript expression into result, after awaiting it if it is a promise.
	Evaluate(expression string, result any) error
	MoveMouse(point Point) error
	// Click presses and releases the left button at point.
	Click(point Point) error
	// InsertText enters text into the focused element.
	InsertText(text string) error
}

// WaitUntil polls the JavaScript expression until it is true, also across page loads.
func WaitUntil(page Page, expression string) error {
	var evaluateErr error
	for deadline := time.Now().Add(actionTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		var isTrue bool
		if evaluateErr = page.Evaluate("Boolean("+expression+")", &isTrue); isTrue {
			return nil
		}
	}
	var text string
	textErr := page.Evaluate("document.body.innerText.slice(0, 3000)", &text)
	return errors.Join(fmt.Errorf("timed out waiting for %s; page text:\n%s", expression, text), evaluateErr, textErr)
}
