package db

import (
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var suite dbtest.Suite

func TestMain(m *testing.M) {
	m.Run()
	if err := suite.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type args = actiontest.Args

// database is an empty database with a run for each action.
type database struct {
	*testing.T
	kind                    dbtest.Kind
	url                     string
	queries, execs, inserts *actiontest.Run
}

func newDatabase(t *testing.T, kind dbtest.Kind, url string) database {
	actions := Actions()
	d := database{t, kind, url, actiontest.New(t, actions[0]), actiontest.New(t, actions[1]), actiontest.New(t, actions[2])}
	d.exec("SELECT 1")
	return d
}

func runOnKinds(t *testing.T, kinds []dbtest.Kind, test func(d database)) {
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) { test(newDatabase(t, kind, suite.CreateDatabase(t, kind))) })
	}
}

func runOnAll(t *testing.T, test func(d database)) {
	runOnKinds(t, []dbtest.Kind{dbtest.SQLite, dbtest.Postgres, dbtest.PgBouncer, dbtest.MariaDB, dbtest.MySQL}, test)
}

func runOnServers(t *testing.T, test func(d database)) {
	runOnKinds(t, []dbtest.Kind{dbtest.Postgres, dbtest.MariaDB, dbtest.MySQL}, test)
}

func runOnPostgres(t *testing.T, test func(d database)) {
	runOnKinds(t, []dbtest.Kind{dbtest.Postgres, dbtest.PgBouncer}, test)
}

func runOnMySQL(t *testing.T, test func(d database)) {
	runOnKinds(t, []dbtest.Kind{dbtest.MariaDB, dbtest.MySQL}, test)
}

// selectDialect returns the argument for the dialect of d.
func (d database) selectDialect(sqlite, postgres, mysql string) string {
	switch d.kind {
	case dbtest.SQLite:
		return sqlite
	case dbtest.Postgres, dbtest.PgBouncer:
		return postgres
	}
	return mysql
}

func (d database) buildArgs(sql string, values ...value.Value) args {
	return args{"url": d.url, "sql": sql, "args": value.List(values)}
}

func (d database) exec(sql string, values ...value.Value) value.Value {
	d.Helper()
	return d.execs.ExpectSuccess(d.buildArgs(sql, values...)).Fields.Get("count")
}

func (d database) queryCSV(sql string, values ...value.Value) string {
	d.Helper()
	return d.queries.ExpectSuccess(d.buildArgs(sql, values...)).Output
}

// queryRows returns a query's .rows in their stored form, which shows their types.
func (d database) queryRows(sql string, values ...value.Value) string {
	d.Helper()
	return string(value.AppendStored(nil, d.queries.ExpectSuccess(d.buildArgs(sql, values...)).Fields.Get("rows")))
}

// prepareLoad writes content to a file and returns the arguments that load it into table.
func (d database) prepareLoad(table, content string, overrides args) args {
	d.inserts.WriteFile("data", content, 0o644)
	all := args{"url": d.url, "table": table, "file": "data"}
	maps.Copy(all, overrides)
	return all
}

func (d database) loadFile(table, content string, overrides args) value.Value {
	d.Helper()
	return d.inserts.ExpectSuccess(d.prepareLoad(table, content, overrides)).Fields.Get("count")
}

func (d database) expectEqual(actual, expected any) {
	d.Helper()
	if fmt.Sprint(actual) != fmt.Sprint(expected) {
		d.Errorf("got\n%.2000v\nexpected\n%.2000v", actual, expected)
	}
}

func (d database) listTables() string {
	d.Helper()
	return d.queryCSV(d.selectDialect("SELECT name FROM sqlite_schema WHERE type = 'table'",
		"SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'",
		"SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE()"))
}
