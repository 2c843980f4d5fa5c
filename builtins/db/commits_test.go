package db

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestImplicitCommitCannotLoseRows(t *testing.T) {
	runOnKinds(t, []dbtest.Kind{dbtest.SQLite, dbtest.MariaDB, dbtest.MySQL}, func(d database) {
		d.exec("CREATE TABLE t (n int); INSERT INTO t VALUES (1); CREATE TABLE u (n int); INSERT INTO u VALUES (2)")
		commit := d.selectDialect("PRAGMA user_version = 2", "", "CREATE TABLE IF NOT EXISTS v (n int)")
		for _, removal := range []string{"DELETE FROM t", "update t SET n = 5", "--\n-- a comment\nDELETE FROM t"} {
			d.execs.ExpectFailure(d.buildArgs(removal+"; "+commit+"; INSERT INTO missing VALUES (1)"), "commits the earlier")
		}
		d.execs.ExpectFailure(d.buildArgs("BEGIN; DELETE FROM t; "+commit+"; INSERT INTO missing VALUES (1); COMMIT"), d.selectDialect("no such table", "", "commits the earlier"))
		d.expectEqual(d.queryCSV("SELECT * FROM t"), "n\n1\n")
		d.exec(commit + "; DELETE FROM t; INSERT INTO t VALUES (3); " + commit + "; " + commit)
		d.execs.ExpectFailure(d.buildArgs("UPDATE t SET n = 4; COMMIT; "+commit+"; DELETE FROM t; INSERT INTO missing VALUES (1)"),
			d.selectDialect("the first 2", "", "the first 3")+" statements were already committed")
		d.execs.ExpectFailure(d.buildArgs("INSERT INTO t VALUES (?); "+commit+"; DELETE FROM missing", value.Int(5)), "already committed")
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY n"), "n\n4\n5\n")
	})
}

func TestMySQLScriptsThatCommit(t *testing.T) {
	runOnMySQL(t, func(d database) {
		d.exec("CREATE TABLE t (n int); CREATE TABLE m (n int) ENGINE = MyISAM; INSERT INTO t VALUES (1); INSERT INTO m VALUES (1)")
		d.execs.ExpectFailure(d.buildArgs("TRUNCATE TABLE t; INSERT INTO t SELECT n FROM missing"), "use DELETE")
		result := d.execs.ExpectFailure(d.buildArgs("DELETE FROM t; CREATE TEMPORARY TABLE x (n int); INSERT INTO missing VALUES (1)"), "missing")
		d.expectEqual(strings.HasSuffix(result.Error, "doesn't exist"), true)
		d.expectEqual(d.queryCSV("SELECT * FROM t"), "n\n1\n")
		d.execs.ExpectFailure(d.buildArgs("DELETE FROM m; INSERT INTO m SELECT n FROM missing"), "could not be rolled back")
		d.execs.ExpectFailure(d.buildArgs("INSERT INTO t VALUES (2); CREATE TABLE t (n int)"), "the first statement was already committed")
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY n"), "n\n1\n2\n")

		d.exec("SET foreign_key_checks = 0; TRUNCATE t; TRUNCATE m; SET foreign_key_checks = 1;\n--\n-- the end\n--")
		d.exec(`DROP PROCEDURE IF EXISTS reload;
			CREATE PROCEDURE reload() BEGIN DELETE FROM m; TRUNCATE t; IF 1 THEN INSERT INTO t VALUES (7); END IF; END;
			CREATE TRIGGER copy AFTER INSERT ON t FOR EACH ROW IF 1 THEN INSERT INTO m VALUES (new.n); END IF;
			CALL reload()`)
		d.expectEqual(d.queryCSV("SELECT t.n FROM t JOIN m USING (n)"), "n\n7\n")
	})
}
