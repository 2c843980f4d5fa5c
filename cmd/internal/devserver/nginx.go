package devserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// nginxConfig runs nginx as a single process, so that Kill stops all of it. The proxy settings are nginx's defaults.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	server {
		listen %s ssl;
		ssl_certificate server.pem;
		ssl_certificate_key server.pem;
		location / { proxy_pass http://%s; }
	}
}
`

// Nginx starts a reverse proxy to the address upstream that terminates TLS with a self-signed certificate.
func Nginx(dir, upstream string) (*Server, error) {
	if err := writeCertificate(filepath.Join(dir, "server.pem")); err != nil {
		return nil, err
	}
	var configErr error
	server, err := startOnFreePorts(1, func(ports []string) *Server {
		s := &Server{Address: net.JoinHostPort(host, ports[0]), dir: dir}
		configErr = os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, s.Address, upstream), 0o600)
		s.command = []string{"nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr"}
		s.checkReady = func() error {
			_, err := os.Stat(filepath.Join(dir, "nginx.pid")) // nginx writes it after it has bound the port
			return err
		}
		return s
	})
	return server, errors.Join(configErr, err)
}

// writeCertificate writes a self-signed certificate for the loopback address, followed by its key, to path.
func writeCertificate(path string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{NotBefore: time.Now(), NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.ParseIP(host)}}
	template.Subject.CommonName = host
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	encodedKey, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certificateErr, keyErr); err != nil {
		return err
	}
	return os.WriteFile(path, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})), 0o600)
}
