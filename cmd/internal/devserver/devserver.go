// Package devserver starts real Temporal, S3 and nginx servers on loopback, for tests and benchmarks.
package devserver

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	host             = "127.0.0.1"
	startTimeout     = 2 * time.Minute
	maxStartAttempts = 3
	// Bucket is created when an S3 server starts; AccessKey and SecretKey grant access to it.
	Bucket, AccessKey, SecretKey = "artifacts", "devserver", "devserver-secret"
)

var errExited = errors.New("the process exited")

// Server is a child process that listens at Address.
type Server struct {
	Address    string
	dir        string
	command    []string
	checkReady func() error
	process    *exec.Cmd
	exited     chan struct{}
}

// Temporal starts a development server with the additional flags. If the program is not installed, the error is
// exec.ErrNotFound.
func Temporal(dir string, flags ...string) (*Server, error) {
	return startOnFreePorts(1, func(ports []string) *Server { return newTemporal(dir, ports, flags) })
}

func newTemporal(dir string, ports, flags []string) *Server {
	s := &Server{Address: net.JoinHostPort(host, ports[0]), dir: dir}
	s.command = append([]string{"temporal", "server", "start-dev", "--headless", "--ip", host, "--port", ports[0], "--log-level", "error"}, flags...)
	s.checkReady = func() error {
		// The server answers before it has started, and exits if requests delay its start by a minute.
		if output, err := os.ReadFile(filepath.Join(dir, "temporal.log")); err != nil || !strings.Contains(string(output), "Server:") {
			return errors.Join(err, errors.New("it has not printed its banner"))
		}
		return exec.Command("temporal", "workflow", "count", "--address", s.Address).Run()
	}
	return s
}

// S3 starts SeaweedFS. flags override the default flags.
func S3(dir string, flags ...string) (*Server, error) {
	// The anonymous identity allows creating the bucket with an unsigned request.
	identities := fmt.Sprintf(`{"identities": [{"name": "anonymous", "actions": ["Admin"]},
		{"name": "ruflo", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, AccessKey, SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		return nil, err
	}
	return startOnFreePorts(8, func(ports []string) *Server { return newS3(dir, ports, flags) })
}

func newS3(dir string, ports, flags []string) *Server {
	s := &Server{Address: net.JoinHostPort(host, ports[0]), dir: dir}
	s.command = []string{
		"weed", "server", "-dir=.", "-ip=" + host, "-ip.bind=" + host, "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=32",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		s.command = append(s.command, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
	}
	s.command = append(s.command, flags...)
	s.checkReady = func() error {
		_ = sendPut("http://"+s.Address+"/"+Bucket, "") // the bucket may exist from an earlier attempt
		return sendPut("http://"+s.Address+"/"+Bucket+"/ready", strings.Repeat("ready", 1000))
	}
	return s
}

func sendPut(url, body string) error {
	request, err := http.NewRequest(http.MethodPut, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

// startOnFreePorts starts the server that configure returns for portCount ports, and retries with other ports if it
// exits. None of the programs accepts port 0, and another process may bind a port first.
func startOnFreePorts(portCount int, configure func(ports []string) *Server) (s *Server, err error) {
	for range maxStartAttempts {
		ports, portErr := findFreePorts(portCount)
		if portErr != nil {
			return nil, portErr
		}
		s = configure(ports)
		if err = s.launchProcess(); !errors.Is(err, errExited) {
			break
		}
	}
	return s, err
}

func findFreePorts(count int) (ports []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// Start restarts a server that was killed, retrying while its port is still in use.
func (s *Server) Start() error {
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(time.Second) {
		if err := s.launchProcess(); !errors.Is(err, errExited) || time.Now().After(deadline) {
			return err
		}
	}
}

// launchProcess starts the process and waits until the server is ready.
func (s *Server) launchProcess() error {
	log, err := os.Create(filepath.Join(s.dir, s.command[0]+".log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	process, exited := exec.Command(s.command[0], s.command[1:]...), make(chan struct{})
	process.Dir, process.Stdout, process.Stderr = s.dir, log, log
	process.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // the log contains the cause of a failure
		close(exited)
	}()
	for deadline := time.After(startTimeout); ; {
		select {
		case <-time.After(200 * time.Millisecond):
			if err = s.checkReady(); err != nil {
				continue
			}
			return nil
		case <-deadline:
			err = errors.Join(os.ErrDeadlineExceeded, err)
		case <-exited:
			err = errExited
		}
		s.Kill()
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start: %w\n%s", s.command[0], err, output[max(len(output)-2000, 0):])
	}
}

// Kill sends SIGKILL and waits for the process to exit.
func (s *Server) Kill() {
	_ = s.process.Process.Kill() // it may have exited already
	<-s.exited
}
