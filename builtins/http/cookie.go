package http

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// minSecretCookieLength excludes values such as "en" or "true" from the mask, which would redact unrelated log text.
const minSecretCookieLength = 12

// maskCookie adds the value of a "name=value" pair to the run's mask.
func (e *exchange) maskCookie(pair string) {
	_, value, _ := strings.Cut(pair, "=")
	if value = strings.Trim(value, `" `); len(value) >= minSecretCookieLength {
		e.attempt.AddSecret(value)
	}
}

func (e *exchange) maskResponseCookies(response *http.Response) {
	for _, line := range response.Header.Values("Set-Cookie") {
		pair, _, _ := strings.Cut(line, ";")
		e.maskCookie(pair)
	}
}

// collectCookies returns the cookies that final and the redirects before it
// set, by name. It omits those of intermediate hosts, such as an identity
// provider, so that a flow does not forward them to another host.
func (e *exchange) collectCookies(final *http.Response) value.Dict {
	var responses []*http.Response
	for response := final; response != nil; response = response.Request.Response {
		host := response.Request.URL.Hostname()
		if strings.EqualFold(host, e.request.URL.Hostname()) || strings.EqualFold(host, final.Request.URL.Hostname()) {
			responses = append(responses, response)
		}
	}
	cookies := value.Dict{}
	for _, response := range slices.Backward(responses) {
		for _, cookie := range response.Cookies() {
			cookies = slices.DeleteFunc(cookies, func(entry value.Entry) bool { return entry.Key == cookie.Name })
			if !isExpired(cookie) {
				cookies = append(cookies, value.Entry{Key: cookie.Name, Value: value.String(cookie.Value)})
			}
		}
	}
	return cookies
}

func isExpired(cookie *http.Cookie) bool {
	return cookie.MaxAge < 0 || cookie.MaxAge == 0 && !cookie.Expires.IsZero() && cookie.Expires.Before(time.Now())
}
