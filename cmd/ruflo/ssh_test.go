package main

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// startSSHServer serves each connection to a loopback port with OpenSSH in inetd
// mode, and writes the client's configuration for the host "remote" to ssh_config.
func startSSHServer(p project) {
	p.t.Helper()
	sshd, err := exec.LookPath("/usr/sbin/sshd")
	if err != nil {
		skipOutsideCI(p.t, err)
	}
	p.waitForExit(p.startShell(`ssh-keygen -q -t ed25519 -N "" -f host_key && ssh-keygen -q -t ed25519 -N "" -f user_key`), 0)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		p.t.Fatal(err)
	}
	p.writeFile("sshd_config", fmt.Sprintf("HostKey %[1]s/host_key\nAuthorizedKeysFile %[1]s/user_key.pub\nStrictModes no\n", p.dir))
	p.writeFile("known_hosts", "remote "+p.readFile("host_key.pub"))
	p.writeFile("ssh_config", fmt.Sprintf("HostName 127.0.0.1\nPort %d\nHostKeyAlias remote\nUserKnownHostsFile %s/known_hosts\n"+
		"IdentityFile %[2]s/user_key\nIdentityAgent none\n", listener.Addr().(*net.TCPAddr).Port, p.dir))
	var sessions sync.WaitGroup
	p.t.Cleanup(func() {
		_ = listener.Close()
		sessions.Wait()
	})
	sessions.Go(func() {
		for connection, err := listener.AcceptTCP(); err == nil; connection, err = listener.AcceptTCP() {
			socket, _ := connection.File() // sshd fails without it
			command := exec.CommandContext(p.t.Context(), sshd, "-i", "-f", filepath.Join(p.dir, "sshd_config"))
			command.Stdin, command.Stdout = socket, socket
			sessions.Go(func() {
				_ = command.Run() // the client reports a failure
				_, _ = socket.Close(), connection.Close()
			})
		}
	})
}

func TestSSHStopsTheRemoteCommand(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newProject(t, map[string]string{"flow.star": `
load("@std/ssh.star", "ssh_script")

def remote(script, **options):
    return ssh_script("remote", 'cd "$1"; ' + script, args = [here(".")], options = ["-F", "ssh_config"], **options)

step("input", remote("cat >input.txt; exit 3", stdin = "a\nb", ok_codes = [3]))
step("daemon", remote("sleep 600 >/dev/null 2>&1 & echo $! >daemon.pid"))
step("graceful", remote("trap 'echo TERM >signals; exit' TERM; sleep 600 & echo $! >graceful.pid; wait"), timeout = "15s")
step("stubborn", remote("trap '' TERM; echo $$ >stubborn.pid; sleep 600"), timeout = "15s")
`})
	startSSHServer(p)
	output := p.runRuflo(1, "run")
	readPID := func(name string) int {
		pid, err := strconv.Atoi(strings.TrimSpace(p.readFile(name + ".pid")))
		if err != nil {
			t.Fatalf("the step %s did not start: %s", name, output)
		}
		return pid
	}
	daemon := readPID("daemon")
	defer func() { _ = syscall.Kill(daemon, syscall.SIGKILL) }()
	p.requireCondition("the remote commands have exited", func() bool { return !isProcessAlive(readPID("graceful")) && !isProcessAlive(readPID("stubborn")) })
	p.expectFile("signals", "TERM\n")
	p.expectFile("input.txt", "a\nb")
	if !isProcessAlive(daemon) {
		t.Error("the background process of a command that succeeded was stopped")
	}
}
