package main

import (
	"context"
	"encoding/json/jsontext"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/ruflo-engine/ruflo/cmd/internal/devserver"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
)

// lowLimitFlags force frequent continue-as-new, so that every test covers it,
// and make the long polls of a suspended worker expire after 5 seconds.
var lowLimitFlags = []string{
	"--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=120",
	"--dynamic-config-value", `matching.longPollExpirationInterval="5s"`,
}

// singlePartitionFlags let a development server load hundreds of task queues.
var singlePartitionFlags = []string{
	"--dynamic-config-value", "matching.numTaskqueueReadPartitions=1",
	"--dynamic-config-value", "matching.numTaskqueueWritePartitions=1",
}

// TestCluster runs the conformance flows, and each testdata/cluster/NAME.txtar
// with $RUFLO_TEMPORAL and storage of its own. The scripts have more commands:
//
//	server own|kill|start   controls a dedicated server with persistent state
//	server memory           the same without a database file, for many task queues
//	s3                      moves $RUFLO_ARTIFACTS to an S3 server
//	tlsproxy KEY            starts a TLS proxy (certificate ca.pem) that requires the API key KEY
//	plainworker QUEUE       serves the activities of startPlainWorker
func TestCluster(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	server, err := devserver.Temporal(t.TempDir(), lowLimitFlags...)
	if errors.Is(err, exec.ErrNotFound) {
		skipOutsideCI(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	t.Run("conformance", func(t *testing.T) {
		t.Parallel()
		testConformance(t, server.Address)
	})
	t.Run("max_runs", func(t *testing.T) {
		t.Parallel()
		testMaxRuns(t, server.Address)
	})
	t.Run("pools", func(t *testing.T) {
		t.Parallel()
		testPools(t, server.Address)
	})
	storedCluster, err := filepath.Abs("testdata/format1/cluster")
	if err != nil {
		t.Fatal(err)
	}
	params := newScriptParams("testdata/cluster")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("RUFLO_TEMPORAL", server.Address)
		env.Setenv("RUFLO_ARTIFACTS", filepath.Join(env.WorkDir, "shared"))
		env.Setenv("RUFLO_SCRATCH", filepath.Join(env.WorkDir, "scratch"))
		env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
		env.Setenv("STORED_CLUSTER", storedCluster)
		env.Setenv("RECORD_HISTORIES", os.Getenv("RECORD_HISTORIES"))
		return setup(env)
	}
	var dedicatedServers sync.Map
	params.Cmds["server"] = newScriptCommand(1, func(ts *testscript.TestScript, args []string) { controlTemporalServer(ts, &dedicatedServers, args[0]) })
	params.Cmds["s3"] = newScriptCommand(0, func(ts *testscript.TestScript, _ []string) { startS3Server(ts) })
	params.Cmds["tlsproxy"] = newScriptCommand(1, startTLSProxy)
	params.Cmds["plainworker"] = newScriptCommand(1, startPlainWorker)
	if _, err := exec.LookPath("weed"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	}
	testscript.Run(t, params)
}

func controlTemporalServer(ts *testscript.TestScript, servers *sync.Map, subcommand string) {
	switch existing, _ := servers.Load(ts); subcommand {
	case "own", "memory":
		flags := []string{"--db-filename", "temporal.db"}
		if subcommand == "memory" {
			flags = singlePartitionFlags
		}
		server, err := devserver.Temporal(ts.MkAbs("."), flags...)
		ts.Check(err)
		servers.Store(ts, server)
		ts.Defer(server.Kill)
		ts.Setenv("RUFLO_TEMPORAL", server.Address)
	case "kill":
		existing.(*devserver.Server).Kill()
	default:
		ts.Check(existing.(*devserver.Server).Start())
	}
}

func startS3Server(ts *testscript.TestScript) {
	ts.Check(os.Mkdir(ts.MkAbs("s3"), 0o700))
	server, err := devserver.S3(ts.MkAbs("s3"))
	ts.Check(err)
	ts.Defer(server.Kill)
	ts.Setenv("RUFLO_ARTIFACTS", "s3://"+devserver.Bucket+"/some/prefix")
	ts.Setenv("AWS_ENDPOINT_URL", "http://"+server.Address)
	ts.Setenv("AWS_REGION", "us-east-1")
	ts.Setenv("AWS_ACCESS_KEY_ID", devserver.AccessKey)
	ts.Setenv("AWS_SECRET_ACCESS_KEY", devserver.SecretKey)
}

func startTLSProxy(ts *testscript.TestScript, args []string) {
	plain := &http.Transport{Protocols: new(http.Protocols)}
	plain.Protocols.SetUnencryptedHTTP2(true)
	discardLogger := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: ts.Getenv("RUFLO_TEMPORAL")})
	forward.Transport, forward.ErrorLog = plain, discardLogger
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+args[0] {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	proxy.EnableHTTP2, proxy.Config.ErrorLog = true, discardLogger
	proxy.StartTLS()
	ts.Defer(proxy.Close)
	ts.Check(os.WriteFile(ts.MkAbs("ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600))
	ts.Setenv("RUFLO_TEMPORAL", proxy.Listener.Addr().String())
}

// startPlainWorker starts a worker on the task queue args[0] that uses only the Temporal SDK.
func startPlainWorker(ts *testscript.TestScript, args []string) {
	connection, err := client.Dial(client.Options{HostPort: ts.Getenv("RUFLO_TEMPORAL"), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	ts.Check(err)
	ts.Defer(connection.Close)
	type greetingInput struct{ Name string }
	dir := ts.MkAbs(".")
	w := worker.New(connection, args[0], worker.Options{MaxHeartbeatThrottleInterval: 100 * time.Millisecond})
	for name, function := range map[string]any{
		"greet@1": func(p greetingInput) (string, error) { return "hello " + p.Name, nil },
		"greet@2": func(p greetingInput) (map[string]any, error) {
			return map[string]any{"text": fmt.Sprintf("Hello, %s!", p.Name)}, nil
		},
		"echo":    func(input jsontext.Value) (jsontext.Value, error) { return input, nil },
		"nothing": func() error { return nil },
		"flaky":   func() error { return errors.New("not now") },
		"refuse":  func() error { return temporal.NewNonRetryableApplicationError("never", "refused", nil) },
		"silent":  func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"beat": func(ctx context.Context) error {
			for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				activity.RecordHeartbeat(ctx)
				_ = os.WriteFile(filepath.Join(dir, "beating"), nil, 0o600) // the script waits for it
			}
			return errors.Join(os.WriteFile(filepath.Join(dir, "stopped"), nil, 0o600), ctx.Err())
		},
	} {
		w.RegisterActivityWithOptions(function, activity.RegisterOptions{Name: name})
	}
	ts.Check(w.Start())
	ts.Defer(w.Stop)
}
