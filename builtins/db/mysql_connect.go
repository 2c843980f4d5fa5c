package db

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// tlsMode is MySQL's ssl-mode, in order of strictness.
type tlsMode int

const (
	tlsUnset tlsMode = iota
	tlsDisabled
	tlsPreferred
	tlsRequired
	tlsVerifyCA
	tlsVerifyIdentity
)

// normalizeOption makes ssl-mode, ssl_mode and sslMode equal, and likewise their values.
func normalizeOption(text string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "", " ", "").Replace(text))
}

// findTLSModes returns the values of a normalized option that selects a tlsMode, or nil for any other option.
func findTLSModes(name string) map[string]tlsMode {
	switch name {
	case "sslmode":
		return map[string]tlsMode{"disabled": tlsDisabled, "disable": tlsDisabled, "preferred": tlsPreferred, "prefer": tlsPreferred,
			"required": tlsRequired, "require": tlsRequired, "verifyca": tlsVerifyCA, "verifyidentity": tlsVerifyIdentity, "verifyfull": tlsVerifyIdentity}
	case "tls", "ssl":
		return map[string]tlsMode{"false": tlsDisabled, "0": tlsDisabled, "preferred": tlsPreferred, "skipverify": tlsRequired, "true": tlsVerifyIdentity,
			"1": tlsVerifyIdentity, `{"rejectunauthorized":true}`: tlsVerifyIdentity, `{"rejectunauthorized":false}`: tlsRequired}
	case "usessl":
		return map[string]tlsMode{"false": tlsDisabled, "true": tlsRequired}
	case "requiressl":
		return map[string]tlsMode{"false": tlsUnset, "true": tlsRequired}
	case "verifyservercertificate":
		return map[string]tlsMode{"false": tlsUnset, "true": tlsVerifyCA}
	case "sslaccept":
		return map[string]tlsMode{"acceptinvalidcerts": tlsRequired, "strict": tlsVerifyIdentity}
	}
	return nil
}

// mysqlClientOptions configure other client libraries. The driver would send them as session variables.
var mysqlClientOptions = []string{
	"reconnect", "autoreconnect", "servertimezone", "useunicode", "characterencoding", "allowpublickeyretrieval",
	"connectionlimit", "pooltimeout", "sockettimeout", "connecttimeout",
}

// mysqlTLS is the TLS options of a URL. The paths are absolute.
type mysqlTLS struct {
	mode                      tlsMode
	caPath, certPath, keyPath string
}

// extractTLSOptions removes the TLS options and mysqlClientOptions from options, and selects the strictest mode.
func extractTLSOptions(options url.Values, resolvePath func(string) string) (t mysqlTLS, err error) {
	paths := map[string]*string{"sslca": &t.caPath, "sslrootcert": &t.caPath, "sslcert": &t.certPath, "sslkey": &t.keyPath}
	for name := range options {
		normalized, value := normalizeOption(name), options.Get(name)
		if modes := findTLSModes(normalized); modes != nil {
			mode, isValid := modes[normalizeOption(value)]
			if !isValid {
				return t, fmt.Errorf("the URL option %s has the unknown value %q; expected ssl-mode=DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", name, value)
			}
			t.mode = max(t.mode, mode)
		} else if path := paths[normalized]; path != nil {
			*path = resolvePath(value)
		} else if !slices.Contains(mysqlClientOptions, normalized) {
			continue
		}
		options.Del(name)
	}
	if t.certPath != "" && t.keyPath == "" && t.caPath == "" { // Prisma's sslcert is the CA
		t.caPath, t.certPath = t.certPath, ""
	}
	if t.caPath != "" && t.mode != tlsDisabled {
		t.mode = max(t.mode, tlsVerifyCA)
	}
	return t, nil
}

func (t mysqlTLS) newConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: t.mode < tlsVerifyIdentity}
	if t.caPath != "" {
		certificates, err := os.ReadFile(t.caPath)
		if err != nil {
			return nil, fmt.Errorf("cannot read ssl-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("ssl-ca: %s contains no PEM certificate", t.caPath)
		}
	}
	if t.certPath != "" || t.keyPath != "" {
		certificate, err := tls.LoadX509KeyPair(t.certPath, t.keyPath)
		if err != nil {
			return nil, fmt.Errorf("cannot read ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if t.mode == tlsVerifyCA { // the chain is verified, but not the host name
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config, nil
}

func parseMySQLURL(address *url.URL, resolvePath func(string) string) (*mysql.Config, error) {
	options := address.Query()
	socket, user, password := options.Get("socket"), options.Get("user"), options.Get("password")
	for _, name := range []string{"socket", "user", "password"} {
		options.Del(name)
	}
	tlsOptions, err := extractTLSOptions(options, resolvePath)
	if err != nil {
		return nil, err
	}
	hostPort := net.JoinHostPort(cmp.Or(address.Hostname(), "localhost"), cmp.Or(address.Port(), "3306"))
	config, err := mysql.ParseDSN("tcp(" + hostPort + ")/?" + options.Encode())
	if err != nil {
		return nil, err
	}
	if socket != "" {
		config.Net, config.Addr = "unix", socket
	} else if tlsOptions.mode == tlsUnset {
		tlsOptions.mode = tlsPreferred
	}
	if tlsOptions.mode > tlsDisabled {
		config.TLS, err = tlsOptions.newConfig()
		config.AllowFallbackToPlaintext = tlsOptions.mode == tlsPreferred
	}
	config.Passwd, _ = address.User.Password()
	config.User, config.Passwd, config.DBName = cmp.Or(address.User.Username(), user), cmp.Or(config.Passwd, password), strings.TrimPrefix(address.Path, "/")
	config.Timeout = cmp.Or(config.Timeout, connectTimeout)
	config.MultiStatements, config.ClientFoundRows, config.ParseTime, config.Logger = true, true, false, &mysql.NopLogger{}
	return config, err
}

func dialMySQL(ctx context.Context, attempt *action.Attempt, address *url.URL) (serverConnection, error) {
	config, err := parseMySQLURL(address, attempt.Path)
	if err != nil {
		return nil, action.Permanent(err)
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, action.Permanent(err)
	}
	ctx, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	c, err := connectMySQL(ctx, connector)
	if err != nil {
		return nil, newConnectError("MySQL at "+config.Addr, err)
	}
	return c, nil
}

func connectMySQL(ctx context.Context, connector driver.Connector) (*mysqlConnection, error) {
	session, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &mysqlConnection{session: session.(mysqlSession), connector: connector}
	// In strict mode, a value that would be truncated or replaced is an error.
	err = c.run(ctx, "SET NAMES utf8mb4, autocommit = 1, time_zone = '+00:00', sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')")
	var rows [][]string
	if err == nil {
		rows, err = c.queryCatalog(ctx, "SELECT CONNECTION_ID(), VERSION()")
	}
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	c.id, c.isMariaDB = rows[0][0], strings.Contains(rows[0][1], "MariaDB")
	return c, nil
}
