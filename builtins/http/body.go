package http

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"os"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/internal/staged"
	"github.com/ruflo-engine/ruflo/builtins/internal/upload"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// listBodyArguments returns the names of the body arguments in args. With files, form is part of the same body.
func listBodyArguments(args action.Args) []string {
	return slices.DeleteFunc([]string{"json", "form", "body", "body_file", "files"}, func(name string) bool {
		return !args.Has(name) || name == "form" && args.Has("files")
	})
}

func checkBody(args action.Args) error {
	if names := listBodyArguments(args); len(names) > 1 {
		return fmt.Errorf("a request has one body, but %s are given", strings.Join(names, " and "))
	}
	for _, field := range args.Dict("files") {
		if _, err := upload.Parse(fmt.Sprintf("files[%q]", field.Key), field.Value); err != nil {
			return err
		}
	}
	return nil
}

func (e *exchange) attachBody() error {
	args := e.attempt.Args
	switch {
	case args.Has("files"):
		return e.attachMultipart()
	case args.Has("json"):
		encoded, err := value.AppendJSON(nil, args.Get("json"))
		if err != nil {
			return action.Permanent(fmt.Errorf("json= cannot be sent: %w", err))
		}
		e.attachSegments("application/json", segment{text: string(encoded)})
	case args.Has("form"):
		encoded, err := encodePairs("form", args.Dict("form"))
		if err != nil {
			return action.Permanent(err)
		}
		e.attachSegments("application/x-www-form-urlencoded", segment{text: encoded})
	case args.Has("body") && args.Get("body").Type() == "bytes":
		e.attachSegments("application/octet-stream", segment{text: args.String("body")})
	case args.Has("body"):
		e.attachSegments("text/plain; charset=utf-8", segment{text: args.String("body")})
	case args.Has("body_file"):
		files, err := upload.Stat(e.attempt, "body_file", args.Get("body_file"))
		if err != nil {
			return err
		}
		e.attachSegments(files[0].ContentType(), segment{file: files[0]})
	}
	return nil
}

// attachMultipart sends the form fields before the files, as S3 and streaming parsers require.
func (e *exchange) attachMultipart() error {
	var pending bytes.Buffer // writes to it cannot fail
	writer := multipart.NewWriter(&pending)
	for _, field := range e.attempt.Args.Dict("form") {
		values, err := formatValues("form", field)
		if err != nil {
			return action.Permanent(err)
		}
		for _, value := range values {
			_ = writer.WriteField(field.Key, value)
		}
	}
	var segments []segment
	for _, field := range e.attempt.Args.Dict("files") {
		files, err := upload.Stat(e.attempt, fmt.Sprintf("files[%q]", field.Key), field.Value)
		if err != nil {
			return err
		}
		for _, file := range files {
			_, _ = writer.CreatePart(textproto.MIMEHeader{
				"Content-Disposition": {multipart.FileContentDisposition(field.Key, file.Name)},
				"Content-Type":        {file.ContentType()},
			})
			segments = append(segments, segment{text: pending.String()}, segment{file: file})
			pending.Reset()
		}
	}
	_ = writer.Close()
	contentType, err := addBoundary(cmp.Or(e.request.Header.Get("Content-Type"), "multipart/form-data"), writer.Boundary())
	if err != nil {
		return err
	}
	e.request.Header.Set("Content-Type", contentType)
	e.attachSegments(contentType, append(segments, segment{text: pending.String()})...)
	return nil
}

// addBoundary sets the boundary parameter of contentType, which may come from headers=.
func addBoundary(contentType, boundary string) (string, error) {
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || !strings.HasPrefix(mediaType, "multipart/") {
		return "", action.Permanent(fmt.Errorf("files= sends a multipart body, but headers= sets Content-Type to %q", contentType))
	}
	parameters["boundary"] = boundary
	return mime.FormatMediaType(mediaType, parameters), nil
}

// A segment is a contiguous part of a request body: either text or a file.
type segment struct {
	text string
	file upload.File
}

// attachSegments sets the request body to segments, so that it can be resent after a redirect.
func (e *exchange) attachSegments(contentType string, segments ...segment) {
	request := e.request
	request.Header.Set("Content-Type", cmp.Or(request.Header.Get("Content-Type"), contentType))
	for _, segment := range segments {
		request.ContentLength += int64(len(segment.text)) + segment.file.Size
	}
	if request.ContentLength > 0 {
		request.Body = e.openBody(segments)
		request.GetBody = func() (io.ReadCloser, error) { return e.openBody(segments), nil }
	}
}

// openBody streams segments, with at most one file open at a time.
func (e *exchange) openBody(segments []segment) io.ReadCloser {
	if len(segments) == 1 && segments[0].file.Path == "" {
		return io.NopCloser(strings.NewReader(segments[0].text))
	}
	reader, writer := io.Pipe()
	// The transport always closes reader, which ends this goroutine.
	go func() {
		var err error
		for i := 0; i < len(segments) && err == nil; i++ {
			err = segments[i].writeTo(io.MultiWriter(writer, staged.HeartbeatWriter{Attempt: e.attempt}))
		}
		_ = writer.CloseWithError(err)
	}()
	return reader
}

func (s segment) writeTo(writer io.Writer) error {
	if s.file.Path == "" {
		_, err := io.WriteString(writer, s.text)
		return err
	}
	file, err := os.Open(s.file.Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	size, err := io.Copy(writer, file)
	if err == nil && size != s.file.Size {
		err = fmt.Errorf("%s changed from %d to %d bytes during the upload", s.file.Path, s.file.Size, size)
	}
	return err
}
