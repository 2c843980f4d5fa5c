package email

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// connectTimeout limits the dial, and again the greeting, TLS handshake and login.
const connectTimeout = 30 * time.Second

// server is a parsed SMTP URL.
type server struct {
	host               string
	port               int
	user, password     string
	implicitTLS, noTLS bool
	// caFile, if set, replaces the system's root certificates.
	caFile string
	// defaultSender is nil if the URL implies none.
	defaultSender *netmail.Address
}

// errInvalidURL omits the URL, in which a misplaced password would not be masked.
var errInvalidURL = errors.New("the SMTP URL must have the form smtp://user:password@host:port or smtps://..., " +
	"with special characters in user and password percent-encoded, and no options other than from, ca_file and tls=off")

func parseServerURL(text string) (*server, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Hostname() == "" || strings.Trim(parsed.Path, "/") != "" || parsed.Fragment != "" {
		return nil, errInvalidURL
	}
	defaultPort, isSMTP := map[string]string{"smtp": "587", "smtps": "465"}[parsed.Scheme]
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 || !isSMTP {
		return nil, errInvalidURL
	}
	s := &server{host: parsed.Hostname(), port: int(port), user: parsed.User.Username(), implicitTLS: parsed.Scheme == "smtps"}
	s.password, _ = parsed.User.Password()
	s.defaultSender, _ = parseAddress(s.user) // a user name need not be an address
	if err := s.parseOptions(parsed.RawQuery); err != nil {
		return nil, err
	}
	if s.noTLS && (s.implicitTLS || s.user != "") {
		return nil, errors.New("tls=off in the SMTP URL cannot be combined with smtps:// or with credentials")
	}
	return s, nil
}

func (s *server) parseOptions(query string) error {
	// "+" is common in addresses, so it is not decoded as a space.
	options, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	if err != nil {
		return errInvalidURL
	}
	for name := range options {
		switch value := options.Get(name); {
		case name == "from":
			if s.defaultSender, err = parseAddress(value); err != nil {
				return fmt.Errorf("from in the SMTP URL: %w", err)
			}
		case name == "ca_file":
			s.caFile = value
		case name == "tls" && value == "off":
			s.noTLS = true
		default:
			return errInvalidURL
		}
	}
	return nil
}

func (s *server) getAddress() string { return net.JoinHostPort(s.host, strconv.Itoa(s.port)) }

func (s *server) buildTLSConfig(attempt *action.Attempt) (*tls.Config, error) {
	config := &tls.Config{ServerName: s.host}
	if s.caFile == "" {
		return config, nil
	}
	certificates, err := os.ReadFile(attempt.Path(s.caFile))
	if err != nil {
		return nil, fmt.Errorf("cannot read ca_file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("ca_file %s contains no PEM certificate", s.caFile)
	}
	return config, nil
}

// connect returns an encrypted, authenticated session, which is closed when ctx ends.
func (s *server) connect(ctx context.Context, attempt *action.Attempt) (*smtp.Client, error) {
	tlsConfig, err := s.buildTLSConfig(attempt)
	if err != nil {
		return nil, err
	}
	connection, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", s.getAddress())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = connection.Close() })
	var transport net.Conn = heartbeatConn{connection, attempt}
	if s.implicitTLS {
		transport = tls.Client(transport, tlsConfig)
	}
	client, err := mail.NewClient(s.host, s.buildOptions(transport, tlsConfig)...)
	if err != nil {
		return nil, err
	}
	session, err := client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return nil, s.addConnectHint(err)
	}
	return session, connection.SetDeadline(time.Time{}) // the step's timeout limits the transfer
}

func (s *server) buildOptions(transport net.Conn, tlsConfig *tls.Config) []mail.Option {
	options := []mail.Option{
		mail.WithTimeout(connectTimeout), mail.WithTLSConfig(tlsConfig), mail.WithTLSPolicy(mail.TLSMandatory),
		mail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return transport, nil }),
	}
	if s.noTLS || s.implicitTLS {
		options = append(options, mail.WithTLSPolicy(mail.NoTLS)) // which only disables STARTTLS
	}
	if s.user != "" {
		// Servers advertise challenge mechanisms that fail for accounts with hashed passwords.
		options = append(options, mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin),
			mail.WithUsername(s.user), mail.WithPassword(s.password))
	}
	return options
}

func (s *server) addConnectHint(err error) error {
	if _, isPlaintext := errors.AsType[tls.RecordHeaderError](err); isPlaintext && s.implicitTLS {
		return fmt.Errorf("%w; use smtp:// for a port that expects STARTTLS", err)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded) && !s.implicitTLS:
		return fmt.Errorf("%w; use smtps:// for a port that expects implicit TLS", err)
	case strings.Contains(err.Error(), "does not support STARTTLS"): // go-mail has no error value for this
		return errors.New("the server does not offer STARTTLS; for a trusted relay without encryption, add tls=off to the SMTP URL")
	}
	return err
}

// heartbeatConn signals the attempt's heartbeat on every write.
type heartbeatConn struct {
	net.Conn
	attempt *action.Attempt
}

func (c heartbeatConn) Write(data []byte) (int, error) {
	c.attempt.RecordHeartbeat()
	return c.Conn.Write(data)
}
