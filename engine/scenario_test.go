package engine_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var update = flag.Bool("update", false, "rewrite the scenarios with the decider's output")

// A scenario is a text file. An unindented line is a command or a # comment, and the indented lines after it are the
// expected decision.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/scenarios/*.txt")
	if len(files) == 0 {
		t.Fatal("no scenarios")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			expected, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := runScenario(t, string(expected))
			if *update {
				err = os.WriteFile(file, []byte(got), 0o644)
			} else if got != string(expected) {
				t.Errorf("the actual output is:\n%s", got)
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

type scenario struct {
	*fakeBackend
	plan engine.Plan
	// steps contains all declared steps, including children.
	steps []*engine.Step
	out   strings.Builder
}

func runScenario(t *testing.T, script string) string {
	s := &scenario{}
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		s.out.WriteString(line)
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || words[0] == "#":
		case words[0] == "flow":
			s.fakeBackend, s.steps = newFakeBackend(t), nil
			s.plan = engine.Plan{Run: engine.RunInfo{ID: "run"}, Settings: engine.Settings{Parallel: 8}}
			s.plan = s.buildPlan(words[1:])
		default:
			s.runCommand(words[0], words[1:])
			s.checkReplay()
		}
	}
	return s.out.String()
}

func (s *scenario) runCommand(verb string, args []string) {
	outcome := func(outcome engine.Outcome) {
		if _, running := s.running[args[0]]; !running {
			s.t.Fatalf("%s is not running, after:\n%s", args[0], s.out.String())
		}
		s.printDecision(s.applyEvent(engine.Event{Kind: engine.TaskEnded, Step: args[0], Outcome: &outcome}))
	}
	switch verb {
	case "step":
		s.declareStep(args[0], args[1:])
	case "start":
		plan := s.buildPlan(args)
		s.printDecision(s.applyEvent(engine.Event{Kind: engine.RunStarted, Plan: &plan}))
	case "resume":
		s.printDecision(s.resumeRun(s.buildPlan(args)))
	case "ok":
		outcome(engine.Outcome{Kind: engine.OutcomeSucceeded, Done: slices.Contains(args, "done"),
			Result: &engine.Result{Redacted: slices.Contains(args, "redacted")}})
	case "fail":
		outcome(engine.Outcome{Kind: engine.OutcomeFailed, Error: "boom", Permanent: slices.Contains(args, "permanent"),
			Unstarted: slices.Contains(args, "unstarted")})
	case "throttled":
		outcome(engine.Outcome{Kind: engine.OutcomeFailed, Error: "429", Delay: s.parseDuration(args[1])})
	case "declined", "stopped", "lost":
		outcome(engine.Outcome{Kind: engine.OutcomeKind(verb)})
	case "expand":
		next := &engine.Stage{Kind: engine.KindFunction}
		if slices.Contains(args, "then-work") {
			next = &engine.Stage{Kind: engine.KindWork, Action: "shell"}
		}
		outcome(engine.Outcome{Kind: engine.OutcomeExpanded, Children: s.listChildren(args[0] + "/"), Next: next})
	case "loop":
		outcome(engine.Outcome{Kind: engine.OutcomeLooping, Limit: s.parseInt(args[1])})
	case "sleep":
		outcome(engine.Outcome{Kind: engine.OutcomeSleeping, Delay: s.parseDuration(args[1])})
	case "listen":
		outcome(engine.Outcome{Kind: engine.OutcomeAwaitingSignal, Signal: args[1]})
	case "parked":
		parked := engine.Outcome{Kind: engine.OutcomeParked}
		if len(args) > 1 {
			parked.Wake = s.now.Add(s.parseDuration(args[1]))
		}
		outcome(parked)
	case "signal":
		s.printDecision(s.applyEvent(engine.Event{Kind: engine.SignalReceived, Signal: s.newSignal(args[0])}))
	case "after":
		until := s.now.Add(s.parseDuration(args[0]))
		for len(s.timers) > 0 && !s.timers[0].At.After(until) {
			s.printDecision(s.fireTimer())
		}
		s.now = until
	case "cancel", "kill", "park":
		kinds := map[string]engine.EventKind{"cancel": engine.RunCancelled, "kill": engine.RunKilled, "park": engine.RunParked}
		s.printDecision(s.applyEvent(engine.Event{Kind: kinds[verb]}))
	default:
		s.t.Fatalf("unknown command %q", verb)
	}
}

func (s *scenario) newSignal(name string) *engine.Signal {
	return &engine.Signal{Name: name, Value: value.Box{Value: value.None{}}, Sent: s.now}
}

func (s *scenario) buildPlan(options []string) engine.Plan {
	plan := s.plan
	plan.Steps = s.listChildren("")
	for _, option := range options {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "parallel":
			plan.Settings.Parallel = s.parseInt(value)
		case "timeout":
			plan.Settings.Timeout = s.parseDuration(value)
		case "pool":
			plan.Settings.Pools = map[string]engine.Pool{"db": {Size: s.parseInt(value)}}
		case "fail-fast":
			plan.Run.FailFast = true
		case "rejected":
			plan.Rejection = "a secret is missing"
		case "cancel":
			plan.Cancel = true
		case "recovery":
			plan.Recovery = true
		case "rerun":
			plan.Rerun = []string{value}
		case "mark-done":
			plan.MarkDone = []string{value}
		case "invalid-artifact":
			plan.InvalidArtifacts = append(plan.InvalidArtifacts, engine.InvalidArtifact{Step: value, Reason: "its output is missing"})
		case "signal":
			plan.Signals = append(plan.Signals, *s.newSignal(value))
		default:
			s.t.Fatalf("unknown option %q", option)
		}
	}
	return plan
}

func (s *scenario) listChildren(prefix string) (steps []*engine.Step) {
	for _, step := range s.steps {
		if rest, nodes := strings.CutPrefix(step.Name, prefix); nodes && !strings.Contains(rest, "/") {
			steps = append(steps, step)
		}
	}
	return steps
}

// declareStep adds a step, or replaces the step with that name.
func (s *scenario) declareStep(name string, options []string) {
	step := newWorkStep(name)
	step.MaxDelay, step.Backoff, step.RetryDelay = time.Hour, 1, 5*time.Second
	if strings.HasPrefix(name, "on_") {
		step.Role = engine.Role(name)
	}
	for _, option := range options {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "needs":
			step.Needs = strings.Split(value, ",")
		case "reads":
			step.Needs, step.Reads = strings.Split(value, ","), strings.Split(value, ",")
		case "kind":
			step.Kind = engine.Kind(value)
		case "run_on":
			step.RunOn = engine.RunOn(value)
		case "when":
			step.When = value
		case "command":
			step.Fingerprint = engine.FingerprintPart("command", []byte(value))
		case "retries", "default_retries":
			step.Retries, step.OwnRetries = s.parseInt(value), name == "retries"
		case "timeout":
			step.Timeout, step.OwnTimeout = s.parseDuration(value), true
		case "backoff":
			step.Backoff = float64(s.parseInt(value))
		case "max_delay":
			step.MaxDelay = s.parseDuration(value)
		case "pool":
			step.Pool = "db"
		case "allow_failure":
			step.AllowFailure = true
		case "once":
			step.Once = true
		case "undo":
			step.Undo = newHook(step, engine.RoleUndo)
		case "cleanup":
			step.Cleanup = newHook(step, engine.RoleCleanup)
		default:
			s.t.Fatalf("unknown option %q", option)
		}
	}
	if i := slices.IndexFunc(s.steps, func(other *engine.Step) bool { return other.Name == name }); i >= 0 {
		s.steps[i] = step
	} else {
		s.steps = append(s.steps, step)
	}
}

func (s *scenario) printDecision(decision engine.Decision) {
	line := func(words ...string) {
		words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
		s.out.WriteString("    " + strings.Join(words, " ") + "\n")
	}
	for _, change := range decision.Changes {
		switch {
		case change.Redo:
			line(change.Step, "is redone:", change.Reason)
		case change.Kept:
			line(change.Step, "is kept", change.Reason)
		case change.Status != engine.Running:
			line(change.Step, string(change.Status)+":", cmp.Or(change.Reason, change.Error, "done"))
		}
	}
	for _, step := range decision.Stop {
		line("stop", step)
	}
	for _, task := range decision.Start {
		switch {
		case task.CancelRuns != nil:
			line("cancel runs of", task.Step, fmt.Sprintf("%.8s", task.CancelRuns))
		case task.Reattach:
			line("reattach", task.Step, fmt.Sprintf("(attempt %d, key %.4s, %s elapsed)", task.Attempt, task.Key, task.Elapsed))
		case task.Check:
			line("check", task.Step)
		case task.Key != "":
			line("start", task.Step, fmt.Sprintf("(attempt %d, key %.4s)", task.Attempt, task.Key))
		default:
			line("evaluate", task.Step)
		}
	}
	if decision.Finished {
		summary := s.state.Summary()
		line("RUN", string(summary.Status), summary.Error)
	}
}

func (s *scenario) parseDuration(text string) time.Duration {
	duration, err := time.ParseDuration(text)
	if err != nil {
		s.t.Fatalf("%v", err)
	}
	return duration
}

func (s *scenario) parseInt(text string) int {
	number, err := strconv.Atoi(text)
	if err != nil {
		s.t.Fatalf("%v", err)
	}
	return number
}
