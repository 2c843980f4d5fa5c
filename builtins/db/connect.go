package db

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// connection is the interface that each database implements. After an error the caller only closes it, which rolls
// back any uncommitted work.
type connection interface {
	query(ctx context.Context, s statement, out *tabular.Writer) error
	exec(ctx context.Context, s statement) (count int64, err error)

	// begin starts a load and returns the columns of t, or none if t is missing. If mayCreate is true, no other load can
	// create t until this one ends. It sets t to the name that the database stores.
	begin(ctx context.Context, t *table, mayCreate bool) ([]tabular.Column, error)
	// create creates t and returns its columns as begin does.
	create(ctx context.Context, t table, proposed []tabular.Column, key []string) ([]tabular.Column, error)
	storeAndCommit(ctx context.Context, t table, load *tabular.Load) (count int64, err error)

	close()
}

// serverConnection is a connection that a later step can reuse.
type serverConnection interface {
	connection
	ping(ctx context.Context) error
}

const (
	connectTimeout = 10 * time.Second
	pingTimeout    = 3 * time.Second
	// stopTimeout limits the wait for a server to confirm that a statement is cancelled.
	stopTimeout = 5 * time.Second
)

// These errors omit the URL, because the password of an unparsed URL cannot be masked.
var (
	errUnknownScheme = errors.New("url must start with sqlite:, postgres:// or mysql://, as in sqlite:data.db")
	errMalformedURL  = errors.New("url is not valid; in a password, write % as %25, / as %2F, ? as %3F, # as %23 and a space as %20")
)

func checkURL(args action.Args) error {
	if value.HasReference(args.Get("url")) {
		return nil
	}
	if address := joinURL(args.Get("url")); !strings.HasPrefix(address, "sqlite:") {
		_, err := parseServerURL(address)
		return err
	}
	return nil
}

func parseServerURL(address string) (*url.URL, error) {
	switch scheme, _, _ := strings.Cut(address, "://"); scheme {
	case "postgres", "postgresql", "mysql", "mariadb":
	default:
		return nil, errUnknownScheme
	}
	parsed, err := url.Parse(address)
	if err != nil || strings.Contains(address, "#") || strings.Contains(parsed.EscapedPath(), "@") {
		return nil, errMalformedURL
	}
	return parsed, nil
}

// joinURL joins the parts of val, escaping each reference in the user, the password or an option.
func joinURL(val value.Value) string {
	text, _ := value.Text(val) // val is resolved
	template, spliced := val.(value.Template)
	if !spliced || strings.HasPrefix(text, "sqlite:") {
		return text
	}
	userEndIndex := -1
	for i, part := range template {
		if part.Origin != value.OriginReference && strings.Contains(part.Text, "@") {
			userEndIndex = i
		}
	}
	address := ""
	for i, part := range template {
		if part.Origin == value.OriginReference && strings.Contains(address, "://") && (i < userEndIndex || strings.Contains(address, "?")) {
			part.Text = escapeInURL(part.Text)
		}
		address += part.Text
	}
	return address
}

func escapeInURL(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

type connectOptions struct {
	// isReusable is true if the connection returns to the pool after the step.
	isReusable bool
	// mayCreate is true if a missing SQLite file is created.
	mayCreate bool
}

// withConnection calls work once, with a new connection or a pooled one that has passed a ping.
func withConnection(ctx context.Context, attempt *action.Attempt, options connectOptions, work func(connection) error) error {
	address := joinURL(attempt.Args.Get("url"))
	if path, found := strings.CutPrefix(address, "sqlite:"); found {
		path, err := resolveSQLitePath(attempt, path)
		if err != nil {
			return err
		}
		c, err := openSQLite(ctx, path, options.mayCreate)
		if err != nil {
			return err
		}
		defer c.close()
		return work(c)
	}
	idle, err := attempt.Shared(func() (*pool, error) { return &pool{idle: map[string][]serverConnection{}}, nil })
	if err != nil {
		return err
	}
	c := idle.acquire(ctx, address)
	if c == nil {
		if c, err = dial(ctx, attempt, address); err != nil {
			return err
		}
	}
	if err = work(c); err == nil && options.isReusable && ctx.Err() == nil {
		idle.release(address, c)
	} else {
		c.close()
	}
	return err
}

func dial(ctx context.Context, attempt *action.Attempt, address string) (serverConnection, error) {
	parsed, err := parseServerURL(address)
	if err != nil {
		return nil, action.Permanent(err)
	}
	password, _ := parsed.User.Password()
	for _, secret := range []string{password, parsed.Query().Get("password"), parsed.Query().Get("sslpassword")} {
		if secret != "" {
			attempt.AddSecret(secret)
		}
	}
	if strings.HasPrefix(parsed.Scheme, "postgres") {
		return dialPostgres(ctx, attempt, addEnvironmentOptions(address, parsed, attempt.Getenv))
	}
	return dialMySQL(ctx, attempt, parsed)
}

// newConnectError joins the lines of err, because a run's summary shows only the first.
func newConnectError(database string, err error) error {
	return fmt.Errorf("cannot connect to %s: %s", database, strings.NewReplacer(":\n\t", ": ", "\n\t", "; ").Replace(err.Error()))
}

// pool contains a run's idle connections by URL.
type pool struct {
	mu   sync.Mutex
	idle map[string][]serverConnection
}

// acquire returns an idle connection to address that responds to a ping, or nil. The ping detects a closed connection,
// so no statement has to be sent twice.
func (p *pool) acquire(ctx context.Context, address string) serverConnection {
	p.mu.Lock()
	idle := p.idle[address]
	if len(idle) == 0 {
		p.mu.Unlock()
		return nil
	}
	c := idle[len(idle)-1]
	p.idle[address] = idle[:len(idle)-1]
	p.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if c.ping(ctx) != nil {
		c.close()
		return nil
	}
	return c
}

func (p *pool) release(address string, c serverConnection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle[address] = append(p.idle[address], c)
}

func (p *pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, idle := range p.idle {
		for _, c := range idle {
			c.close()
		}
	}
	clear(p.idle)
	return nil
}
