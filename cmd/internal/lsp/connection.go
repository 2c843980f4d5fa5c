package lsp

import (
	"bufio"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/textproto"
	"strconv"
	"sync"
)

// message is a JSON-RPC 2.0 request, notification or response.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   *responseError `json:"error,omitzero"`
}

type responseError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *responseError) Error() string { return e.Message }

// The values of responseError.Code.
const (
	codeParseError     = -32700
	codeMethodNotFound = -32601
	codeInvalidParams  = -32602
	codeRequestFailed  = -32803
)

const maxMessageBytes = 128 << 20

// connection reads and writes messages with a Content-Length header. Writes may be concurrent.
type connection struct {
	in  *bufio.Reader
	mu  sync.Mutex
	out io.Writer
}

// readBody returns the content of the next message, or io.EOF.
func (c *connection) readBody() ([]byte, error) {
	header, err := textproto.NewReader(c.in).ReadMIMEHeader()
	if err != nil {
		return nil, err
	}
	length, err := strconv.Atoi(header.Get("Content-Length"))
	if err != nil || length < 0 || length > maxMessageBytes {
		return nil, fmt.Errorf("invalid Content-Length %q", header.Get("Content-Length"))
	}
	body := make([]byte, length)
	_, err = io.ReadFull(c.in, body)
	return body, err
}

func (c *connection) writeMessage(m message) error {
	m.Version = "2.0"
	body, err := encodeJSON(m)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err = fmt.Fprintf(c.out, "Content-Length: %d\r\n\r\n%s", len(body), body)
	return err
}

func (c *connection) sendNotification(method string, params any) error {
	encoded, err := encodeJSON(params)
	if err != nil {
		return err
	}
	return c.writeMessage(message{Method: method, Params: encoded})
}

// encodeJSON and decodeJSON replace invalid UTF-8 and unpaired surrogates, which a buffer may contain.
func encodeJSON(v any) ([]byte, error) { return json.Marshal(v, jsontext.AllowInvalidUTF8(true)) }

func decodeJSON(data []byte, v any) error {
	return json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true))
}
