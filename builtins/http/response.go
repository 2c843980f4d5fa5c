package http

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/builtins/internal/staged"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const bufferSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

func (e *exchange) buildFields(response *http.Response) value.Dict {
	headers := make(value.Dict, 0, len(response.Header))
	for name, values := range response.Header {
		separator := ", "
		if name == "Set-Cookie" {
			separator = "\n" // a cookie's Expires attribute contains a comma
		}
		headers = append(headers, value.Entry{Key: strings.ToLower(name), Value: value.String(strings.Join(values, separator))})
	}
	slices.SortFunc(headers, func(a, b value.Entry) int { return strings.Compare(a.Key, b.Key) })
	return value.Dict{
		{Key: "status_code", Value: value.Int(response.StatusCode)},
		{Key: "headers", Value: headers},
		{Key: "cookies", Value: e.collectCookies(response)},
	}
}

func (e *exchange) receiveBody(response *http.Response) error {
	e.attempt.SetOutputCharset(getCharset(response.Header))
	body, err := e.decodeBody(response)
	successful := response.StatusCode/100 == 2
	switch {
	case !isAcceptedStatus(e.okStatus, response.StatusCode):
		return e.recordFailure(response, body)
	case err != nil:
		return err
	case e.saveAs != "" && successful: // an accepted 304 or 404 must not replace the file
		_, err = staged.SaveOutput(e.attempt, e.saveAs, func(out io.Writer) (int64, error) { return copyBody(out, body) })
		return err
	}
	_, err = copyBody(e.attempt.Output(), body)
	return err
}

func copyBody(writer io.Writer, body io.Reader) (int64, error) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	size, err := io.CopyBuffer(writer, body, buffer[:])
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the response was truncated after %d bytes", size)
	}
	return size, err
}
