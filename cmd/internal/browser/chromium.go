package browser

import (
	"context"
	"encoding/json/v2"
	"errors"
	"os"
	"os/exec"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// Window is a Page of Chromium.
type Window struct {
	ctx   context.Context
	Close func()
}

// OpenChromium starts a browser with name resolution disabled for every host except 127.0.0.1, and returns its first
// window. Closing that stops the browser. If Chromium is not installed, the error is exec.ErrNotFound.
func OpenChromium() (*Window, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(actionTimeout), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// Without a GPU, drawing a spinner takes most of a processor.
		chromedp.Flag("force-prefers-reduced-motion", true))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeWindow := chromedp.NewContext(allocator)
	return initWindow(ctx, func() { closeWindow(); stop() })
}

// OpenWindow opens another window of the same browser. The windows share cookies and connections.
func (w *Window) OpenWindow() (*Window, error) { return initWindow(chromedp.NewContext(w.ctx)) }

func initWindow(ctx context.Context, closeWindow context.CancelFunc) (*Window, error) {
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1400, 860)); err != nil {
		closeWindow()
		return nil, err
	}
	return &Window{ctx: ctx, Close: closeWindow}, nil
}

// Run runs a chromedp action and returns its result.
func (w *Window) Run[T any](action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(w.ctx, actionTimeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Call sends a command of the DevTools protocol and discards its result.
func (w *Window) Call[P, R any](command cdp.Command[P, R], params P) error {
	ctx, cancel := context.WithTimeout(w.ctx, actionTimeout)
	defer cancel()
	_, err := chromedp.Call(ctx, command, params)
	return err
}

func (w *Window) Navigate(url string) error {
	return w.Call(page.Navigate, page.NavigateParams{URL: url})
}

func (w *Window) Evaluate(expression string, result any) error {
	encoded, err := w.Run(chromedp.Evaluate[[]byte](expression, chromedp.EvalAwaitPromise))
	if err != nil || len(encoded) == 0 {
		return err
	}
	return json.Unmarshal(encoded, result)
}

func (w *Window) MoveMouse(point Point) error {
	return w.Call(input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: input.DispatchMouseEventTypeMouseMoved, X: point.X, Y: point.Y})
}

// SetMouseButton presses or releases the left button at point.
func (w *Window) SetMouseButton(point Point, isPressed bool) error {
	event := input.DispatchMouseEventParams{Type: chromedp.MouseReleased, X: point.X, Y: point.Y, Button: input.MouseButtonLeft, ClickCount: 1}
	if isPressed {
		event.Type = chromedp.MousePressed
	}
	return w.Call(input.DispatchMouseEvent, event)
}

func (w *Window) Click(point Point) error {
	return errors.Join(w.SetMouseButton(point, true), w.SetMouseButton(point, false))
}

func (w *Window) InsertText(text string) error {
	return w.Call(input.InsertText, input.InsertTextParams{Text: text})
}
