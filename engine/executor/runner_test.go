package executor

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// fakeHistory implements engine.History.
type fakeHistory map[string]engine.StepSnapshot

func (h fakeHistory) Snapshot(step string) (engine.StepSnapshot, bool) {
	snapshot, found := h[step]
	return snapshot, found
}

func (fakeHistory) Failure() string     { return "" }
func (fakeHistory) FailureTail() string { return "" }

type fakeFunction func(engine.Invocation) engine.Expansion

func (f fakeFunction) Call(_ context.Context, in engine.Invocation) (engine.Expansion, error) {
	return f(in), nil
}

type runFunc = func(context.Context, *action.Attempt) (value.Dict, error)

// testFlow is a flow with a step "work" that runs the action under test.
type testFlow struct {
	Config
	snapshots fakeHistory
	mu        sync.Mutex
	log       strings.Builder
}

func newTestFlow(t testing.TB, run runFunc, steps ...*engine.Step) *testFlow {
	dir := t.TempDir()
	r := &testFlow{snapshots: fakeHistory{}}
	r.Config = Config{
		Flow:        &engine.Flow{File: filepath.Join(dir, "flow.star"), Workdir: dir, Steps: append(steps, newWorkStep("work", nil))},
		History:     r.snapshots,
		ArtifactDir: filepath.Join(dir, "artifacts"),
		Actions: []*action.Definition{{Name: "work", Run: run, Output: true, Params: []action.Param{
			{Name: "text", Type: action.String, Default: value.String("default")},
		}}},
		Log: func(entry engine.LogEntry) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.log.WriteString(entry.Message)
		},
	}
	return r
}

func newWorkStep(name string, text value.Value) *engine.Step {
	work := &engine.Action{Name: "work", Kind: engine.KindWork, Args: value.Dict{{Key: "text", Value: text}}}
	return &engine.Step{Template: &engine.Template{}, Name: name, Work: &engine.Work{Action: work}}
}

func newCallAction(f fakeFunction, args ...value.Value) *engine.Action {
	return &engine.Action{Name: "call", Kind: engine.KindFunction, Function: f, Args: value.Dict{{Key: "args", Value: value.List(args)}}}
}

// run executes task in a new Runner, as a new worker would.
func (r *testFlow) run(t *testing.T, task engine.Task) engine.Outcome {
	runner := must(NewRunner(r.Config))
	outcome := runner.Run(t.Context(), task)
	if err := runner.Close(); err != nil {
		t.Fatal(err)
	}
	return outcome
}

func echoText(_ context.Context, attempt *action.Attempt) (value.Dict, error) {
	_, err := io.WriteString(attempt.Stdout(), attempt.Args.String("text"))
	return nil, err
}

func newOutputSnapshot(text string) engine.StepSnapshot {
	return engine.StepSnapshot{Status: engine.Success, Result: &engine.Result{Output: &engine.Stream{Inline: true, Head: []byte(text)}}}
}

func TestSmallOutputCreatesNoFile(t *testing.T) {
	r := newTestFlow(t, echoText)
	outcome := r.run(t, engine.Task{Step: "work"})
	if output := outcome.Result.Output; !output.Inline || string(output.Head) != "default" || r.log.String() != "default" {
		t.Errorf("got %+v, logged %q", output, r.log.String())
	}
	if _, err := os.Stat(r.ArtifactDir); err == nil {
		t.Error("the artifact directory was created")
	}
}

func TestNewWorkerReplaysFunctions(t *testing.T) {
	inner := fakeFunction(func(in engine.Invocation) engine.Expansion {
		return engine.Expansion{Children: []*engine.Step{newWorkStep(in.Step+"/leaf", in.Args[0])}, Value: value.Ref{Step: in.Step + "/leaf", Field: "lines"}}
	})
	outer := fakeFunction(func(in engine.Invocation) engine.Expansion {
		in.Print("only once")
		return engine.Expansion{Action: newCallAction(inner, in.Args[0])}
	})
	r := newTestFlow(t, echoText, &engine.Step{Template: &engine.Template{}, Name: "top", Work: &engine.Work{Action: newCallAction(outer, value.Ref{Step: "up", Field: "output"})}})
	r.snapshots["up"] = newOutputSnapshot("a\r\nb\n\n")
	r.snapshots["top/leaf"] = engine.StepSnapshot{Step: &engine.Step{Template: &engine.Template{}}, Parent: "top", Round: -1}

	leaf := r.run(t, engine.Task{Step: "top/leaf"})
	r.snapshots["top/leaf"] = engine.StepSnapshot{Status: engine.Success, Result: leaf.Result}
	top := r.run(t, engine.Task{Step: "top", Stage: 2})
	if got := string(value.AppendStored(nil, top.Result.Fields)); got != `{"value":["a","b"]}` {
		t.Errorf("got %s", got)
	}
	if strings.Contains(r.log.String(), "only once") {
		t.Error("a replay printed")
	}
}

func TestWorkerDiscardsChildrenOfAnEarlierAttempt(t *testing.T) {
	fanOut := fakeFunction(func(in engine.Invocation) engine.Expansion {
		return engine.Expansion{Children: []*engine.Step{newWorkStep("top/leaf", in.Args[0])}}
	})
	r := newTestFlow(t, echoText, &engine.Step{Template: &engine.Template{}, Name: "top", Work: &engine.Work{Action: newCallAction(fanOut, value.Ref{Step: "up", Field: "output"})}})
	r.snapshots["top/leaf"] = engine.StepSnapshot{Step: &engine.Step{Template: &engine.Template{}}, Parent: "top", Round: -1}
	runner := must(NewRunner(r.Config))
	for attempt, expected := range []string{"first", "second"} {
		r.snapshots["up"], r.snapshots["top"] = newOutputSnapshot(expected), engine.StepSnapshot{Attempts: attempt + 1}
		if got := runner.Run(t.Context(), engine.Task{Step: "top/leaf"}).Result.Output.Head; string(got) != expected {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}

func TestUnusableReferenceNeverStartsTheAction(t *testing.T) {
	oversized := &engine.Stream{Path: "huge", Size: value.MaxValueBytes + 1}
	missing := &engine.Stream{Path: "lost", Size: 5000}
	for expected, c := range map[string]struct {
		field    string
		upstream engine.StepSnapshot
	}{
		`.output of step "up" is None: that step was skipped`:   {"output", engine.StepSnapshot{Status: engine.Skipped}},
		`.rows of step "up" is None: that step did not produce`: {"rows", newOutputSnapshot("")},
		`expected string, but .json of step "up" is of type`:    {"json", newOutputSnapshot("[]")},
		`not valid JSON at line 1`:                              {"json", newOutputSnapshot("oops")},
		`64 MB, the limit for a value; pass large data with`:    {"output", engine.StepSnapshot{Result: &engine.Result{Output: oversized}}},
		`lost is missing`: {"output_file", engine.StepSnapshot{Result: &engine.Result{Output: missing}}},
	} {
		r := newTestFlow(t, nil, newWorkStep("use", value.Ref{Step: "up", Field: c.field}))
		r.snapshots["up"] = c.upstream
		if got := r.run(t, engine.Task{Step: "use"}); !strings.Contains(got.Error, expected) || !got.Permanent || !got.Unstarted {
			t.Errorf("got %+v, expected %s", got, expected)
		}
	}
}

func TestAttemptOutcomes(t *testing.T) {
	waitForCancel := func(err error) runFunc {
		return func(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
			_, _ = io.WriteString(attempt.Stderr(), "final output")
			<-ctx.Done()
			return nil, err
		}
	}
	timedTask := engine.Task{Step: "work", Timeout: time.Millisecond}
	if got := newTestFlow(t, waitForCancel(errors.New("interrupted"))).run(t, timedTask); !strings.Contains(got.Error, "timeout=None") || got.Tail != "final output" {
		t.Errorf("timeout: got %+v", got)
	}
	if got := newTestFlow(t, waitForCancel(nil)).run(t, timedTask); got.Kind != engine.OutcomeSucceeded {
		t.Errorf("late success: got %+v", got)
	}
	raisePanic := func(context.Context, *action.Attempt) (value.Dict, error) { panic("boom") }
	if got := newTestFlow(t, raisePanic).run(t, timedTask); got.Kind != engine.OutcomeFailed || !strings.Contains(got.Error, "boom") {
		t.Errorf("panic: got %+v", got)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancellingFlow := newTestFlow(t, func(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
		cancel()
		return waitForCancel(errors.New("interrupted"))(ctx, attempt)
	})
	if got := must(NewRunner(cancellingFlow.Config)).Run(ctx, engine.Task{Step: "work"}); got.Kind != engine.OutcomeStopped || got.Result.Stderr == nil {
		t.Errorf("stop: got %+v", got)
	}
}

func TestActivityResetsHeartbeatTimeout(t *testing.T) {
	for name, reportActivity := range map[string]func(*action.Attempt, string){
		"silence":  func(*action.Attempt, string) {},
		"printing": func(attempt *action.Attempt, text string) { must(io.WriteString(attempt.Stderr(), text)) },
		"checkpoint": func(attempt *action.Attempt, text string) {
			writeFile(t, attempt.Runtime.(*attemptState).getHeartbeatPath(), text)
		},
		"heartbeat": func(attempt *action.Attempt, _ string) { attempt.RecordHeartbeat() },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newTestFlow(t, func(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
				for i := range 10 {
					time.Sleep(time.Second)
					reportActivity(attempt, strings.Repeat(".", i+1))
				}
				return nil, ctx.Err()
			})
			got := r.run(t, engine.Task{Step: "work", Heartbeat: 2 * time.Second})
			if failed := strings.Contains(got.Error, "no heartbeat for 2s"); failed != (name == "silence") || !failed && got.Error != "" {
				t.Errorf("%s: got %+v", name, got)
			}
		})
	}
}

func TestLargeOutputStreams(t *testing.T) {
	if testing.Short() {
		t.Skip("writes 144 MB")
	}
	const size = 80 << 20
	hash := sha256.New()
	r := newTestFlow(t, func(_ context.Context, attempt *action.Attempt) (value.Dict, error) {
		out, block := io.MultiWriter(attempt.Stdout(), attempt.Field("rows"), hash), []byte(strings.Repeat("é", 1<<19))
		for range size / len(block) {
			must(out.Write(block))
		}
		var memory runtime.MemStats
		runtime.GC()
		if runtime.ReadMemStats(&memory); memory.HeapAlloc > size/2 {
			t.Errorf("%d bytes are in use", memory.HeapAlloc)
		}
		return nil, nil
	})
	result := r.run(t, engine.Task{Step: "work"}).Result
	if result.Output.Size != size || result.Output.SHA256 != fmt.Sprintf("%x", hash.Sum(nil)) || len(result.Output.Head) != engine.InlineBytes {
		t.Errorf("recorded %+v", result.Output.Artifact)
	}
	if rows := result.Spilled[0]; !strings.Contains(rows.Unavailable, ".output_file") {
		t.Errorf("rows: %+v", rows)
	}
	if log := r.log.String(); len(log) > maxLoggedBytes+2*loggedTailBytes || !strings.Contains(log, result.Output.Path) {
		t.Errorf("the log has %d bytes, or does not name the file", len(log))
	}
	if files := must(os.ReadDir(r.ArtifactDir)); len(files) != 1 {
		t.Errorf("expected 1 file, got %v", files)
	}
}

func TestExcerptsMaskASecretAcrossTheirBoundary(t *testing.T) {
	const secret = "ABCDEFGHIJKLMNOPQRST"
	t.Setenv("HIDDEN", secret)
	text := strings.Repeat(".", engine.InlineBytes-10) + secret + strings.Repeat(".", 9000) + secret + strings.Repeat(".", engine.InlineBytes/2-10)
	r := newTestFlow(t, func(_ context.Context, attempt *action.Attempt) (value.Dict, error) {
		must(io.WriteString(attempt.Stdout(), text))
		return value.Dict{{Key: "value", Value: value.String(secret)}}, errors.New(secret)
	})
	r.Flow.Secrets = []string{"HIDDEN"}
	outcome := r.run(t, engine.Task{Step: "work"})
	displayed := fmt.Sprint(string(outcome.Result.Output.Head), outcome.Tail, outcome.Error, outcome.Result.Fields, r.log.String())
	if strings.Contains(displayed, secret[:5]) || strings.Contains(displayed, secret[15:]) {
		t.Error("part of the secret is not masked")
	}
	if stored := must(os.ReadFile(filepath.Join(r.ArtifactDir, outcome.Result.Output.Path))); string(stored) != text {
		t.Error("the file differs from the output")
	}
	r.snapshots["up"] = engine.StepSnapshot{Result: outcome.Result}
	reader := resolver{runner: must(NewRunner(r.Config))}
	if got := must(reader.resolve(value.Ref{Step: "up", Field: "value"})); got != value.String(secret) {
		t.Errorf("a later step gets %v", got)
	}
}

func TestArtifactsStayInTheirDirectoryAndAreVerified(t *testing.T) {
	names := []string{"..", "../..", "a.b", "a/b", "a_b", strings.Repeat("é", 500)}
	var steps []*engine.Step
	for _, name := range names {
		steps = append(steps, newWorkStep(name, nil))
	}
	r := newTestFlow(t, func(_ context.Context, attempt *action.Attempt) (value.Dict, error) {
		return nil, os.WriteFile(filepath.Join(must(attempt.Dir()), "f"), []byte("one"), 0o600)
	}, steps...)
	var result *engine.Result
	for _, name := range names {
		result = r.run(t, engine.Task{Step: name}).Result
	}
	if directories := must(os.ReadDir(r.ArtifactDir)); len(directories) != len(names) {
		t.Fatalf("expected one directory for each step, got %v", directories)
	}
	for _, c := range []struct {
		content string
		invalid int
	}{{"one", 0}, {"two", 1}} {
		path := filepath.Join(r.ArtifactDir, result.Artifacts[0].Path)
		writeFile(t, path, c.content)
		if err := os.Chtimes(path, time.Time{}, time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
		if invalid := new(artifact.HashCache).Verify(r.ArtifactDir, "step", result); len(invalid) != c.invalid {
			t.Errorf("with %q: %v", c.content, invalid)
		}
	}
}

func BenchmarkTask(b *testing.B) {
	identity := fakeFunction(func(in engine.Invocation) engine.Expansion { return engine.Expansion{Value: in.Args[0]} })
	call := &engine.Step{Template: &engine.Template{}, Name: "call", Work: &engine.Work{Action: newCallAction(identity, value.Ref{Step: "up", Field: "json"})}}
	for name, run := range map[string]runFunc{
		"call": nil,
		"request": func(_ context.Context, attempt *action.Attempt) (value.Dict, error) {
			_, err := io.WriteString(attempt.Output(), `{"ok": true}`)
			return value.Dict{{Key: "status_code", Value: value.Int(200)}}, err
		},
		"process": func(_ context.Context, attempt *action.Attempt) (value.Dict, error) {
			_, err := attempt.Environ()
			_, _ = attempt.Stdout(), attempt.Stderr()
			return value.Dict{{Key: "exit_code", Value: value.Int(0)}}, err
		},
	} {
		b.Run(name, func(b *testing.B) {
			r := newTestFlow(b, run, call, newWorkStep("request", nil), newWorkStep("process", nil))
			r.snapshots["up"] = newOutputSnapshot("1")
			runner := must(NewRunner(r.Config))
			b.ReportAllocs()
			for range b.N {
				if outcome := runner.Run(b.Context(), engine.Task{Step: name, Timeout: time.Minute}); outcome.Kind != engine.OutcomeSucceeded {
					b.Fatal(outcome.Error)
				}
			}
			if err := runner.Close(); err != nil {
				b.Fatal(err)
			}
		})
	}
}
