package db

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const enabled = value.Bool(true)

func TestExportLoadsIntoTheSameTable(t *testing.T) {
	runOnAll(t, func(d database) {
		columns := "(id int, n bigint, s text, f double precision, day date, ok boolean, " + d.selectDialect(
			"price numeric, at datetime, b blob, loose, clock time, twice int AS (id * 2))",
			"price numeric(30, 10), at timestamptz, b bytea, loose jsonb, clock time, twice int GENERATED ALWAYS AS (id * 2) STORED)",
			"price decimal(30, 10), at timestamp(6) NULL, b blob, loose bit(8), clock time, twice int AS (id * 2))")
		d.exec("CREATE TABLE t " + columns + "; INSERT INTO t (id) VALUES (NULL)")
		// MySQL 8 rejects the zero date by default.
		zeroDate := map[bool]string{true: "'0000-00-00'", false: "NULL"}[d.kind == dbtest.MariaDB]
		d.exec("INSERT INTO t (id, n, s, f, day, ok, price, at, b, loose, clock) VALUES " + d.selectDialect(
			`(1, -9223372036854775808, '', 1e300, '2024-02-29', true, 1.125, '2024-01-02T03:04:05.5+02:00', x'00ff', '12', '10:00'),
			 (2, 9007199254740993, '\N', 0.1, '0001-01-01', false, 12, 1700000000, x'', 12, NULL)`,
			`(1, -9223372036854775808, '', 'NaN', '2024-02-29', true, 12345678901234567890.0123456789, '2024-01-02 03:04:05.5+02', '\x00ff', '{"a": [1.10]}', '10:00'),
			 (2, 9007199254740993, '\N', 0.1, 'infinity', false, 1.125, '0044-03-15 12:00+00 BC', '', 'null', '24:00')`,
			`(1, -9223372036854775808, '', 1e300, '2024-02-29', true, 12345678901234567890.0123456789, '2024-01-02 03:04:05.5', x'00ff', 49, '10:00'),
			 (2, 9007199254740993, '\\N', 0.1, `+zeroDate+`, false, 1.125, NULL, x'', 0, '-100:00:00')`))
		random, pieces := rand.New(rand.NewPCG(1, 2)), []string{`"`, ",", ";", "\n", "\r\n", "\r", "\t", " ", `\`, `\.`, `\x41`, "00123", "é😀", "NULL"}
		for id := 3; id < 40; id++ {
			text := pieces[id%len(pieces)]
			for range random.IntN(4) {
				text += pieces[random.IntN(len(pieces))]
			}
			d.exec("INSERT INTO t (id, s) VALUES "+d.selectDialect("(?, ?)", "($1, $2)", "(?, ?)"), value.Int(id), value.String(text))
		}
		// The database compares the two tables by grouping their rows.
		all := "id, n, " + d.selectDialect("s", "s", "HEX(s)") + ", f, day, ok, price, at, b, loose, clock, twice"
		for _, format := range []string{"csv", "jsonl"} {
			d.exec("DROP TABLE IF EXISTS copy; CREATE TABLE copy " + columns)
			d.expectEqual(d.loadFile("copy", d.queries.ExpectSuccess(args{"url": d.url, "sql": "SELECT * FROM t", "format": format}).Output, nil), 40)
			d.expectEqual(d.queryCSV("SELECT id FROM (SELECT * FROM t UNION ALL SELECT * FROM copy) AS u GROUP BY "+all+" HAVING count(*) <> 2"), "id\n")
		}
	})
}

func TestOneColumnKeepsNullAndEmptyText(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (s text); CREATE TABLE copy (s text); INSERT INTO t VALUES (NULL), (''), (' '), ('a;b'), ('s')")
		d.loadFile("copy", d.queryCSV("SELECT s FROM t"), nil)
		d.expectEqual(d.queryRows("SELECT s FROM copy"), `[{"s":null},{"s":""},{"s":" "},{"s":"a;b"},{"s":"s"}]`)
	})
}

func TestUpsert(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (shop int, id int, name varchar(9) UNIQUE, note varchar(9) DEFAULT 'none', PRIMARY KEY (shop, id))")
		key := args{"key": []string{"ID", "shop"}}
		d.loadFile("t", "shop,id,name,note\n1,1,a,kept\n1,2,b,\n", key)
		d.expectEqual(d.loadFile("t", "shop,id,name\n1,1,first\n2,1,c\n1,1,last\n", key), 3)
		d.loadFile("t", "shop,id\n1,1\n", key)
		const expected = "shop,id,name,note\n1,1,last,kept\n1,2,b,\n2,1,c,none\n"
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY shop, id"), expected)

		d.inserts.ExpectFailure(d.prepareLoad("t", "shop,id,name\n3,3,b\n", key), d.selectDialect("UNIQUE", "unique", "another unique index"))
		d.inserts.ExpectFailure(d.prepareLoad("t", "shop,id\n3,\n", key), "line 2, column 2 (id): the key has no value")
		d.inserts.ExpectFailure(d.prepareLoad("t", "shop,id\n3,3\n", args{"key": "id"}), "unique index on exactly (id)")
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY shop, id"), expected)
	})
}

func TestCreatePreservesValues(t *testing.T) {
	runOnAll(t, func(d database) {
		const file = "select,\"a \"\"b\"\" `c`\",zip,big,exact,price,day,nothing\n" +
			"a,1,00123,9007199254740993,12345678901234567890.123,19.99,2024-02-29,\n" +
			"A,x,45678,-1,0.001,0.25,2024-03-01,\n" +
			"\"a \",2,\"\",0,1.125,1.75,,\n"
		d.loadFile("odd name", file, args{"create": enabled, "key": "select"})
		d.expectEqual(d.queryCSV("SELECT * FROM "+d.selectDialect(`"odd name"`, `"odd name"`, "`odd name`")+" ORDER BY big = 0, zip"), file)
	})
}

func TestCreatedColumnsCompareAsNumbers(t *testing.T) {
	runOnAll(t, func(d database) {
		d.loadFile("long_numbers", "v,id\n9.5,1\n100.25,2\n33.3333333333333333,3\n33.3333333333333334,4\n-7,5\n", args{"create": enabled})
		d.expectEqual(d.queryCSV("SELECT id FROM long_numbers ORDER BY v"), "id\n5\n1\n3\n4\n2\n")
		d.expectEqual(d.queryCSV("SELECT id FROM long_numbers WHERE v > 50"), "id\n2\n")
		d.expectEqual(d.queryCSV("SELECT id FROM long_numbers WHERE v = (SELECT max(v) FROM long_numbers)"), "id\n2\n")

		d.loadFile("late", "id,refund\n1,\n", args{"create": enabled})
		d.loadFile("late", "id,refund\n2,9\n3,100\n", args{"create": enabled})
		refund := d.selectDialect("refund", "refund::int", "refund")
		d.expectEqual(d.queryCSV("SELECT id FROM late WHERE "+refund+" > 50"), "id\n3\n")

		// The types of a later load are inferred as for a new table.
		d.loadFile("later", "id,code,price\n1,,\n", args{"create": enabled})
		d.loadFile("later", "id;code;price\n2;1.10;9,5\n3;abc;1.100\n", nil)
		d.expectEqual(d.queryCSV("SELECT id FROM later WHERE code = '1.10'"), "id\n2\n")
		if d.kind == dbtest.SQLite {
			d.expectEqual(d.queryCSV("SELECT id FROM later WHERE price IN (9.5, 1100) ORDER BY price"), "id\n2\n3\n")
		}
	})
}

func buildNumberedCSV(rows int) string {
	var file strings.Builder
	file.WriteString("id,name\n")
	for id := range rows {
		fmt.Fprintf(&file, "%d,name %d\n", id, id)
	}
	return file.String()
}

func TestFailedLoadChangesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("runs large loads or statements")
	}
	runOnAll(t, func(d database) {
		d.inserts.ExpectFailure(d.prepareLoad("t", buildNumberedCSV(9000)+",late\n", args{"create": enabled, "key": "id"}), "line 9002")
		d.expectEqual(d.listTables(), "name\n")
		d.inserts.ExpectFailure(d.prepareLoad("t", buildNumberedCSV(1), nil), "create=True")

		d.exec("CREATE TABLE t (id int PRIMARY KEY, name varchar(12) NOT NULL); INSERT INTO t VALUES (-1, 'before')")
		for last, expected := range map[string]string{
			"x,name":  `data, line 9002, column 1 (id): "x" is not a number`,
			"9000,":   "data, line 9002: ",
			"-1,name": "data, line 9002: ",
		} {
			if !d.inserts.ExpectFailure(d.prepareLoad("t", buildNumberedCSV(9000)+last, nil), expected).Permanent {
				d.Errorf("%s would be retried", last)
			}
		}
		d.expectEqual(d.queryCSV("SELECT * FROM t"), "id,name\n-1,before\n")
		d.expectEqual(d.loadFile("t", buildNumberedCSV(9001), nil), 9001)
		d.expectEqual(d.queryCSV("SELECT * FROM t WHERE id >= 0 ORDER BY id"), buildNumberedCSV(9001))
	})
}

func TestStoppedLoadLeavesNoTable(t *testing.T) {
	if testing.Short() {
		t.Skip("runs large loads or statements")
	}
	runOnAll(t, func(d database) {
		// The timeout may expire during the commit, so the table is either missing or complete.
		load := d.prepareLoad("t", buildNumberedCSV(100_000), args{"create": enabled, "key": "id"})
		for d.inserts.Timeout = 20 * time.Millisecond; ; d.inserts.Timeout *= 3 {
			outcome := d.inserts.Execute(load)
			if strings.Contains(d.listTables(), "\nt\n") {
				break
			} else if !strings.Contains(outcome.Error, "timed out") {
				d.Fatalf("there is no table, and the load ended with %q", outcome.Error)
			}
		}
		d.expectEqual(d.queryCSV("SELECT count(*) AS n FROM t"), "n\n100000\n")
		d.expectEqual(d.listTables(), "name\nt\n")
	})
}

func TestRoundingAndTruncationAreRejected(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (n bigint, price decimal(10, 2), f double precision, s varchar(3), day date, at " + d.selectDialect("datetime", "timestamp(0)", "datetime") + ")")
		rejected := []string{"n\n1.5", "n\n9223372036854775808", "f\n9007199254740993", "price\n1234567890.123456789", "day\n2023-02-29"}
		if d.kind != dbtest.SQLite {
			rejected = append(rejected, "price\n0.125", "s\nabcd", "day\n2024-01-02 10:00", "at\n2024-01-02 10:00:00.5")
		}
		for _, file := range rejected {
			d.inserts.ExpectFailure(d.prepareLoad("t", file, nil), "data, line 2")
		}
		d.expectEqual(d.queryCSV("SELECT count(*) AS n FROM t"), "n\n0\n")
	})
}

func TestSpreadsheetExport(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (order_id int, price decimal(10, 2), day date)")
		d.loadFile("t", "\ufeffSales;;\r\n;;\r\nOrder ID;PRICE;Day\r\n1;1.234,56;01.02.2024\r\n;;\r\n2;0,25;31.12.2024\r\n", nil)
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY order_id"), "order_id,price,day\n1,1234.56,2024-02-01\n2,0.25,2024-12-31\n")
	})
}

func TestConcurrentLoadsCreateOneTable(t *testing.T) {
	runOnAll(t, func(d database) {
		var loads sync.WaitGroup
		for id := range 6 {
			run := actiontest.New(d, Actions()[2])
			loads.Go(func() {
				rows := value.List{value.Dict{{Key: "id", Value: value.Int(id)}}}
				d.expectEqual(run.Execute(args{"url": d.url, "table": "t", "create": enabled, "key": "id", "rows": rows}).Error, "")
			})
		}
		loads.Wait()
		d.expectEqual(d.queryCSV("SELECT count(*) AS n FROM t"), "n\n6\n")
	})
}

func TestEmptyLoadCreatesNoTable(t *testing.T) {
	runOnAll(t, func(d database) {
		d.expectEqual(d.inserts.ExpectSuccess(args{"url": d.url, "table": "t", "create": enabled, "rows": value.List{}}).Fields.Get("count"), 0)
		d.expectEqual(d.loadFile("t", "[]", args{"create": enabled}), 0)
		d.expectEqual(d.loadFile("t", "id,price\n", args{"create": enabled}), 0)
		d.expectEqual(d.listTables(), "name\n")
	})
}

func TestMySQLRejectsNonTransactionalTable(t *testing.T) {
	d := newDatabase(t, dbtest.MariaDB, suite.CreateDatabase(t, dbtest.MariaDB))
	d.exec("CREATE TABLE t (id int, name text) ENGINE = MyISAM")
	d.inserts.ExpectFailure(d.prepareLoad("t", buildNumberedCSV(1), nil), "cannot roll back")
}

func TestPostgresFoldsTableNameAndLoadsArrays(t *testing.T) {
	d := newDatabase(t, dbtest.Postgres, suite.CreateDatabase(t, dbtest.Postgres))
	d.exec("CREATE TABLE Posts (id int PRIMARY KEY, tags text[], same jsonb)")
	d.loadFile("Posts", `[{"id": 1, "tags": ["a \"b\"", null], "same": [1]}, {"id": 2, "tags": "{c}"}, {"id": 3}]`, args{"create": enabled, "key": "id"})
	d.expectEqual(d.queryRows("SELECT tags[1], cardinality(tags) AS n, same FROM Posts ORDER BY id"),
		`[{"tags":"a \"b\"","n":2,"same":"[1]"},{"tags":"c","n":1,"same":null},{"tags":null,"n":null,"same":null}]`)
}

func TestMySQLGeometryRoundTrip(t *testing.T) {
	d := newDatabase(t, dbtest.MariaDB, suite.CreateDatabase(t, dbtest.MariaDB))
	d.exec("CREATE TABLE t (p point); INSERT INTO t VALUES (point(1, 2))")
	d.loadFile("t", d.queryCSV("SELECT p FROM t"), nil)
	d.expectEqual(d.queryCSV("SELECT ST_Y(p) AS y FROM t"), "y\n2.0\n2.0\n")
}
