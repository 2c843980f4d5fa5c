package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
)

// pooledRecordStep records the event with a key that differs between two runs. Meanwhile it locks one of
// as many files as the pool has permits, so it fails to lock any only if the pool is exceeded.
const pooledRecordStep = `
record = step("record", shell("""
echo "$1 $RUFLO_IDEMPOTENCY_KEY" >>started
for lock in lock1 lock2; do
    status=0
    flock --nonblock --conflict-exit-code 99 $lock sleep 0.1 || status=$?
    [ $status = 99 ] || exit $status
done
echo "$1" >>exceeded""", args = [event]), pool = "db")
step("end", shell('echo "$1" >>ended', args = [event]), needs = step("wait", sleep(delay), needs = record))`

var soakProjectFiles = map[string]string{
	"project.star": `project(pools = {"db": 2}, max_runs = 3)`,
	".env":         "HOOK_SECRET=" + servedToken,
	"file.star": `flow(overlap = "queue", triggers = [trigger.file("inbox/*", param = "path", stable_for = "1ms")])
event, delay = "file-" + param("path"), "1ms"` + pooledRecordStep,
	"poll.star": `flow(triggers = [trigger.poll(file.glob("inbox/*"), every = "300ms", runs = lambda result: {path: {"path": path} for path in result.paths})])
event, delay = "poll-" + param("path"), "1ms"` + pooledRecordStep,
	"hook.star": `flow(triggers = [trigger.webhook(secret("HOOK_SECRET"), param = "body")])
event, delay = "hook-" + param("body"), "3s"` + pooledRecordStep,
	"after.star": `flow(triggers = [trigger.flow("manual", param = "runs")])
event, delay = "after-" + param("runs", {}).get("manual", ""), "1ms"` + pooledRecordStep,
	"manual.star": `event, delay = "manual-" + run.id, "1ms"` + pooledRecordStep,
}

// TestSoakProject kills two servers and the runs of commands at random, while all of them share a pool and events arrive.
func TestSoakProject(t *testing.T) {
	skipIfShort(t)
	if _, err := exec.LookPath("flock"); err != nil {
		skipOutsideCI(t, err)
	}
	p := poolTest{project: newSoakProject(t, soakProjectFiles)}
	servers := []servedProject{p.startServer(), p.startServer()}
	p.requireCondition("a server has loaded trigger.flow", func() bool {
		p.runRuflo(0, "run", "manual.star")
		return strings.Contains(p.readFile("started"), "after-")
	})
	random := rand.New(rand.NewPCG(16, 2))
	var expected []string
	var commandRuns []*process
	serverKills, commandKills := 0, 0
	for i := 0; serverKills+commandKills < selectSoakSize(6, 300); i++ {
		name, index := fmt.Sprint("e", i), random.IntN(len(servers))
		p.writeFile("inbox/"+name, "")
		expected = append(expected, "file-inbox/"+name, "poll-inbox/"+name, "hook-"+name, "manual-"+name, "after-"+name)
		command, delivered := p.start("run", "manual.star", "--id", name), make(chan struct{})
		go func(server servedProject) {
			defer close(delivered)
			server.deliverWebhook(name)
		}(servers[index])
		delays := []time.Duration{time.Duration(random.IntN(400)) * time.Millisecond, time.Duration(random.IntN(800)) * time.Millisecond}
		if time.Sleep(delays[0]); !command.hasExited() {
			command.kill()
			commandKills++
			// The first command starts a run that was not recorded, and the second continues one that was.
			command = p.startShell("ruflo run manual.star --id " + name + " || ruflo resume " + name)
		}
		commandRuns = append(commandRuns, command)
		time.Sleep(delays[1] * time.Duration(random.IntN(2)))
		servers[index].process.kill()
		serverKills++
		<-delivered
		servers[index] = p.startServer()
		// The sender repeats every delivery, as if the response had been lost.
		p.requireCondition("the webhook is accepted", func() bool { return servers[random.IntN(len(servers))].deliverWebhook(name) })
	}
	for _, command := range commandRuns {
		p.waitForExit(command, 0)
	}
	checkSoakResults(servers[0], expected)
	t.Logf("%d kills of servers and %d of commands; %d runs", serverKills, commandKills, len(expected))
}

// deliverWebhook reports whether the server has stored the event id.
func (s servedProject) deliverWebhook(id string) bool {
	status, _, _ := s.sendRequest("/hooks/hook", id, "Idempotency-Key", id)
	return status == http.StatusOK || status == http.StatusAccepted
}

func checkSoakResults(s servedProject, expected []string) {
	for _, event := range expected {
		s.requireCondition("the run for "+event+" has ended", func() bool { return strings.Contains(s.readFile("ended"), event+"\n") })
	}
	s.requireCondition("all runs have succeeded", func() bool {
		return !slices.ContainsFunc([]string{"queued", "running", "waiting", "interrupted", "failed"}, func(status string) bool {
			return len(s.readJSON[[]view.Run]("/api/runs?status="+status)) > 0
		})
	})
	s.waitForPool("db", "", "")
	s.expectFile("exceeded", "")
	keys := map[string]string{}
	for line := range strings.Lines(s.readFile("started")) {
		event, key, _ := strings.Cut(line, " ")
		if keys[event] != "" && keys[event] != key {
			s.t.Errorf("the event %s started two runs", event)
		}
		keys[event] = key
	}
}
