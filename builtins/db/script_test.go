package db

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestScriptWithArgsIsOneTransaction(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (day varchar(20), n int PRIMARY KEY); INSERT INTO t VALUES ('mon', 1), ('tue', 2)")
		replace := d.selectDialect("DELETE FROM t WHERE day = ?; -- it's; ?\nINSERT INTO t VALUES (?, ?), ('a;?''', 9);",
			"DELETE FROM t WHERE day = $1; /* it's /* ; */ $9 */\nINSERT INTO t VALUES ($2, $3), ($q$a;?$q$ || E'\\'', 9);",
			"DELETE FROM t WHERE day = ?; # it's; ?\nINSERT INTO t VALUES (?, ?), /* ? */ ('a;?\\'', 9);")
		monday := value.String("mon")
		d.execs.ExpectFailure(d.buildArgs(replace, monday, monday, value.Int(2)), "line 2 of the SQL")
		d.execs.ExpectFailure(d.buildArgs(replace, monday, monday), "3 placeholders but args has 2")
		d.execs.ExpectFailure(d.buildArgs(replace, monday, monday, value.Int(3), value.Int(4)), "3 placeholders but args has 4")
		d.execs.ExpectFailure(d.buildArgs("BEGIN; "+replace, monday, monday, value.Int(3)), "leaves a transaction open")
		d.exec("BEGIN; "+replace+" ROLLBACK", monday, monday, value.Int(3))
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY n"), "day,n\nmon,1\ntue,2\n")
		d.expectEqual(d.exec(replace, monday, monday, value.Int(3)), 3)
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY n"), "day,n\ntue,2\nmon,3\n\"a;?'\",9\n")
	})
}

func TestNumberedPlaceholdersSpanStatements(t *testing.T) {
	runOnKinds(t, []dbtest.Kind{dbtest.SQLite, dbtest.Postgres, dbtest.PgBouncer}, func(d database) {
		const script = "CREATE TABLE t (s text, f float); INSERT INTO t (f, s) VALUES ($2, $1); INSERT INTO t (f) VALUES ($2)"
		for _, sql := range []string{script, strings.ReplaceAll(script, "$", d.selectDialect("?", "$", ""))} {
			d.exec("DROP TABLE IF EXISTS t; "+sql, value.String("a"), value.Float(1.5))
			d.expectEqual(d.queryCSV("SELECT * FROM t"), "s,f\na,1.5\n,1.5\n")
		}
		d.execs.ExpectFailure(d.buildArgs("DELETE FROM t; DELETE FROM missing WHERE f = $1", value.Float(1.5)), "missing")
		d.expectEqual(d.queryCSV("SELECT count(*) AS n FROM t"), "n\n2\n")
	})
}

func TestMySQLStatementsThatCannotBePrepared(t *testing.T) {
	runOnMySQL(t, func(d database) {
		d.exec("CREATE TABLE t (n int)")
		d.expectEqual(d.queryCSV("SHOW WARNINGS"), "Level,Code,Message\n")
		d.expectEqual(strings.HasSuffix(d.queryCSV("CHECK TABLE t"), ",check,status,OK\n"), true)
		d.queries.ExpectFailure(d.buildArgs("SHOW TABLES; DROP TABLE t"), "several statements")
	})
}
