package http

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const sessionID = "4f9a2c7d1e8b6a30"

func serveLogin(t *testing.T) string {
	return startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch cookie, _ := r.Cookie("session"); {
		case r.URL.Path == "/login":
			w.Header().Add("Set-Cookie", "session="+sessionID+"; Path=/; Expires=Fri, 01 Jan 2100 00:00:00 GMT")
			w.Header().Add("Set-Cookie", "flash=1")
			http.Redirect(w, r, r.FormValue("next"), http.StatusFound)
		case cookie == nil || cookie.Value != sessionID:
			_, _ = io.WriteString(w, "sign in")
		default:
			w.Header().Add("Set-Cookie", "flash=; Max-Age=0")
			_, _ = io.WriteString(w, "welcome "+strings.Join(r.Header.Values("Cookie"), "|"))
		}
	})
}

func TestCookiesFollowRedirects(t *testing.T) {
	run, url := actiontest.New(t, Action), serveLogin(t)
	result := run.ExpectSuccess(args{"url": url + "/login", "form": args{"next": "/home"}, "headers": args{"Cookie": "session=old; lang=en"}})
	if expected := "welcome lang=en; session=" + sessionID + "; flash=1"; result.Output != expected {
		t.Errorf("the output is %q, expected %q", result.Output, expected)
	}
	if masked := run.Mask(sessionID); masked == sessionID {
		t.Error("a cookie that a redirect set is not masked")
	}
	run.ExpectOutput(args{"url": url + "/home"}, "sign in")
	// The same server under another host name must not receive the cookie.
	otherHost := strings.Replace(url, "127.0.0.1", "localhost", 1)
	run.ExpectOutput(args{"url": url + "/login", "form": args{"next": otherHost + "/home"}}, "sign in")
}

func TestSetCookieValuesAreSeparatedByNewlines(t *testing.T) {
	first, _ := http.NewRequest(http.MethodGet, serveLogin(t), nil)
	response := &http.Response{Request: first, Header: http.Header{"Set-Cookie": {"a=1; Expires=Fri, 01 Jan 2100 00:00:00 GMT", "b=2", "b=; Max-Age=0"}}}
	fields := (&exchange{request: first}).buildFields(response)
	if got := fields.Get("headers").(value.Dict).Get("set-cookie"); got != value.String(strings.Join(response.Header["Set-Cookie"], "\n")) {
		t.Errorf("set-cookie is %q", got)
	}
	if cookies := fields.Get("cookies").(value.Dict); len(cookies) != 1 || cookies.Get("a") != value.String("1") {
		t.Errorf("cookies is %v", cookies)
	}
}
