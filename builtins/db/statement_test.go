package db

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestValuesRoundTripThroughArgsAndRows(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (n bigint, f double precision, s text, blank text, missing text, b " + d.selectDialect("blob", "bytea", "blob") + ")")
		count := d.exec("INSERT INTO t VALUES "+d.selectDialect("(?, ?, ?, ?, ?, ?)", "($1, $2, $3, $4, $5, $6)", "(?, ?, ?, ?, ?, ?)"),
			value.Int(9007199254740993), value.Float(0.30000000000000004), value.String("00123 '); -- 😀"),
			value.String(""), value.None{}, value.Bytes("\x00\xff"))
		d.expectEqual(count, 1)
		d.expectEqual(d.queryRows("SELECT * FROM t"),
			`[{"n":9007199254740993,"f":0.30000000000000004,"s":"00123 '); -- 😀","blank":"","missing":null,"b":{"$bytes":["AP8="]}}]`)
		d.expectEqual(d.queryRows("SELECT n FROM t WHERE n < 0"), "[]")
		d.expectEqual(d.queryCSV("SELECT n FROM t WHERE n < 0"), "n\n")
		d.expectEqual(d.queryRows("SELECT sum(n) AS total FROM t"), `[{"total":9007199254740993}]`)
	})
}

func TestTimeInArgsFindsLoadedTime(t *testing.T) {
	runOnAll(t, func(d database) {
		at := value.Time{Time: time.Date(2024, 3, 1, 0, 30, 0, 123456789, time.FixedZone("", 3600))}
		d.inserts.ExpectSuccess(args{"url": d.url, "table": "t", "create": value.Bool(true), "rows": value.List{value.Dict{{Key: "at", Value: at}}}})
		d.expectEqual(d.queryCSV("SELECT at FROM t WHERE at = "+d.selectDialect("?", "$1", "?"), at),
			"at\n"+d.selectDialect("2024-02-29 23:30:00.123456", "2024-02-29T23:30:00.123456+00:00", "2024-02-29 23:30:00.123456")+"\n")
	})
}

func TestPostgresArgumentsMatchParameterTypes(t *testing.T) {
	d := newDatabase(t, dbtest.Postgres, suite.CreateDatabase(t, dbtest.Postgres))
	list := value.List{value.String(`a"b`), value.None{}}
	d.expectEqual(d.queryRows(`SELECT $1 AS n, $2 AS f, $3::numeric AS d, 'a"b' = ANY($4) AS found, $5::jsonb AS j, 2 > $6 AS less`,
		value.Int(5), value.Float(1.5), value.Float(0.30000000000000004), list, list, value.Float(1.5)),
		`[{"n":5,"f":1.5,"d":{"$decimal":["0.30000000000000004"]},"found":true,"j":"[\"a\\\"b\", null]","less":true}]`)
	d.queries.ExpectFailure(d.buildArgs("SELECT 1 WHERE 1 = ?", value.Int(1)), "placeholders are")
}

func TestSeveralStatementsAreOneTransaction(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (n int PRIMARY KEY)")
		d.expectEqual(d.exec("INSERT INTO t VALUES (1), (2); -- two\nUPDATE t SET n = n WHERE n = 1; /* done */"), 3)
		d.execs.ExpectFailure(d.buildArgs("INSERT INTO t VALUES (3); INSERT INTO t VALUES (1)"), d.selectDialect("UNIQUE", "duplicate", "Duplicate"))
		d.execs.ExpectFailure(d.buildArgs("INSERT INTO t VALUES (length('stop; start again; begin')); INSERT INTO t VALUES (1)"), d.selectDialect("UNIQUE", "duplicate", "Duplicate"))
		d.execs.ExpectFailure(d.buildArgs("/* a */ START TRANSACTION; INSERT INTO t VALUES (4)"), d.selectDialect("syntax error", "transaction open", "transaction open"))
		d.execs.ExpectFailure(d.buildArgs("BEGIN; INSERT INTO t VALUES (4)"), "leaves a transaction open")
		d.queries.ExpectFailure(d.buildArgs("BEGIN"), "leaves a transaction open")
		d.queries.ExpectFailure(d.buildArgs("DELETE FROM t; SELECT 1"), "several statements")
		d.exec("BEGIN; INSERT INTO t VALUES (5); COMMIT")
		d.exec("BEGIN; INSERT INTO t VALUES (6); ROLLBACK")
		d.expectEqual(d.queryCSV("SELECT n FROM t ORDER BY n"), "n\n1\n2\n5\n")
	})
}

func TestInvalidStatementErrors(t *testing.T) {
	runOnAll(t, func(d database) {
		d.queries.ExpectFailure(d.buildArgs("SELECT 1 AS a, 2 AS a"), `two columns named "a"`)
		d.queries.ExpectFailure(d.buildArgs("SELECT "+d.selectDialect("?", "$1", "?")), d.selectDialect("1 placeholders", "requires 1", "1 placeholders"))
		d.queries.ExpectFailure(d.buildArgs(" -- nothing"), "no statement")
	})
	d := newDatabase(t, dbtest.SQLite, suite.CreateDatabase(t, dbtest.SQLite))
	d.queries.ExpectFailure(args{"url": "sqlite:typo.db", "sql": "PRAGMA integrity_check"}, "there is no database file")
	d.queries.ExpectFailure(args{"url": "data.db", "sql": "SELECT 1"}, "must start with sqlite:")
}

func TestConnectionIsReusedAndReplacedWhenDead(t *testing.T) {
	runOnServers(t, func(d database) {
		d.exec("CREATE TABLE t (id bigint)")
		insertSessionID := "INSERT INTO t VALUES (" + d.selectDialect("", "pg_backend_pid()", "CONNECTION_ID()") + ")"
		d.exec(insertSessionID)
		d.exec(insertSessionID)
		id := strings.Fields(d.queryCSV("SELECT min(id) AS id FROM t"))[1]
		d.queryCSV(d.selectDialect("", "SELECT pg_terminate_backend("+id+", 60000)", "KILL "+id))
		d.exec(insertSessionID)
		d.expectEqual(d.queryCSV("SELECT count(*) AS n FROM t GROUP BY id ORDER BY n"), "n\n1\n2\n")
	})
}

func TestSettingsDoNotReachTheNextStep(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TEMPORARY TABLE scratch (n int)")
		d.execs.ExpectFailure(d.buildArgs("DELETE FROM scratch"), "scratch")
	})
}

func TestSlowStatementStopsAtItsTimeout(t *testing.T) {
	if testing.Short() {
		t.Skip("runs large loads or statements")
	}
	runOnAll(t, func(d database) {
		d.queries.Timeout = 300 * time.Millisecond
		slow := d.selectDialect("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r",
			"SELECT pg_sleep(600)", "SELECT BENCHMARK(1e12, SHA1('a'))")
		d.queries.ExpectFailure(d.buildArgs(slow), "timed out")
		d.queries.Timeout = time.Minute
		running := d.selectDialect("SELECT 0 AS n", "SELECT count(*) AS n FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
			"SELECT count(*) AS n FROM information_schema.processlist WHERE info LIKE 'SELECT BENCH%' AND command <> 'Killed'")
		// The server cancels the statement asynchronously.
		for deadline := time.Now().Add(2 * time.Minute); d.queryCSV(running) != "n\n0\n"; time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				d.Fatal("the statement still runs")
			}
		}
	})
}

func TestSQLiteWaitsForAWriterUntilStopped(t *testing.T) {
	d := newDatabase(t, dbtest.SQLite, suite.CreateDatabase(t, dbtest.SQLite))
	writer, err := openSQLite(context.Background(), strings.TrimPrefix(d.url, "sqlite:"), false)
	d.execs.RequireNoError(err)
	_, err = writer.begin(context.Background(), &table{name: "t"}, false)
	d.execs.RequireNoError(err)
	d.execs.Timeout = 100 * time.Millisecond
	d.execs.ExpectFailure(d.buildArgs("CREATE TABLE t (n int)"), "timed out")
	d.execs.Timeout = time.Minute
	time.AfterFunc(50*time.Millisecond, writer.close)
	d.exec("CREATE TABLE t (n int)")
}

func TestDataCannotBecomeSQL(t *testing.T) {
	for _, c := range []struct {
		sql, taintedText string
		allowed          bool
	}{
		{"§ LIMIT 1", "SELECT * FROM t", true},
		{"SELECT * FROM §", "sales_2024", true},
		{"SELECT * FROM t WHERE n > § LIMIT 1", "-1.5", true},
		{"SELECT * FROM t WHERE a = 'it''s' AND day = '§'", "2024-01-02 10:00", true},
		{`SELECT "§" FROM t`, "Order ID", true},
		{"SELECT * FROM t WHERE n = §", "1 OR 1=1", false},
		{"SELECT * FROM t WHERE name = '§'", "O'Brien", false},
		{"SELECT * FROM t WHERE name = '§'", `a\`, false},
		{"SELECT 1 -§", "-1", false},
		{"SELECT 1 /* it's */ WHERE §", "1; DROP TABLE t", false},
		{"SELECT 1 -- it's\nWHERE §", "1; DROP TABLE t", false},
		{`SELECT 'a\'' WHERE §`, "1; DROP TABLE t", false},
	} {
		if err := checkSQL(actiontest.Splice(c.sql, value.OriginTainted, c.taintedText)); (err == nil) != c.allowed {
			t.Errorf("%q in %q: %v", c.taintedText, c.sql, err)
		}
	}
	reference := value.Ref{Step: "a", Field: "output"}
	for _, sql := range []value.Value{reference, value.Template{{Text: "SELECT "}, {Origin: value.OriginReference, Reference: reference}}} {
		if err := checkSQL(sql); err == nil || !strings.Contains(err.Error(), "args=") {
			t.Errorf("%v: %v", sql, err)
		}
	}
}

func TestListForIn(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (id int, name text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
		ids := value.List{value.Int(1), value.Int(3)}
		d.execs.ExpectFailure(d.buildArgs("DELETE FROM t WHERE id > "+d.selectDialect("? AND id NOT IN (?)", "$1 AND id NOT IN ($2)", "? AND id not in( ? )"), value.Int(0), ids),
			"args[1] is a list")
		hintedSQL := "SELECT id FROM t WHERE " + d.selectDialect("id IN (SELECT value FROM json_each(?))", "id = ANY($1)", "JSON_CONTAINS(?, JSON_ARRAY(id))")
		d.expectEqual(d.queryCSV(hintedSQL+" AND name IN ("+d.selectDialect("?", "$2", "?")+")", ids, value.String("c")), "id\n3\n")
		d.expectEqual(d.queryCSV(strings.NewReplacer(" id IN", " name IN", " id =", " name =", "(id)", "(name)").Replace(hintedSQL), value.Strings([]string{"b"})), "id\n2\n")
	})
}

func TestScriptErrorIncludesLineNumber(t *testing.T) {
	runOnAll(t, func(d database) {
		d.execs.ExpectFailure(d.buildArgs("SELECT 'ééé';\n-- next\nSELEC 2;\n"), d.selectDialect("line 3 of the SQL", "line 3 of the SQL", "near 'SELEC 2"))
	})
}

func TestUnsupportedResultSetsAreRejected(t *testing.T) {
	d := newDatabase(t, dbtest.Postgres, suite.CreateDatabase(t, dbtest.Postgres))
	d.execs.ExpectFailure(d.buildArgs("CREATE TABLE t (n int);\nCOPY t (n) FROM stdin;"), "db.insert")
	d.queries.ExpectFailure(d.buildArgs("COPY (SELECT 1) TO STDOUT"), "SELECT in db.query")
	d = newDatabase(t, dbtest.MariaDB, suite.CreateDatabase(t, dbtest.MariaDB))
	d.exec("CREATE PROCEDURE one() SELECT 1 AS a")
	d.exec("CREATE PROCEDURE two() BEGIN SELECT 1; SELECT 2; END")
	d.expectEqual(d.queryCSV("CALL one()"), "a\n1\n")
	d.queries.ExpectFailure(d.buildArgs("CALL two()"), "several sets of rows")
}

func TestFlowsVariablesCompleteAPostgresURL(t *testing.T) {
	variables := map[string]string{"PGHOST": "flow.invalid", "PGPORT": "6543", "PGUSER": "flow", "PGPASSWORD": "a b+&", "PGDATABASE": "shop"}
	for address, expected := range map[string]string{
		"postgres://":                          "flow.invalid 6543 flow a b+& shop",
		"postgres://me:pw@url.invalid:1/other": "url.invalid 1 me pw other",
		"postgres:///?dbname=other&user=me":    "flow.invalid 6543 me a b+& other",
	} {
		parsed, _ := parseServerURL(address)
		c, err := pgconn.ParseConfig(addEnvironmentOptions(address, parsed, func(name string) string { return variables[name] }))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s %d %s %s %s", c.Host, c.Port, c.User, c.Password, c.Database); got != expected {
			t.Errorf("%s was parsed as %s", address, got)
		}
	}
}
