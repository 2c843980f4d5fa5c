package db

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// addEnvironmentOptions adds the flow's PG* variables to address. The driver reads only the process environment.
func addEnvironmentOptions(address string, parsed *url.URL, getenv func(string) string) string {
	options := parsed.Query()
	password, _ := parsed.User.Password()
	urlValues := map[string]string{"host": parsed.Hostname(), "port": parsed.Port(), "user": parsed.User.Username(), "password": password,
		"database": strings.TrimPrefix(parsed.Path, "/") + options.Get("dbname")}
	if urlValues["host"]+options.Get("host")+getenv("PGHOST") == "" && options.Get("hostaddr") != "" {
		address = appendOption(address, "host", options.Get("hostaddr")) // the driver would use the default socket
	}
	for _, name := range []string{"host", "port", "user", "password", "database", "passfile", "service", "options", "connect_timeout",
		"sslmode", "sslcert", "sslkey", "sslrootcert"} {
		variable := "PG" + strings.ToUpper(name)
		if value := getenv(variable); value != os.Getenv(variable) && value != "" && urlValues[name] == "" && !options.Has(name) {
			address = appendOption(address, name, value)
		}
	}
	switch {
	case options.Get("sslaccept") == "strict":
		address = appendOption(address, "sslmode", "verify-full")
	case options.Get("requiressl") == "1" && !options.Has("sslmode"):
		address = appendOption(address, "sslmode", "require")
	}
	return address
}

func appendOption(address, name, value string) string {
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return address + separator + name + "=" + escapeInURL(value)
}

func dialPostgres(ctx context.Context, attempt *action.Attempt, address string) (serverConnection, error) {
	config, err := parsePostgresURL(address)
	if err != nil {
		return nil, action.Permanent(err)
	}
	if config.Password != "" {
		attempt.AddSecret(config.Password)
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, newConnectError("PostgreSQL", err)
	}
	return postgresConnection{conn}, nil
}

// postgresClientOptions configure a client library or a pool. The driver would
// send them to the server, which rejects them.
var postgresClientOptions = []string{
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout", "hostaddr", "load_balance_hosts",
	"gssencmode", "gsslib", "gssdelegation", "requiressl", "sslcompression", "ssl_min_protocol_version", "ssl_max_protocol_version",
	"fallback_application_name", "uselibpqcompat", "sslaccept", "schema", "currentSchema", "pgbouncer", "supa",
	"connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size", "prepareThreshold",
}

func parsePostgresURL(address string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(address)
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = "url"
	}
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	if err := errors.Join(rejectUnsupportedChecks(config), applyKeepalives(config), applyHostAddresses(config), applyTLSVersions(config)); err != nil {
		return nil, err
	}
	// A connection pooler accepts only these few startup parameters.
	settings := config.RuntimeParams
	settings["client_encoding"], settings["datestyle"] = "UTF8", "ISO"
	settings["timezone"] = cmp.Or(settings["timezone"], settings["TimeZone"], "UTC")
	settings["application_name"] = cmp.Or(settings["application_name"], settings["fallback_application_name"], "ruflo")
	if schema := settings["schema"]; schema != "" && schema != "public" {
		settings["search_path"] = doubleQuote.quoteName(schema)
	} else if path := settings["currentSchema"]; path != "" {
		settings["search_path"] = path
	}
	for _, name := range append([]string{"TimeZone"}, postgresClientOptions...) {
		delete(settings, name)
	}
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return cancelHandler{conn}
	}
	return config, nil
}

// cancelHandler cancels the running statement when its context is done. The driver's handler can abort the cancel
// request, which makes PgBouncer 1.18 exit.
type cancelHandler struct{ conn *pgconn.PgConn }

func (h cancelHandler) HandleCancel(context.Context) {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	_ = h.conn.Conn().SetDeadline(time.Now().Add(stopTimeout))
	_ = h.conn.CancelRequest(ctx) // if it fails, the deadline ends the statement
}

// HandleUnwatchAfterCancel leaves the deadline, because a cancelled connection is only closed.
func (cancelHandler) HandleUnwatchAfterCancel() {}

// rejectUnsupportedChecks returns an error for a security option that the driver cannot enforce.
func rejectUnsupportedChecks(config *pgconn.Config) error {
	if config.RuntimeParams["gssencmode"] == "require" {
		return errors.New("gssencmode=require is not supported; use sslmode=verify-full")
	}
	for _, name := range []string{"sslcrl", "sslcrldir", "requirepeer"} {
		if config.RuntimeParams[name] != "" {
			return fmt.Errorf("the URL option %s is not supported, so it would not be enforced", name)
		}
	}
	return nil
}

func applyKeepalives(config *pgconn.Config) error {
	var values [4]int
	for i, name := range []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"} {
		var err error
		if values[i], err = strconv.Atoi(cmp.Or(config.RuntimeParams[name], "0")); err != nil {
			return fmt.Errorf("the URL option %s must be an integer", name)
		}
	}
	dialer := net.Dialer{Timeout: config.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable: config.RuntimeParams["keepalives"] != "0",
		Idle:   time.Duration(values[1]) * time.Second, Interval: time.Duration(values[2]) * time.Second, Count: values[3],
	}}
	config.DialFunc = dialer.DialContext
	return nil
}

// applyHostAddresses resolves each host to its hostaddr. The host name is still used to verify the certificate.
func applyHostAddresses(config *pgconn.Config) error {
	if config.RuntimeParams["hostaddr"] == "" {
		return nil
	}
	hosts, addresses := []string{config.Host}, strings.Split(config.RuntimeParams["hostaddr"], ",")
	for _, fallback := range config.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	if hosts = slices.Compact(hosts); len(hosts) != len(addresses) {
		return fmt.Errorf("the URL has %d hosts but hostaddr has %d addresses", len(hosts), len(addresses))
	}
	lookup := config.LookupFunc
	config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		if i := slices.Index(hosts, host); i >= 0 {
			host = cmp.Or(addresses[i], host)
		}
		return lookup(ctx, host)
	}
	return nil
}

func applyTLSVersions(config *pgconn.Config) error {
	versions := map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	minVersion, isMinValid := versions[strings.ToLower(config.RuntimeParams["ssl_min_protocol_version"])]
	maxVersion, isMaxValid := versions[strings.ToLower(config.RuntimeParams["ssl_max_protocol_version"])]
	if !isMinValid || !isMaxValid {
		return errors.New("ssl_min_protocol_version and ssl_max_protocol_version must be a version such as TLSv1.2 or TLSv1.3")
	}
	for _, target := range append([]*pgconn.FallbackConfig{{TLSConfig: config.TLSConfig}}, config.Fallbacks...) {
		if target.TLSConfig != nil {
			target.TLSConfig.MinVersion, target.TLSConfig.MaxVersion = minVersion, maxVersion
		}
	}
	return nil
}
