package http

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/ruflo-engine/ruflo/builtins/internal/staged"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const (
	userAgent = "ruflo"
	// With the canonical capitalization, net/http would treat the request as
	// idempotent and resend it. Only the step's retries may do that.
	idempotencyHeader = "Idempotency-key"
)

var (
	errAuth       = errors.New("auth must be a bearer token, or a pair (user, password)")
	errSecretPath = errors.New("save_as contains a secret, but its path is recorded as .output_file; " +
		"omit save_as, and name the file with file.copy()")
)

// prepareRequest builds the request without its body.
func (e *exchange) prepareRequest(ctx context.Context) (err error) {
	args := e.attempt.Args
	if e.okStatus, err = args.Codes("ok_status", 100, 599); err != nil {
		return err
	}
	if args.Has("save_as") {
		if e.attempt.ContainsSecret(args.String("save_as")) {
			return errSecretPath
		}
		if e.saveAs, err = staged.ResolveFilePath(e.attempt, "save_as"); err != nil {
			return err
		}
	}
	target, err := e.buildTarget()
	if err != nil {
		return err
	}
	method := getMethod(args)
	if e.request, err = http.NewRequestWithContext(ctx, method, "", nil); err != nil {
		return fmt.Errorf("%q is not an HTTP method", method)
	}
	e.request.URL = target
	if err := e.addHeaders(); err != nil {
		return err
	}
	e.addDefaultHeaders()
	return nil
}

func (e *exchange) buildTarget() (target *url.URL, err error) {
	if target, e.address, err = buildURL(e.attempt.Args.Get("url")); err != nil {
		return nil, err
	}
	if err := checkPath(e.attempt.Args.Get("url"), getMethod(e.attempt.Args)); err != nil {
		return nil, err
	}
	if password, found := target.User.Password(); found {
		e.encodeBasicAuth(target.User.Username(), password)
		e.address = strings.Replace(e.address, ":"+password+"@", ":***@", 1)
	}
	query, err := encodePairs("query", e.attempt.Args.Dict("query"))
	if query != "" && target.RawQuery != "" {
		target.RawQuery += "&"
	}
	target.RawQuery += query
	return target, err
}

// encodeBasicAuth returns an Authorization header value, and masks its credentials.
func (e *exchange) encodeBasicAuth(user, password string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	e.attempt.AddSecret(cmp.Or(password, user)) // some services expect the API key as the user name
	e.attempt.AddSecret(encoded)
	return "Basic " + encoded
}

func (e *exchange) addHeaders() error {
	for _, entry := range e.attempt.Args.Dict("headers") {
		values, err := formatValues("headers", entry)
		if err != nil {
			return err
		}
		for _, value := range values {
			if err := e.addHeader(entry.Key, value); err != nil {
				return err
			}
		}
	}
	if !e.attempt.Args.Has("auth") {
		return nil
	}
	auth, err := e.attempt.Args.Texts("auth")
	switch _, isList := e.attempt.Args.Get("auth").(value.List); {
	case err != nil:
		return err
	case e.request.Header.Get("Authorization") != "":
		return errors.New("pass either auth= or an Authorization header")
	case !isList:
		return e.addHeader("Authorization", "Bearer "+auth[0])
	case len(auth) != 2:
		return errAuth
	}
	return e.addHeader("Authorization", e.encodeBasicAuth(auth[0], auth[1]))
}

func (e *exchange) addHeader(name, value string) error {
	switch http.CanonicalHeaderKey(name) {
	case "Authorization", "Proxy-Authorization":
		scheme, credentials, _ := strings.Cut(value, " ")
		e.attempt.AddSecret(cmp.Or(strings.TrimSpace(credentials), scheme))
	case "Cookie":
		e.attempt.AddSecret(value)
		for cookie := range strings.SplitSeq(value, ";") {
			e.maskCookie(cookie)
		}
	case "Host":
		e.request.Host = value
	}
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%q cannot be the name of a header", name)
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf("the value of the header %s contains a line break or another control character", name)
	}
	e.request.Header.Add(name, value)
	return nil
}

func (e *exchange) addDefaultHeaders() {
	header := e.request.Header
	header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), userAgent))
	header.Set("Accept-Encoding", e.selectAcceptEncoding())
	key := header.Get(idempotencyHeader)
	header.Del(idempotencyHeader)
	if e.request.Method == http.MethodPost || e.request.Method == http.MethodPatch {
		key = cmp.Or(key, e.attempt.Key)
	}
	if key != "" {
		header[idempotencyHeader] = []string{key}
	}
}

// selectAcceptEncoding requests gzip or no compression, even if headers= lists
// other codings, as one copied from a browser does.
func (e *exchange) selectAcceptEncoding() string {
	requested := cmp.Or(e.request.Header.Get("Accept-Encoding"), "gzip")
	if !strings.Contains(strings.ToLower(requested), "gzip") || e.request.Header.Get("Range") != "" ||
		e.request.Method == http.MethodHead || getFileCoding(e.request.URL.Path) != "" {
		return "identity"
	}
	return "gzip"
}
