package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/ruflo-engine/ruflo/builtins/email/smtptest"
	"github.com/ruflo-engine/ruflo/cmd/internal/devserver"
)

// TestNetworkActions runs each testdata/network/NAME.txtar with newAPIHandler at
// $URL. The scripts have three more commands:
//
//	smtpserver  starts an SMTP server that requires STARTTLS, at $SMTP_URL
//	mailbox     prints one line for each message that it accepted
//	cluster     starts a Temporal server, and makes later commands use it
func TestNetworkActions(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	type mailServerKey struct{}
	params := newScriptParams("testdata/network")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		api := httptest.NewServer(newAPIHandler(env.WorkDir))
		env.Defer(api.Close)
		env.Setenv("URL", api.URL)
		env.Values[mailServerKey{}] = new(*smtptest.Server)
		env.Values[t] = env.T().(testing.TB)
		return setup(env)
	}
	params.Cmds["smtpserver"] = newScriptCommand(0, func(ts *testscript.TestScript, _ []string) {
		server := smtptest.Start(ts.Value(t).(testing.TB), smtptest.StartTLS)
		*ts.Value(mailServerKey{}).(**smtptest.Server) = server
		ts.Setenv("SMTP_URL", server.URL)
	})
	params.Cmds["mailbox"] = newScriptCommand(0, func(ts *testscript.TestScript, _ []string) {
		for _, message := range (*ts.Value(mailServerKey{}).(**smtptest.Server)).ReadMessages() {
			_, _ = fmt.Fprintf(ts.Stdout(), "%s %q %q\n", message.Recipients, message.Headers["subject"], message.Attachments)
		}
	})
	params.Cmds["cluster"] = newScriptCommand(0, func(ts *testscript.TestScript, _ []string) { startCluster(ts, ts.Value(t).(testing.TB)) })
	testscript.Run(t, params)
}

func startCluster(ts *testscript.TestScript, t testing.TB) {
	server, err := devserver.Temporal(t.TempDir())
	if errors.Is(err, exec.ErrNotFound) && ts.Getenv("CI") != "true" {
		t.Skip(err)
	}
	ts.Check(err)
	ts.Defer(server.Kill)
	ts.Setenv("RUFLO_TEMPORAL", server.Address)
	for name, dir := range map[string]string{"RUFLO_ARTIFACTS": "shared", "RUFLO_SCRATCH": "scratch", "HOME": "home"} {
		ts.Setenv(name, filepath.Join(ts.Getenv("WORK"), dir))
	}
}

// newAPIHandler adds these routes to those of newTestHandler:
//
//	/text/CHARSET?text=T&label=L  T encoded in CHARSET, declared as L or else as CHARSET
//	/offset?offset=N              10 of the integers 0 to 24, from N
//	/linked/list?from=N&tag=T     the same, with a relative Link header that must preserve T
//	/login                        a redirect to /echo that sets a cookie
func newAPIHandler(dir string) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("/", newTestHandler(dir))
	routes.HandleFunc("/text/{charset}", func(w http.ResponseWriter, r *http.Request) {
		encoding, _ := htmlindex.Get(r.PathValue("charset"))
		encoded, _ := encoding.NewEncoder().String(r.FormValue("text"))
		w.Header().Set("Content-Type", fmt.Sprintf("text/plain; charset=%q", append(r.Form["label"], r.PathValue("charset"))[0]))
		_, _ = io.WriteString(w, encoded)
	})
	routes.HandleFunc("/offset", func(w http.ResponseWriter, r *http.Request) { writeIntegers(w, r.FormValue("offset")) })
	routes.HandleFunc("/linked/list", func(w http.ResponseWriter, r *http.Request) {
		if from, _ := strconv.Atoi(r.FormValue("from")); r.FormValue("tag") != "a&b=c/d+%" {
			w.WriteHeader(http.StatusBadRequest)
		} else if from < 20 {
			w.Header().Add("Link", `</help>; title="a, b; rel=next"`)
			w.Header().Add("Link", fmt.Sprintf("<../linked/list?from=%d&tag=a%%26b=c/d%%2B%%25>; rel=next", from+10))
		}
		writeIntegers(w, r.FormValue("from"))
	})
	routes.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "session-4f9a2c7d1e8b"})
		http.Redirect(w, r, "/echo", http.StatusFound)
	})
	return routes
}

func writeIntegers(w io.Writer, offset string) {
	var items []string
	for i, _ := strconv.Atoi(offset); i < 25 && len(items) < 10; i++ {
		items = append(items, strconv.Itoa(i))
	}
	_, _ = fmt.Fprintf(w, "[%s]", strings.Join(items, ","))
}
