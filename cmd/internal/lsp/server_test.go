package lsp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf16"
)

const librarySource = `"""Helpers."""

def greet(name, loud = False, *rest, **options):
    """Greets name."""
    return shell(["echo", name])

def declare(name):
    return step(name, http("http://service.invalid"))

LIMIT = 3
_private = 1
`

const loadLibrary = "load(\"lib.star\", \"greet\", \"declare\", MAX = \"LIMIT\")\n"

func newLibraryClient(t *testing.T) *client {
	return newClient(t, map[string]string{"lib.star": librarySource})
}

func formatRange(r textRange) string {
	return fmt.Sprintf("%d:%d-%d:%d", r.Start.Line, r.Start.Character, r.End.Line, r.End.Character)
}

func TestDiagnostics(t *testing.T) {
	c := newLibraryClient(t)
	for _, test := range []struct {
		name, text string
		expected   []string
	}{
		{"flow.star", loadLibrary + `step("a", shell("touch ran " + param("required", type = "string")))`, nil},
		{"flow.star", "x = [\"😀\", shel, missing]\r\n", []string{"0:11-0:15 undefined: shel (did you mean shell?)", "0:17-0:24 undefined: missing"}},
		{"flow.star", "x = 1\nif x\n", []string{"got newline, want ':'\nhint: end the line with a colon"}},
		{"flow.star", "a = step('a', shell('true'))\nb = a.outpt\n", []string{`1:5-1:6 step "a" has no field .outpt`}},
		{"flow.star", loadLibrary + "\ndeclare(1)\n", []string{"2:0-2:7 "}},
		{"flow.star", "\nload('missing.star', 'x')\n", []string{"1:0-1:4 cannot read"}},
		{"flow_test.star", "def test_a():\n    assert.eq(simulate('flow.star'), fail('called'))\n", nil},
		{"flow_test.star", "def test_a():\n    simulat()\n", []string{"1:4-1:11 undefined: simulat"}},
	} {
		diagnostics := c.readDiagnostics(test.name, test.text)
		if !slices.EqualFunc(diagnostics, test.expected, func(d diagnostic, expected string) bool {
			return strings.Contains(formatRange(d.Range)+" "+d.Message, expected)
		}) {
			t.Errorf("%q: got %v, expected %q", test.text, diagnostics, test.expected)
		}
	}
	if entries, _ := os.ReadDir(c.dir); len(entries) != 1 {
		t.Errorf("the server created files: %v", entries)
	}
}

func TestDiagnosticsUseUnsavedLibrary(t *testing.T) {
	c := newLibraryClient(t)
	c.openDocument("lib.star", "def renamed(): pass\n")
	if diagnostics := c.readDiagnostics("flow.star", "load('lib.star', 'renamed')\n"); len(diagnostics) != 0 {
		t.Fatal(diagnostics)
	}
	// Closing the library reverts it to the saved text.
	c.check(c.sendNotification("textDocument/didClose", map[string]any{"textDocument": map[string]any{"uri": c.getURI("lib.star")}}))
	for len(c.diagnostics[c.getURI("flow.star")].Diagnostics) == 0 {
		c.readMessage()
	}
}

func TestLibraryIsNotDownloaded(t *testing.T) {
	var requestCount atomic.Int32
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requestCount.Add(1) }))
	defer remote.Close()
	lock := fmt.Sprintf(`{"libraries": {"acme": {"url": %q, "commit": %q, "hash": "sha256:%s"}}}`, remote.URL+"/acme.git", strings.Repeat("a", 40), strings.Repeat("b", 64))
	c := newClient(t, map[string]string{"ruflo.lock": lock})
	for _, name := range []string{"flow.star", "flow_test.star"} {
		if diagnostics := c.readDiagnostics(name, `load("@acme/a.star", "a")`); len(diagnostics) != 1 || !strings.Contains(diagnostics[0].Message, "not downloaded yet") {
			t.Errorf("%s: %v", name, diagnostics)
		}
	}
	if target := getResult[*location](c, "definition", `load("@acme/a.star", "‸a")`); target != nil || requestCount.Load() != 0 {
		t.Errorf("got %v after %d requests", target, requestCount.Load())
	}
}

func TestCompletion(t *testing.T) {
	c := newLibraryClient(t)
	const handle = "a = step('😀', shell('true'))\n"
	for _, test := range []struct{ text, included, excluded string }{
		{"sh‸", "shell step file len json", "sh simulate _"},
		{"file.‸", "copy delete", "shell"},
		{"x = json.de‸", "decode", "shell"},
		{"run.‸\n", "time id", "shell"},
		{handle + "a.‸", "output exit_code ok", "status_code"},
		{handle + "step('😀', shell(['echo', a.‸\nstep('c', sleep(1))\n", "lines", "shell"},
		{handle + "if a.‸\n    pass\n", "ok", ""},
		{handle + "broken(\nb = a\ndef f():\n    return b.st‸\n", "stderr", "rows"},
		{"q = db.query('sqlite:a', 'select 1')\nstep('q', action = q).‸", "rows count", "exit_code"},
		{"step('join', needs = []).‸", "ok", "output"},
		{"step('f', call(len, '')).‸", "value output", ""},
		{loadLibrary + "declare('a').‸", "status_code", "exit_code"},
		{loadLibrary + "step('a', greet('x')).‸", "exit_code", "status_code"},
		{"options = struct(size = 1)\noptions.‸", "size", "shell"},
		{"a = b\nb = a\nb.‸", "", "output"},
		{handle + "step('b', shell('true'), retries = 1, ‸", "needs timeout a", "retries action name"},
		{"http('u', me‸)", "method", "url"},
		{"http('u', method = ‸)", "shell", "headers"},
		{loadLibrary + "greet('a', ‸)", "loud MAX", "name *rest LIMIT"},
		{"def f(first, *more):\n    local = 1\n    return ‸\ndef g(other): pass\n", "first more local f g", "other"},
		{"[it‸ for item in []]", "item", ""},
		{"load('lib.star', '‸", "greet LIMIT", "_private shell"},
		{`load("@std/http.star", "‸")`, "paginate", "shell"},
		{"shell('echo ‸')", "", "shell"},
		{"# file.‸", "", "copy"},
	} {
		var labels []string
		for _, item := range getResult[[]completionItem](c, "completion", test.text) {
			labels = append(labels, item.Label)
		}
		for _, name := range strings.Fields(test.included + " " + test.excluded) {
			if slices.Contains(labels, name) != slices.Contains(strings.Fields(test.included), name) {
				t.Errorf("%q: wrong about %s in %.200v", test.text, name, fmt.Sprint(labels))
			}
		}
	}
}

func TestHover(t *testing.T) {
	c := newLibraryClient(t)
	for text, expected := range map[string]string{
		"x = ['😀😀', ‸shell('a')]":                     "Runs a command.",
		"file.co‸py('a', 'b')":                        "file.copy(src, dst)",
		"step('a', shell('a'), ret‸ries = 1)":         "maximum number of attempts",
		"a = step('a', shell('a'))\nx = a.exit_c‸ode": "The exit code",
		loadLibrary + "gr‸eet('a')\nbroken(":          "greet(name, loud = False, *rest, **options)\n```\n\nGreets name.",
		loadLibrary + "x = M‸AX":                      "LIMIT = 3",
		`load("@std/http.star", "pagi‸nate")`:         "fetches every page",
		"def f(shell):\n    return sh‸ell":            "def f(shell):",
		"x = ‸1":                                      "",
	} {
		if result := getResult[hover](c, "hover", text).Contents.Value; !strings.Contains(result, expected) || expected == "" && result != "" {
			t.Errorf("%q: got %q, expected %q", text, result, expected)
		}
	}
}

func TestSignatureHelp(t *testing.T) {
	c := newLibraryClient(t)
	for text, expected := range map[string]string{
		"shell(‸":                               "command",
		"shell('a, b‸')":                        "command",
		"step('a', shell(['a', 'b']), ‸)":       "needs",
		"step('a', http('u', method = ‸":        "method = None",
		"step(\n    'a',\n    retries = 1‸,\n)": "retries",
		"step('a', retries = 1, ‸":              "",
		loadLibrary + "greet('a', ‸":            "loud = False",
		loadLibrary + "greet(1, 2, 3, 4‸)":      "*rest",
		loadLibrary + "greet(1, other = ‸)":     "**options",
		"def f(a = '😀,', b = 2): pass\nf(1, ‸)": "b = 2",
	} {
		help := getResult[signatureHelp](c, "signatureHelp", text)
		if len(help.Signatures) != 1 {
			t.Errorf("%q: got %v", text, help)
			continue
		}
		signature, active := help.Signatures[0], ""
		if help.ActiveParameter < len(signature.Parameters) {
			label := signature.Parameters[help.ActiveParameter].Label
			active = string(utf16.Decode(utf16.Encode([]rune(signature.Label))[label[0]:label[1]]))
		}
		if active != expected {
			t.Errorf("%q: got %q, expected %q", text, active, expected)
		}
	}
}

func TestDefinition(t *testing.T) {
	c := newLibraryClient(t)
	for text, expected := range map[string]string{
		loadLibrary + "gr‸eet('a')":              "lib.star 2:4-2:9",
		loadLibrary + "x = MAX‸":                 "lib.star 9:0-9:5",
		loadLibrary + "greet('a', lo‸ud = True)": "lib.star 2:16-2:20",
		"load('li‸b.star', 'greet')":             "lib.star 0:0-0:0",
		"x = 1\n_ = '😀'; x = 2\ny = ‸x\nx = 3":   "flow.star 1:10-1:11",
		"x = 1\ndef f(x):\n    return ‸x":        "flow.star 1:6-1:7",
	} {
		target := getResult[location](c, "definition", text)
		if name, expectedRange, _ := strings.Cut(expected, " "); target.URI != c.getURI(name) || formatRange(target.Range) != expectedRange {
			t.Errorf("%q: got %v, expected %s", text, target, expected)
		}
	}
	target := getResult[location](c, "definition", "load('@std/http.star', 'paginate')\npagi‸nate()")
	content, err := os.ReadFile(parseFileURI(target.URI))
	c.check(err)
	if line := strings.Split(string(content), "\n")[target.Range.Start.Line]; !strings.HasPrefix(line, "def paginate(") {
		t.Errorf("%v is the line %q", target, line)
	}
}

func TestFormatting(t *testing.T) {
	c := newLibraryClient(t)
	edits := getResult[[]textEdit](c, "formatting", "‸x=1\r\ny='😀'")
	if len(edits) != 1 || formatRange(edits[0].Range) != "0:0-1:6" || edits[0].NewText != "x = 1\ny = \"😀\"\n" {
		t.Errorf("got %v", edits)
	}
	if response := c.sendRequest("formatting", "x = (‸"); response.Error == nil || !strings.Contains(response.Error.Message, "flow.star:1:") {
		t.Errorf("got %v for a syntax error", response)
	}
	if response := c.sendRequest("rename", "‸"); response.Error == nil || response.Error.Code != codeMethodNotFound {
		t.Errorf("got %v for an unsupported method", response)
	}
}

// TestRequestsWhileTyping sends each request after each character of a file.
func TestRequestsWhileTyping(t *testing.T) {
	c := newLibraryClient(t)
	const text = loadLibrary + "def f(a, b = {'k': [1]}, *c):\n\tfor x, y in a[1:]:  # (\n\t\treturn lambda z: '''é\nx''' % greet(x, loud = ()).ok\n"
	for offset := range text {
		for _, method := range []string{"completion", "hover", "signatureHelp", "definition"} {
			getResult[any](c, method, text[:offset]+cursorMarker)
			getResult[any](c, method, text[:offset]+cursorMarker+text[offset:])
		}
	}
}
