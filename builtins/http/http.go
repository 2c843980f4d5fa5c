// Package http implements http().
//
//   - http.go declares it and runs one exchange.
//   - url.go escapes each reference for its URL component, and path.go checks the data in the path.
//   - request.go builds the headers, and body.go the request body.
//   - client.go contains a run's connections and the redirect policy.
//   - cookie.go collects and masks cookies.
//   - response.go streams the response body, and coding.go decodes it.
//   - status.go maps a status to success, a retryable error or a permanent one.
package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Action is http().
var Action = &action.Definition{
	Name: "http",
	Doc:  "Sends one HTTP request. The response's body is the step's output.",
	Params: []action.Param{
		{Name: "url", Type: action.String, Required: true, Spliced: true, Doc: "An http or https URL. References in it are escaped."},
		{Name: "method", Type: action.String, Doc: "GET, or POST when there is a body."},
		{Name: "query", Type: action.Dict, Doc: "Added to the URL's query. A list repeats its key."},
		{Name: "headers", Type: action.Dict, Doc: "Request headers. They do not follow a redirect to another origin."},
		{Name: "json", Type: action.Any, Doc: "A value to send as JSON."},
		{Name: "form", Type: action.Dict, Doc: "Fields to send as a URL-encoded form, or with files as a multipart form."},
		{Name: "body", Type: action.String | action.Bytes, Doc: "Text or bytes to send unchanged."},
		{Name: "body_file", Type: action.String, Read: true, Doc: "A file to send, of any size."},
		{Name: "auth", Type: action.String | action.List, Doc: "A bearer token, or (user, password) for basic authentication."},
		{Name: "ok_status", Type: action.Int | action.List, Doc: "The statuses that count as success; by default any 2xx."},
		{Name: "connect_timeout", Type: action.Duration, Default: value.Int(10), Doc: "The timeout for establishing a connection."},
		{Name: "save_as", Type: action.String, Written: true, Doc: "A file to download to. It appears only when it is complete."},
		{Name: "files", Type: action.Dict, Read: true,
			Doc: "Files to send as a multipart form, by field name: a path, a list of paths, or a dict from file name to path."},
		{Name: "default_retries", Type: action.Int,
			Doc: "For libraries: the retry count if the step sets no retries. The delay starts at 1 second and doubles."},
	},
	Fields: []action.Field{
		{Name: "status_code", Type: action.Int, Default: value.Int(200), Doc: "The response's status."},
		{Name: "headers", Type: action.Dict, Default: value.Dict{}, Doc: "The response's headers, by lower-case name."},
		{Name: "cookies", Type: action.Dict, Default: value.Dict{}, Doc: "The cookies that the response and its redirects set, by name."},
	},
	Output:         true,
	Check:          checkArguments,
	CheckResult:    checkMockResponse,
	DefaultRetries: getDefaultRetries,
	Describe:       describeRequest,
	Run:            run,
}

func getDefaultRetries(args action.Args) int {
	count, _ := args.Get("default_retries").(value.Int)
	return int(count)
}

func checkArguments(args action.Args) error {
	if err := checkBody(args); err != nil {
		return err
	}
	if pair, isList := args.Get("auth").(value.List); isList && len(pair) != 2 {
		return errAuth
	}
	if (action.Args{{Value: args.Get("save_as")}}).ContainsSecret() {
		return errSecretPath
	}
	if timeout := args.Get("connect_timeout"); args.Has("connect_timeout") && !value.HasReference(timeout) {
		if _, err := action.ParseDuration(timeout); err != nil {
			return fmt.Errorf("connect_timeout: %w", err)
		}
	}
	if address := args.Get("url"); !value.HasReference(address) {
		if _, _, err := buildURL(address); err != nil {
			return err
		}
	}
	_, err := args.Codes("ok_status", 100, 599)
	return err
}

// An exchange is one attempt's request and response.
type exchange struct {
	attempt  *action.Attempt
	request  *http.Request
	okStatus []int
	// address is the URL before normalization, so that the mask matches the secrets in it.
	address string
	// saveAs is absolute, or empty.
	saveAs string
	// sent is true once the request headers were written to a connection.
	sent atomic.Bool
}

func run(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	e := &exchange{attempt: attempt}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { e.sent.Store(true) }})
	client, err := e.newClient()
	if err == nil {
		err = e.prepareRequest(ctx)
	}
	if err != nil {
		return nil, action.Permanent(err)
	}
	if err := e.attachBody(); err != nil {
		return nil, err
	}
	fields, err := e.sendRequest(client)
	if err != nil {
		err = e.warnIfApplied(fmt.Errorf("%s %s: %w", e.request.Method, e.address, err))
	}
	return fields, err
}

// warnIfApplied extends err if the server may have processed a request that is not idempotent.
func (e *exchange) warnIfApplied(err error) error {
	idempotentMethods := []string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPut, http.MethodDelete}
	if _, hasResponse := errors.AsType[*action.Failure](err); hasResponse || !e.sent.Load() || slices.Contains(idempotentMethods, e.request.Method) {
		return err
	}
	return action.WithWarning(err, "the "+e.request.Method+" was sent, so it may have been applied")
}

func (e *exchange) sendRequest(client *http.Client) (value.Dict, error) {
	response, err := client.Do(e.request)
	if err != nil {
		return nil, stripURL(err)
	}
	defer func() { _ = response.Body.Close() }()
	e.maskResponseCookies(response)
	return e.buildFields(response), e.receiveBody(response)
}

// stripURL removes the normalized URL from err, because the mask may not match a secret in it.
func stripURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
