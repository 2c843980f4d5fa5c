// Package smtptest starts a real SMTP server, aiosmtpd, on loopback for tests.
package smtptest

import (
	"bufio"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	_ "embed"
	"encoding/json/v2"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// User and Password are the only credentials that the server accepts.
const User, Password = "reports@example.com", "p@ss/w:rd#4f9a2c"

// Mode selects how the server uses TLS. Every mode but Plain requires a login.
type Mode string

const (
	StartTLS    Mode = "starttls"
	ImplicitTLS Mode = "implicit"
	Plain       Mode = "plain"
)

//go:embed server.py
var serverScript string

// Server is a running SMTP server. server.py lists the recipients that cause faults.
type Server struct {
	// URL has the scheme, credentials and options that the server requires.
	URL string
	// Address is its host and port, and CAFile the path of its certificate.
	Address, CAFile string

	t   testing.TB
	dir string
}

// Message is an accepted message, as Python's email package parses it.
type Message struct {
	// Sender and Recipients are those of the envelope.
	Sender     string   `json:"sender"`
	Recipients []string `json:"recipients"`
	// Headers are decoded, and keyed by lower-case name.
	Headers     map[string]string `json:"headers"`
	Body        string            `json:"body"`
	Attachments []Attachment      `json:"attachments"`
}

type Attachment struct {
	Name    string `json:"name"`
	Content []byte `json:"content"`
}

// Start starts a server that stops when the test ends.
func Start(t testing.TB, mode Mode, disabledAuthMechanisms ...string) *Server {
	t.Helper()
	python := findPython(t)
	s := &Server{t: t, dir: t.TempDir()}
	s.writeCertificate()
	s.Address = net.JoinHostPort("127.0.0.1", s.startProcess(python, append([]string{string(mode)}, disabledAuthMechanisms...)))
	address := url.URL{Scheme: "smtp", User: url.UserPassword(User, Password), Host: s.Address, RawQuery: "ca_file=" + url.PathEscape(s.CAFile)}
	switch mode {
	case ImplicitTLS:
		address.Scheme = "smtps"
	case Plain:
		address.User, address.RawQuery = nil, "tls=off&from="+User
	}
	s.URL = address.String()
	return s
}

// findPython returns an interpreter that has aiosmtpd. Without one it skips the test, or fails it in CI.
func findPython(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("the test starts an SMTP server")
	}
	for _, python := range []string{"/usr/bin/python3", "python3"} {
		if exec.Command(python, "-c", "import aiosmtpd").Run() == nil {
			return python
		}
	}
	const message = "no python3 has the aiosmtpd package; on Debian, install python3-aiosmtpd"
	if os.Getenv("CI") == "true" {
		t.Fatal(message)
	}
	t.Skip(message)
	return ""
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// writeCertificate writes a self-signed certificate that is valid only for 127.0.0.1.
func (s *Server) writeCertificate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.check(err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = "smtptest"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	s.check(err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	s.check(err)
	s.CAFile = filepath.Join(s.dir, "certificate.pem")
	s.check(os.WriteFile(s.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	s.check(os.WriteFile(filepath.Join(s.dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}), 0o600))
}

func (s *Server) startProcess(python string, arguments []string) (port string) {
	var stderr bytes.Buffer
	process := exec.Command(python, append([]string{"-c", serverScript}, arguments...)...)
	process.Dir, process.Stderr = s.dir, &stderr
	_, err := process.StdinPipe() // the server exits when this closes, even if the test binary crashes
	s.check(err)
	stdout, err := process.StdoutPipe()
	s.check(err)
	s.check(process.Start())
	s.t.Cleanup(func() {
		_ = process.Process.Kill() // it may have exited
		_ = process.Wait()
		if s.t.Failed() {
			s.t.Logf("stderr of the SMTP server:\n%s", &stderr)
		}
	})
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		s.t.Fatal("the SMTP server did not start")
	}
	return lines.Text()
}

// ReadMessages returns every message that the server has accepted, in order.
func (s *Server) ReadMessages() (messages []Message) {
	s.t.Helper()
	content, err := os.ReadFile(filepath.Join(s.dir, "messages.jsonl"))
	if !errors.Is(err, fs.ErrNotExist) {
		s.check(err)
	}
	for line := range bytes.Lines(content) {
		if bytes.HasSuffix(line, []byte("\n")) { // otherwise it is still being written
			var message Message
			s.check(json.Unmarshal(line, &message))
			messages = append(messages, message)
		}
	}
	return messages
}
