package http

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// codingsByExtension maps the extension of a compressed file to its content coding.
var codingsByExtension = map[string]string{".gz": "gzip", ".tgz": "gzip", ".zst": "zstd", ".tzst": "zstd", ".br": "br"}

// identityCodings are the Content-Encoding values that servers send with an unencoded body.
var identityCodings = []string{"", "identity", "none", "utf-8", "utf8", "aws-chunked"}

func getFileCoding(name string) string { return codingsByExtension[strings.ToLower(path.Ext(name))] }

// listCodings returns the content codings in the order in which they were applied.
func listCodings(header http.Header) (codings []string) {
	for coding := range strings.SplitSeq(strings.Join(header.Values("Content-Encoding"), ","), ",") {
		if coding = strings.ToLower(strings.TrimSpace(coding)); !slices.Contains(identityCodings, coding) {
			codings = append(codings, strings.TrimPrefix(coding, "x-"))
		}
	}
	return codings
}

// isFileFormat reports whether coding is the format of the requested file, as
// for data.csv.gz, rather than compression for transport.
func (e *exchange) isFileFormat(response *http.Response, coding string) bool {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return coding == getFileCoding(response.Request.URL.Path) || coding == getFileCoding(e.saveAs) ||
		mediaType == "application/"+coding || mediaType == "application/x-"+coding
}

// decodeBody removes the content codings that were applied for transport. On
// an error it returns an empty body.
func (e *exchange) decodeBody(response *http.Response) (body io.Reader, err error) {
	codings := listCodings(response.Header)
	if len(codings) > 0 && e.isFileFormat(response, codings[0]) {
		codings = codings[1:]
	}
	if len(codings) == 0 {
		return response.Body, nil
	}
	buffered := bufio.NewReader(response.Body)
	if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
		return http.NoBody, nil // as for HEAD, 204 and 304
	} else if err != nil {
		return http.NoBody, fmt.Errorf("cannot read the response body: %w", err)
	}
	body = buffered
	for _, coding := range slices.Backward(codings) {
		if body, err = newDecoder(coding, body); err != nil {
			return http.NoBody, fmt.Errorf("cannot decode Content-Encoding %q: %w", coding, err)
		}
	}
	return body, nil
}

// newDecoder returns a reader that decodes encoded. It uses only memory, so it needs no Close.
func newDecoder(coding string, encoded io.Reader) (io.Reader, error) {
	switch coding {
	case "gzip":
		return gzip.NewReader(encoded)
	case "deflate":
		return zlib.NewReader(encoded)
	case "zstd":
		return zstd.NewReader(encoded, zstd.WithDecoderConcurrency(1)) // which starts no goroutine
	case "br":
		return nil, action.Permanent(errors.New("the Brotli coding is not supported; a save_as path that ends in .br stores the body undecoded"))
	}
	return nil, action.Permanent(errors.New("only gzip, deflate and zstd are supported"))
}

func getCharset(header http.Header) string {
	_, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return parameters["charset"]
}
