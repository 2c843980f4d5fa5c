package db

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
)

func TestPostgresProviderURLs(t *testing.T) {
	runOnPostgres(t, func(d database) {
		for _, address := range []string{
			d.url + "?keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=5&tcp_user_timeout=1000",
			d.url + "?gssencmode=disable&sslcompression=0&ssl_min_protocol_version=TLSv1.2&fallback_application_name=x&load_balance_hosts=disable",
			d.url + "?pgbouncer=true&connection_limit=1&schema=public&supa=base-pooler.x",
			strings.Replace(d.url, "127.0.0.1", "db.invalid", 1) + "?hostaddr=127.0.0.1",
			strings.Replace(d.url, "127.0.0.1", "", 1) + "?hostaddr=127.0.0.1",
		} {
			parsed, err := url.Parse(address)
			d.queries.RequireNoError(err)
			config, err := parsePostgresURL(addEnvironmentOptions(address, parsed, func(string) string { return "" }))
			d.queries.RequireNoError(err)
			if strings.HasPrefix(config.Host, "/") {
				d.Fatalf("%s selects the socket %s", parsed.RawQuery, config.Host)
			}
			d.queries.ExpectOutput(args{"url": address, "sql": "SELECT 1 AS n"}, "n\n1\n")
		}
		for option, expected := range map[string]string{"gssencmode=require": "not supported", "sslcrl=a.pem": "not supported", "requiressl=1": "TLS", "ssl=true": "TLS"} {
			d.queries.ExpectFailure(args{"url": d.url + "?" + option, "sql": "SELECT 1"}, expected)
		}
	})
}

func TestMySQLProviderURLs(t *testing.T) {
	d := newDatabase(t, dbtest.MySQL, suite.CreateDatabase(t, dbtest.MySQL))
	dataDir := suite.Server(t, dbtest.MySQL).DataDir()
	d.queries.WriteFile("ca.pem", d.queries.ReadFile(filepath.Join(dataDir, "ca.pem")), 0o644)
	query := func(options string) args {
		return args{"url": d.url + "?" + options, "sql": "SHOW SESSION STATUS LIKE 'Ssl_version'"}
	}
	for options, isEncrypted := range map[string]bool{
		"": true, "ssl-mode=REQUIRED": true, "sslmode=require": true, "sslMode=PREFERRED": true, "useSSL=true&requireSSL=true": true, "tls=skip-verify": true,
		"ssl-mode=VERIFY_CA&ssl-ca=ca.pem": true, "ssl_ca=ca.pem": true, "reconnect=true&serverTimezone=UTC": true,
		"ssl-cert=" + dataDir + "/client-cert.pem&ssl-key=" + dataDir + "/client-key.pem": true,
		"ssl-mode=DISABLED": false, "useSSL=false&allowPublicKeyRetrieval=true": false, "tls=false": false,
	} {
		if output := d.queries.ExpectSuccess(query(options)).Output; strings.Contains(output, "TLS") != isEncrypted {
			t.Errorf("%s: %q", options, output)
		}
	}
	// The generated certificate is signed by ca.pem alone, and does not name 127.0.0.1.
	for options, expected := range map[string]string{
		"ssl-mode=VERIFY_CA": "x509", "ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem": "x509", "tls=true": "x509", "sslaccept=strict": "x509",
		`ssl={"rejectUnauthorized":true}`: "x509", "useSSL=true&verifyServerCertificate=true": "x509",
		"ssl-mode=maybe": "unknown value", "ssl-ca=missing.pem": "cannot read ssl-ca",
	} {
		d.queries.ExpectFailure(query(options), expected)
	}
	plaintext := suite.CreateDatabase(t, dbtest.MariaDB)
	d.queries.ExpectFailure(args{"url": plaintext + "?ssl-mode=REQUIRED", "sql": "SELECT 1"}, "TLS")
}
