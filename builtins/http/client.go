package http

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/publicsuffix"

	"github.com/ruflo-engine/ruflo/engine/action"
)

const (
	maxRedirects = 10
	// maxIdleConnections lets a large fan-out to one host reuse all its connections.
	maxIdleConnections = 256
)

type pool struct {
	proxy      func(*url.URL) (*url.URL, error)
	mutex      sync.Mutex
	transports map[time.Duration]*http.Transport // by connect timeout
}

func newPool(attempt *action.Attempt) *pool {
	getProxyVariable := func(name string) string {
		value := cmp.Or(attempt.Getenv(strings.ToUpper(name)), attempt.Getenv(name))
		if proxy, err := url.Parse(value); err == nil {
			if password, found := proxy.User.Password(); found {
				attempt.AddSecret(password)
			}
		}
		return value
	}
	proxies := httpproxy.Config{
		HTTPProxy:  cmp.Or(getProxyVariable("http_proxy"), getProxyVariable("all_proxy")),
		HTTPSProxy: cmp.Or(getProxyVariable("https_proxy"), getProxyVariable("all_proxy")),
		NoProxy:    getProxyVariable("no_proxy"),
	}
	return &pool{proxy: proxies.ProxyFunc(), transports: map[time.Duration]*http.Transport{}}
}

func (p *pool) getTransport(connectTimeout time.Duration) *http.Transport {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.transports[connectTimeout] == nil {
		p.transports[connectTimeout] = &http.Transport{
			Proxy:               func(request *http.Request) (*url.URL, error) { return p.proxy(request.URL) },
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout,
			ForceAttemptHTTP2:   true,
			DisableCompression:  true, // see decodeBody
			MaxIdleConns:        maxIdleConnections,
			MaxIdleConnsPerHost: maxIdleConnections,
			// Many servers close a connection after five idle seconds, and a POST
			// that races with the close cannot be resent automatically.
			IdleConnTimeout: 4 * time.Second,
		}
	}
	return p.transports[connectTimeout]
}

func (p *pool) Close() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, transport := range p.transports {
		transport.CloseIdleConnections()
	}
	return nil
}

func (e *exchange) newClient() (*http.Client, error) {
	timeout, err := action.ParseDuration(e.attempt.Args.Get("connect_timeout"))
	if err != nil {
		return nil, fmt.Errorf("connect_timeout: %w", err)
	}
	connections, err := e.attempt.Shared(func() (*pool, error) { return newPool(e.attempt), nil })
	if err != nil {
		return nil, err
	}
	// The jar belongs to one request and its redirects, so steps share no cookies.
	jar, err := cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List})
	return &http.Client{Transport: connections.getTransport(timeout), CheckRedirect: e.checkRedirect, Jar: jar}, err
}

func (e *exchange) checkRedirect(next *http.Request, via []*http.Request) error {
	e.maskResponseCookies(next.Response)
	status, method := next.Response.StatusCode, via[len(via)-1].Method
	isResultRedirect := status == http.StatusSeeOther || status == http.StatusFound && method == http.MethodPost
	switch {
	case slices.Contains(e.okStatus, status):
		return http.ErrUseLastResponse
	case len(via) > maxRedirects:
		return action.Permanent(errors.New("the request was redirected more than 10 times"))
	case next.Method != method && !isResultRedirect:
		// The GET would succeed without sending the body.
		return action.Permanent(fmt.Errorf("%s would turn this request into a GET of %s; use the URL that it redirects to",
			next.Response.Status, getOrigin(next.URL)))
	case next.Method != method && isLoginChallenge(via[len(via)-1].URL, next.URL):
		return action.Permanent(fmt.Errorf("%s redirects to a login page, so the request was not processed; send valid credentials or cookies",
			next.Response.Status))
	}
	if e.request.Header.Get("Referer") == "" {
		next.Header.Del("Referer") // the previous URL may contain a secret
	}
	if slices.ContainsFunc(append(via[1:len(via):len(via)], next), func(hop *http.Request) bool {
		return getOrigin(hop.URL) != getOrigin(e.request.URL)
	}) {
		for name := range next.Header {
			if name != "Content-Type" && name != "Accept-Encoding" && name != "Range" {
				delete(next.Header, name)
			}
		}
		next.Header.Set("User-Agent", userAgent)
	}
	return nil
}

// isLoginChallenge reports whether location is a login page with a query parameter that returns to requested, as in
// /login?next=/orders. Without that parameter it may be the result of the request, such as a logout.
func isLoginChallenge(requested, location *url.URL) bool {
	name := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(location.Path))
	if !strings.Contains(name, "login") && !strings.Contains(name, "logon") && !strings.Contains(name, "signin") {
		return false
	}
	for _, values := range location.Query() {
		if target, err := url.Parse(values[0]); err == nil && len(target.Path) > 1 && target.Path == requested.Path {
			return location.Path != requested.Path // a login form may redirect to itself
		}
	}
	return false
}

func getOrigin(address *url.URL) string {
	defaultPort := ":80"
	if address.Scheme == "https" {
		defaultPort = ":443"
	}
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), defaultPort)
}
