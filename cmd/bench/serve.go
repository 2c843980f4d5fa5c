package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	benchToken = "bench-token"
	idlePeriod = 20 * time.Second
)

// serverProcess is a "ruflo serve" process with its own workspace.
type serverProcess struct {
	*exec.Cmd
	dir, url string
}

func (b *bench) startServer() (*serverProcess, error) {
	files := newFan("", 1000).renderFiles()
	files["flow.star"] = `step("one", shell("/bin/true"))`
	files["filler.star"] = `step("one", call(lambda: 1))`
	files["yearly.star"] = "flow(schedule = \"@yearly\")\n" + files["flow.star"]
	dir, err := b.createWorkloadDir(files)
	if err != nil {
		return nil, err
	}
	return b.startServerIn(dir)
}

func (b *bench) startServerIn(dir string) (*serverProcess, error) {
	s := &serverProcess{Cmd: exec.Command(b.ruflo, "serve", "--dir", ".ruflo", "--listen", "127.0.0.1:0"), dir: dir}
	s.Dir, s.Env = dir, append(os.Environ(), "RUFLO_TOKEN="+benchToken)
	output, err := s.StdoutPipe()
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("the server did not start: %w", errors.Join(err, s.Wait()))
	}
	s.url = strings.TrimSpace(line[strings.LastIndexByte(line, ' '):])
	return s, nil
}

func (s *serverProcess) stop() error { return errors.Join(s.Process.Signal(syscall.SIGTERM), s.Wait()) }

// buildCurlCommand returns a command that requests path requestCount times.
func (s *serverProcess) buildCurlCommand(path string, requestCount int, flags ...string) []string {
	command := []string{"curl", "--silent", "--fail", "--fail-early", "--noproxy", "*", "--header", "Authorization: Bearer " + benchToken}
	return append(append(command, flags...), fmt.Sprintf("%s%s&n=[1-%d]", s.url, path, requestCount))
}

// buildRunsCommand returns a command that starts runs of flow and waits for them, 16 concurrently.
func (s *serverProcess) buildRunsCommand(flow string, runs int) []string {
	return s.buildCurlCommand("api/runs?wait=true", runs, "--parallel", "--parallel-immediate", "--parallel-max", "16", "--data", fmt.Sprintf(`{"flow": %q}`, flow))
}

func benchAPI(b *bench) (err error) {
	s, err := b.startServer()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	err = b.compareCandidates("1,000 one-step runs through the API, 16 clients (make: its fan of 1,000; MB are the client's)", s.dir,
		candidate{name: "ruflo", command: s.buildRunsCommand("flow", 1000)},
		candidate{name: "make", command: []string{"make", "-j", "2"}, maxSlowdown: 2})
	if err != nil {
		return err
	}
	command := s.buildCurlCommand("metrics?", 1)
	metrics, err := exec.Command(command[0], command[1:]...).Output()
	if expected := fmt.Sprintf("ruflo_runs_ended_total{flow=\"flow\",status=\"success\"} %d\n", 1000*b.rounds); !strings.Contains(string(metrics), expected) {
		return errors.Join(err, errors.New("the metrics do not contain "+expected))
	}
	return nil
}

func benchRunsPage(b *bench) error {
	var candidates []candidate
	for _, history := range []struct {
		name string
		runs int
	}{{"ruflo", 50_000}, {"with 50 stored", 50}} {
		s, err := b.startServer()
		if err != nil {
			return err
		}
		defer func() { _ = s.stop() }()
		if _, err := measureCommand(s.dir, s.buildRunsCommand("filler", history.runs)); err != nil {
			return err
		}
		// The delay makes each request reopen the store, as an infrequent request does.
		candidates = append(candidates, candidate{name: history.name, command: s.buildCurlCommand("api/runs?limit=50", 1), before: sleepOneSecond})
	}
	candidates[1].maxSlowdown = 2
	return b.compareCandidates("the runs page with 50,000 runs stored", b.scratch, candidates...)
}

func sleepOneSecond() error {
	time.Sleep(time.Second)
	return nil
}

// benchIdle includes the server's start-up and shutdown in its CPU time.
func benchIdle(b *bench) error {
	fmt.Printf("\na server with a schedule, idle for %s\n", idlePeriod)
	s, err := b.startServer()
	if err != nil {
		return err
	}
	time.Sleep(idlePeriod)
	megabytes, err := s.readMegabytes()
	if err := errors.Join(err, s.stop()); err != nil {
		return err
	}
	b.checkLimit("MB", megabytes, 40)
	b.checkLimit("percent of a core", 100*(s.ProcessState.UserTime()+s.ProcessState.SystemTime()).Seconds()/idlePeriod.Seconds(), 1)
	return nil
}

// readMegabytes returns the server's resident set size.
func (s *serverProcess) readMegabytes() (float64, error) {
	size, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(s.Process.Pid)).Output()
	if err != nil {
		return 0, err
	}
	kilobytes, err := strconv.ParseFloat(strings.TrimSpace(string(size)), 64)
	return kilobytes / 1024, err
}
