package server

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/access"
)

// startProvider starts testdata/provider.mjs and returns its issuer.
func startProvider(t *testing.T, redirectURL string) string {
	installDir := os.Getenv("RUFLO_TEST_OIDC")
	if testing.Short() || installDir == "" && os.Getenv("CI") == "" {
		t.Skip("it needs RUFLO_TEST_OIDC, a directory in which the npm package oidc-provider is installed")
	}
	provider := exec.Command("node", "testdata/provider.mjs", installDir, redirectURL)
	provider.Stderr = t.Output()
	stdin, err := provider.StdinPipe()
	requireNoError(t, err)
	stdout, err := provider.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, provider.Start())
	t.Cleanup(func() {
		_ = stdin.Close() // it then exits
		requireNoError(t, provider.Wait())
	})
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if issuer, found := strings.CutPrefix(lines.Text(), "issuer "); found {
			return issuer
		}
	}
	t.Fatal("the provider did not start")
	return ""
}

// signInAs signs a new browser in, and returns its last page and then its session. edit may change each redirect.
func (s testServer) signInAs(account, next string, edit func(query url.Values)) (browser *http.Client, page, session string) {
	jar, err := cookiejar.New(nil)
	requireNoError(s.t, err)
	browser = &http.Client{Jar: jar, CheckRedirect: func(request *http.Request, _ []*http.Request) error {
		if request.URL.Hostname() != "127.0.0.1" {
			s.t.Fatalf("redirected to %s", request.URL)
		}
		if query := request.URL.Query(); query.Has("state") {
			query.Set("login_hint", account)
			edit(query)
			request.URL.RawQuery = query.Encode()
		}
		return nil
	}}
	page, _ = s.browse(browser, "/signin/oidc?next="+url.QueryEscape(next))
	_, session = s.browse(browser, "/api/session")
	return browser, page, session
}

func (s testServer) browse(browser *http.Client, path string) (page, body string) {
	response, err := browser.Get(s.url + path)
	requireNoError(s.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	requireNoError(s.t, err)
	return strings.TrimPrefix(response.Request.URL.String(), s.url), string(content)
}

func TestSingleSignOn(t *testing.T) {
	config := &OIDCConfig{
		ClientID: "ruflo", ClientSecret: "a-client-secret-for-tests", NameClaim: "email", GroupsClaim: "groups",
		Roles: map[string]access.Role{"staff": access.Viewer, "release": access.Operator},
	}
	s := newTestServer(t, nil, func(c *Config) { c.OIDC = config })
	config.Issuer = startProvider(t, s.url+OIDCCallbackPath)
	keep := func(url.Values) {}
	// replace changes the parameter name in the redirect that has the parameter marker.
	replace := func(marker, name string) func(url.Values) {
		return func(query url.Values) {
			if query.Has(marker) {
				query.Set(name, strings.Repeat("A", 43))
			}
		}
	}
	const next, failed, nobody = "/runs/r?step=a%2Fb", "/signin?error=failed", `"user":null`
	for name, test := range map[string]struct {
		account       string
		edit          func(url.Values)
		page, session string
	}{
		"highest role":     {"ann", keep, next, `{"name":"ann@example.com","role":"operator"}`},
		"one group":        {"bob", keep, next, `{"name":"bob@example.com","role":"viewer"}`},
		"unmapped group":   {"carol", keep, "/signin?error=denied&next=" + url.QueryEscape(next), nobody},
		"unverified email": {"dave", keep, failed, nobody},
		"other state":      {"ann", replace("code", "state"), failed, nobody},
		"other nonce":      {"ann", replace("nonce", "nonce"), failed, nobody},
		"other challenge":  {"ann", replace("nonce", "code_challenge"), failed, nobody},
	} {
		if _, page, session := s.signInAs(test.account, next, test.edit); !strings.HasPrefix(page, test.page) || !strings.Contains(session, test.session) {
			t.Errorf("%s: got the page %s and the session %s", name, page, session)
		}
	}
	browser, _, _ := s.signInAs("bob", "/", keep)
	s.expectResponse(204, "DELETE /api/users/bob@example.com", "")
	_, session := s.browse(browser, "/api/session")
	expectContains(t, session, nobody)
}

func TestNextIsOnThisOrigin(t *testing.T) {
	for _, next := range []string{"", "runs", "https://other.example", "//other.example", `/\other.example`, `/./\other.example`, "/\t/other.example"} {
		expectEqual(t, sanitizeNext(next), "/")
	}
}
