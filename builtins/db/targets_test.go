package db

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
)

func TestInsertIntoView(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (id int, name text); CREATE VIEW v AS SELECT * FROM t" +
			d.selectDialect("; CREATE TRIGGER i INSTEAD OF INSERT ON v BEGIN INSERT INTO t VALUES (new.id, new.name); END", "", ""))
		d.expectEqual(d.loadFile("v", buildNumberedCSV(3), args{"create": enabled}), 3)
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY id"), buildNumberedCSV(3))
	})
}

func TestInsertUnderRowLevelSecurity(t *testing.T) {
	d := newDatabase(t, dbtest.Postgres, suite.CreateDatabase(t, dbtest.Postgres))
	d.exec("DROP ROLE IF EXISTS writer; CREATE ROLE writer LOGIN PASSWORD '" + dbtest.Password + `';
		CREATE TABLE t (id int, name text); GRANT INSERT ON t TO writer;
		ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON t FOR INSERT WITH CHECK (id < 3)`)
	defer d.exec("DROP TABLE t; DROP ROLE writer")
	writer := args{"url": strings.Replace(d.url, "//ruflo:", "//writer:", 1)}
	d.inserts.ExpectFailure(d.prepareLoad("t", buildNumberedCSV(4), writer), "row-level security")
	d.loadFile("t", buildNumberedCSV(3), writer)
	d.expectEqual(d.queryCSV("SELECT * FROM t"), buildNumberedCSV(3))
}

func TestPostgresTruncatesLongNames(t *testing.T) {
	d := newDatabase(t, dbtest.Postgres, suite.CreateDatabase(t, dbtest.Postgres))
	name := strings.Repeat("é", 40)
	for _, value := range []string{"first", "second"} {
		d.loadFile("t", name+",v\n1,"+value+"\n", args{"create": enabled, "key": name})
	}
	d.expectEqual(d.queryCSV("SELECT * FROM t"), name[:62]+",v\n1,second\n")
	d.inserts.ExpectFailure(d.prepareLoad("t", name+"a,"+name+"b\n1,2\n", nil), "both")
	d.inserts.ExpectFailure(d.prepareLoad("u", name+"a,"+name+"b\n1,2\n", args{"create": enabled}), "truncates a name to 63 bytes")
}

func buildTextTable(columnCount int) string {
	names := make([]string, columnCount)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	return strings.Join(names, ",") + "\n" + strings.Repeat("short answer,", columnCount-1) + strings.Repeat("x", 70_000) + "\n"
}

func TestCreateWithManyTextColumns(t *testing.T) {
	content := buildTextTable(250)
	runOnAll(t, func(d database) {
		d.loadFile("t", content, args{"create": enabled})
		d.expectEqual(d.queryCSV("SELECT * FROM t"), content)
	})
}

func TestWideTableErrorNamesMissingPrivilege(t *testing.T) {
	d := newDatabase(t, dbtest.MySQL, suite.CreateDatabase(t, dbtest.MySQL))
	_, name, _ := strings.CutLast(d.url, "/")
	d.exec("CREATE USER IF NOT EXISTS app@'127.0.0.1' IDENTIFIED BY '" + dbtest.Password + "'; GRANT ALL ON " + name + ".* TO app@'127.0.0.1'")
	options := args{"create": enabled, "url": strings.Replace(d.url, "//ruflo:", "//app:", 1)}
	d.loadFile("narrow", buildTextTable(190), options)
	d.inserts.ExpectFailure(d.prepareLoad("wide", buildTextTable(250), options), "needs innodb_strict_mode = OFF")
}

func TestSkippedLinesAreInTheResult(t *testing.T) {
	runOnAll(t, func(d database) {
		const content = "Stock\nsku,amount\nA,1\nB,2\nC,3\n\nNote: prices are net, in euros, without shipping\n"
		d.inserts.ExpectFailure(d.prepareLoad("t", content, args{"create": enabled}), "line 7")
		d.expectEqual(d.listTables(), "name\n")
		d.expectEqual(d.inserts.ExpectSuccess(d.prepareLoad("t", content, args{"create": enabled, "skip_footer": 1})).Fields, "[{count 3} {skipped_lines [1 7]}]")
		d.expectEqual(d.inserts.ExpectSuccess(d.prepareLoad("t", "D,4\n", args{"columns": []string{"sku", "amount"}})).Fields, "[{count 1} {skipped_lines []}]")
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY amount"), "sku,amount\nA,1\nB,2\nC,3\nD,4\n")
	})
}
