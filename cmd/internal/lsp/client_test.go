package lsp

import (
	"bufio"
	"encoding/json/jsontext"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/ruflo-engine/ruflo/builtins"
)

// cursorMarker marks the position of a request in a test's text.
const cursorMarker = "‸"

// client is an editor with a server in the same process.
type client struct {
	t *testing.T
	connection
	dir     string
	version int
	// diagnostics has the last publication for each URI.
	diagnostics map[string]publishDiagnosticsParams
}

// newClient starts a server for a temporary directory with files, which maps names to contents.
func newClient(t *testing.T, files map[string]string) *client {
	t.Setenv("RUFLO_CACHE", t.TempDir())
	c := &client{t: t, dir: filepath.Join(t.TempDir(), "a b#é"), diagnostics: map[string]publishDiagnosticsParams{}}
	c.check(os.Mkdir(c.dir, 0o700))
	for name, content := range files {
		c.check(os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600))
	}
	serverIn, clientOut, err := os.Pipe()
	c.check(err)
	clientIn, serverOut, err := os.Pipe()
	c.check(err)
	c.in, c.out = bufio.NewReader(clientIn), clientOut
	served := make(chan error)
	go func() { served <- Serve(t.Context(), serverIn, serverOut, builtins.All()) }()
	t.Cleanup(func() {
		c.check(c.sendNotification("exit", nil))
		c.check(<-served)
		for _, file := range []io.Closer{serverIn, clientOut, clientIn, serverOut} {
			c.check(file.Close())
		}
	})
	return c
}

func (c *client) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) getURI(name string) string { return formatFileURI(filepath.Join(c.dir, name)) }

func (c *client) openDocument(name, text string) {
	c.version++
	c.check(c.sendNotification("textDocument/didOpen", map[string]any{"textDocument": map[string]any{"uri": c.getURI(name), "text": text, "version": c.version}}))
}

func (c *client) readMessage() (m message) {
	body, err := c.readBody()
	c.check(err)
	c.check(decodeJSON(body, &m))
	if m.Method == publishMethod {
		var params publishDiagnosticsParams
		c.check(decodeJSON(m.Params, &params))
		c.diagnostics[params.URI] = params
	}
	return m
}

// readDiagnostics opens text, and returns the diagnostics of that version.
func (c *client) readDiagnostics(name, text string) []diagnostic {
	for c.openDocument(name, text); c.diagnostics[c.getURI(name)].Version != c.version; {
		c.readMessage()
	}
	return c.diagnostics[c.getURI(name)].Diagnostics
}

// sendRequest opens text as flow.star, and sends method with the position of its cursorMarker.
func (c *client) sendRequest(method, text string) message {
	before, after, _ := strings.Cut(text, cursorMarker)
	c.openDocument("flow.star", before+after)
	cursor := position{strings.Count(before, "\n"), len(utf16.Encode([]rune(before[strings.LastIndex(before, "\n")+1:])))}
	params, err := encodeJSON(map[string]any{"textDocument": map[string]any{"uri": c.getURI("flow.star")}, "position": cursor})
	c.check(err)
	c.check(c.writeMessage(message{ID: jsontext.Value("1"), Method: "textDocument/" + method, Params: params}))
	for {
		if response := c.readMessage(); response.ID != nil {
			return response
		}
	}
}

// getResult is sendRequest for a request that must succeed.
func getResult[T any](c *client, method, text string) (result T) {
	c.t.Helper()
	response := c.sendRequest(method, text)
	if response.Error != nil {
		c.t.Fatalf("%s of %q: %v", method, text, response.Error)
	}
	c.check(decodeJSON(response.Result, &result))
	return result
}
