package http

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// maxExcerptLength is the number of characters of a failed response's body that its error shows.
const maxExcerptLength = 300

func isAcceptedStatus(okStatus []int, status int) bool {
	return okStatus == nil && status/100 == 2 || slices.Contains(okStatus, status)
}

// recordFailure records body as the output and returns the error for the status.
func (e *exchange) recordFailure(response *http.Response, body io.Reader) error {
	// The status takes precedence over an error in reading or decoding the body.
	prefix, _ := io.ReadAll(io.LimitReader(io.TeeReader(body, e.attempt.Output()), 16<<10))
	_, _ = copyBody(e.attempt.Output(), body)
	prefix, _ = artifact.DecodeCharset(prefix, getCharset(response.Header))
	return newStatusError(response.StatusCode, response.Header, e.attempt.Mask(string(prefix)))
}

// checkMockResponse applies the status rules of a real response to a mock's fields.
func checkMockResponse(args, fields action.Args) error {
	okStatus, err := args.Codes("ok_status", 100, 599)
	status, hasStatus := fields.Get("status_code").(value.Int)
	if err != nil || !hasStatus || isAcceptedStatus(okStatus, int(status)) {
		return err
	}
	header := http.Header{}
	header.Set("Retry-After", action.Args(fields.Dict("headers")).String("retry-after"))
	return newStatusError(int(status), header, fields.String("output"))
}

func newStatusError(status int, header http.Header, body string) error {
	message := strings.TrimSpace(strconv.Itoa(status) + " " + http.StatusText(status))
	if excerpt := formatExcerpt(body); excerpt != "" {
		message += ": " + excerpt
	}
	return &action.Failure{Err: errors.New(message), Permanent: !isRetryable(status, header), RetryAfter: parseRetryAfter(header, time.Now())}
}

func isRetryable(status int, header http.Header) bool {
	// GitHub, among others, reports a rate limit as 403 with Retry-After.
	return status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status == http.StatusForbidden && header.Get("Retry-After") != ""
}

// formatExcerpt returns the start of body as one printable line.
func formatExcerpt(body string) string {
	words := strings.FieldsFunc(body, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxExcerptLength {
		line = append(line[:maxExcerptLength], '…')
	}
	return string(line)
}

// parseRetryAfter reads seconds or a date, and returns 0 for any other value.
func parseRetryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	deadline, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if serverTime, err := http.ParseTime(header.Get("Date")); err == nil {
		now = serverTime // the local clock may be skewed
	}
	return max(deadline.Sub(now), 0)
}
