package backendtest

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runlog"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

const approvalFlow = `first = step("first", wait_for("begin"))
answer = step("ask", wait_for("go", approvers = ["ann"]), needs = first)
step("print", shell('echo "approved by $1"', args = [answer.actor]))`

// testActors covers approvers, questions, the audit log and log pages.
func testActors(f fixture) {
	send := func(actor, name string) error {
		ctx := runs.WithActor(f.Context(), actor)
		target, signal, err := f.service.AddressSignal(ctx, "run", name, "", nil)
		if err != nil {
			return err
		}
		return f.service.Signal(ctx, target, signal)
	}
	f.finish(f.start(`step("a", call(lambda: 1))`, backend.StartRequest{}), engine.Success) // it has no actor
	request := backend.StartRequest{ID: "run", File: filepath.Join(f.dir, "approval.star")}
	f.check(os.WriteFile(request.File, []byte(approvalFlow), 0o600))
	run, err := f.service.Start(runs.WithActor(f.Context(), "bob"), request)
	f.check(err)
	f.waitForStatus("run", engine.Waiting)
	f.check(send("bob", "go")) // it is early, so only the decider can ignore it
	f.check(send("bob", "begin"))
	inspector := runs.NewInspector(f.service)
	f.waitUntil("the question of step ask", func() bool {
		questions, err := inspector.ListQuestions(f.Context(), "")
		f.check(err)
		return len(questions) == 1 && slices.Equal(questions[0].Approvers, []string{"ann"})
	})
	f.expectError(send("bob", "go"), runs.ErrNotApprover)
	f.check(send("ann", "go"))
	summary := f.finish(run, engine.Success).Summary
	f.waitUntil("the log to name the approver", func() bool {
		page, err := f.service.ReadLogPage(f.Context(), summary, runlog.Query{Step: "print", Search: "BY ANN", Limit: 10})
		f.check(err)
		return len(page.Lines) == 1
	})
	for _, filter := range []runs.AuditFilter{{}, {Run: "run"}} {
		entries, err := f.service.ListAudit(f.Context(), filter)
		f.check(err)
		var actions []string
		for _, entry := range entries {
			actions = append(actions, entry.Actor+" "+string(entry.Action))
		}
		if !slices.Equal(actions, []string{"ann signal", "bob signal", "bob signal", "bob start"}) {
			f.Errorf("the audit log for %+v is %v", filter, actions)
		}
	}
}

// historyCounter counts the reads of a run's history.
type historyCounter struct {
	backend.Backend
	readCount int
}

func (c *historyCounter) ReadEvents(ctx context.Context, id string, from int, apply func(engine.Event)) (engine.Summary, error) {
	c.readCount++
	return c.Backend.ReadEvents(ctx, id, from, apply)
}

// testSummaryApprovers checks that an accepted signal needs no replay, and that the summary admits no other sender.
func testSummaryApprovers(f fixture) {
	counter := &historyCounter{Backend: f.service.Backend}
	service := runs.NewService(counter, runs.Config{})
	for id, source := range map[string]string{
		"listed":  `[step(actor, wait_for("go0", approvers = [actor])) for actor in ["ann", "cid"]]`,
		"omitted": `[step("s%d" % i, wait_for("go%d" % i, approvers = ["ann", "cid"])) for i in range(101)]`,
	} {
		run := f.start(source, backend.StartRequest{ID: id})
		f.waitForStatus(id, engine.Waiting)
		counter.readCount = 0
		for actor, expected := range map[string]error{"ann": nil, "cid": nil, "bob": runs.ErrNotApprover} {
			_, _, err := service.AddressSignal(runs.WithActor(f.Context(), actor), id, "go0", "", nil)
			f.expectError(err, expected)
		}
		if expected := map[string]int{"listed": 2, "omitted": 3}[id]; counter.readCount != expected {
			f.Errorf("three signals to run %s read its history %d times, expected %d", id, counter.readCount, expected)
		}
		run.Cancel()
		f.finish(run, engine.Cancelled)
	}
}
