package browser

import (
	"bufio"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// firefoxPreferences make Marionette listen on a free port, and disable name resolution.
const firefoxPreferences = `
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("ui.prefersReducedMotion", 1);
user_pref("dom.ipc.processPrelaunch.enabled", false);
`

type object = map[string]any

// Firefox is a Page that is controlled through Marionette, Firefox's built-in WebDriver protocol.
type Firefox struct {
	process    *exec.Cmd
	connection net.Conn
	reader     *bufio.Reader
}

// OpenFirefox starts a browser with its profile in the empty directory dir. If Firefox is not installed, the error is
// exec.ErrNotFound.
func OpenFirefox(dir string) (*Firefox, error) {
	f := &Firefox{process: exec.Command("firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", dir, "about:blank")}
	f.process.Env = append(os.Environ(), "HOME="+dir, "MOZ_HEADLESS_WIDTH=1400", "MOZ_HEADLESS_HEIGHT=1000")
	f.process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := os.WriteFile(filepath.Join(dir, "user.js"), []byte(firefoxPreferences), 0o600); err != nil {
		return nil, err
	}
	if err := f.process.Start(); err != nil {
		return nil, err
	}
	if err := f.startSession(dir); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Firefox) startSession(dir string) (err error) {
	var port []byte
	for deadline := time.Now().Add(3 * actionTimeout); len(port) == 0; time.Sleep(pollInterval) {
		if port, err = os.ReadFile(filepath.Join(dir, "MarionetteActivePort")); time.Now().After(deadline) {
			return fmt.Errorf("firefox did not start: %w", errors.Join(os.ErrDeadlineExceeded, err))
		}
	}
	if f.connection, err = net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port))); err != nil {
		return err
	}
	f.reader = bufio.NewReader(f.connection)
	var greeting, session any
	if err := f.readMessage(&greeting); err != nil {
		return err
	}
	return f.call("WebDriver:NewSession", object{}, &session)
}

// Close kills the browser's process group.
func (f *Firefox) Close() {
	if f.connection != nil {
		_ = f.connection.Close()
	}
	_ = syscall.Kill(-f.process.Process.Pid, syscall.SIGKILL)
	_ = f.process.Wait()
}

// readMessage decodes one message, which has the form LENGTH:JSON.
func (f *Firefox) readMessage(message any) error {
	if err := f.connection.SetReadDeadline(time.Now().Add(3 * actionTimeout)); err != nil {
		return err
	}
	var length int64
	if _, err := fmt.Fscanf(f.reader, "%d:", &length); err != nil {
		return err
	}
	return json.UnmarshalRead(io.LimitReader(f.reader, length), message)
}

func (f *Firefox) call(command string, params object, result any) error {
	request, err := json.Marshal([]any{0, 0, command, params})
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(f.connection, "%d:%s", len(request), request); err != nil {
		return err
	}
	var response [4]jsontext.Value // type, ID, error, result
	if err := f.readMessage(&response); err != nil {
		return err
	}
	if response[2].Kind() != 'n' {
		return fmt.Errorf("%s: %s", command, response[2])
	}
	return json.Unmarshal(response[3], result)
}

func (f *Firefox) Navigate(url string) error {
	return f.call("WebDriver:Navigate", object{"url": url}, new(any))
}

func (f *Firefox) Evaluate(expression string, result any) error {
	response := struct {
		Value any `json:"value"`
	}{result}
	return f.call("WebDriver:ExecuteScript", object{"script": "return " + expression, "args": []any{}}, &response)
}

func (f *Firefox) performActions(source string, actions ...object) error {
	return f.call("WebDriver:PerformActions", object{"actions": []object{{"type": source, "id": source, "actions": actions}}}, new(any))
}

func (f *Firefox) MoveMouse(point Point) error {
	return f.performActions("pointer", object{"type": "pointerMove", "x": int(point.X), "y": int(point.Y)})
}

func (f *Firefox) Click(point Point) error {
	return errors.Join(f.MoveMouse(point),
		f.performActions("pointer", object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0}))
}

func (f *Firefox) InsertText(text string) error {
	var actions []object
	for _, character := range text {
		actions = append(actions, object{"type": "keyDown", "value": string(character)}, object{"type": "keyUp", "value": string(character)})
	}
	return f.performActions("key", actions...)
}
