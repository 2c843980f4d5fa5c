package db

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// columnCase is a column type with a JSON value that it would change, and one that it stores as expected.
type columnCase struct{ sqlType, rejected, accepted, expected string }

func (d database) checkColumns(cases []columnCase) {
	d.Helper()
	for _, c := range cases {
		d.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v " + c.sqlType + ")")
		accepted := `{"id": 1, "v": ` + c.accepted + "}\n"
		for _, options := range []args{nil, {"key": "id"}} {
			d.inserts.ExpectFailure(d.prepareLoad("t", accepted+`{"id": 2, "v": `+c.rejected+"}", options), "data, line 2")
		}
		d.loadFile("t", accepted, nil)
		exported := d.queryCSV("SELECT * FROM t")
		d.expectEqual(exported, "id,v\n1,"+c.expected+"\n")
		d.loadFile("t", exported, args{"key": "id"})
		d.expectEqual(d.queryCSV("SELECT * FROM t"), exported)
	}
}

func TestPostgresRejectsRounding(t *testing.T) {
	runOnPostgres(t, func(d database) {
		d.exec("CREATE DOMAIN price AS numeric(10, 2); CREATE DOMAIN net_price AS price; CREATE DOMAIN prices AS numeric(10, 2)[]")
		d.checkColumns([]columnCase{
			{"money", "0.125", "-1234.5", `"-$1,234.50"`},
			{"money", `"$0.125"`, `"$0.12"`, "$0.12"},
			{"money[]", "[1, 0.125]", "[0.12]", "{$0.12}"},
			{"numeric(10, 2)[]", "[1, 0.125]", "[0.12, null]", `"{0.12,NULL}"`},
			{"numeric(10, 2)[]", `"{{0.125}}"`, `"{0.120}"`, "{0.12}"},
			{"net_price", "0.125", "0.12", "0.12"},
			{"price[]", "[0.125]", "[0.12]", "{0.12}"},
			{"prices", "[0.125]", "[0.12]", "{0.12}"},
			{"numeric(5, -2)", "149", "1400", "1400"},
			{"numeric(5, -1)", "10.5", "0", "0"},
			{"interval(0)", `"1.6 s"`, `"2000 ms"`, "00:00:02"},
			{"interval day", `"1 day 2 hours"`, `"3 days"`, "3 days"},
			{"timetz(0)", `"10:00:00.5+01"`, `"10:00+01"`, "10:00:00+01"},
			{"date[]", `["2024-01-02 10:00"]`, `["2024-01-02"]`, "{2024-01-02}"},
			{"timestamp(0)[]", `["2024-01-02 10:00:00.5"]`, `["2024-01-02 10:00"]`, `"{""2024-01-02 10:00:00""}"`},
			{"varchar(3)", `"abc "`, `"äöü"`, "äöü"},
			{"varchar(3)[]", `["abc "]`, `["abc"]`, "{abc}"},
		})
	})
}

func TestMySQLRejectsCoercion(t *testing.T) {
	runOnMySQL(t, func(d database) {
		d.checkColumns([]columnCase{
			{"enum('10', '20', '1')", "2", "1", "1"},
			{"enum('a', 'b')", `" 2"`, `"b"`, "b"},
			{"set('10', '20')", "3", `"10,20"`, `"10,20"`},
			{"year", "24", "2024", "2024"},
			{"bit(8)", "1.5", "255", `\xff`},
			{"time", `"100:00:00.5"`, `"100:00:00"`, "100:00:00"},
			{"varchar(3)", `"abc "`, `"äöü"`, "äöü"},
		})
	})
}

func TestTextColumnRejectsInvalidUTF8(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (v text)")
		for _, val := range []value.Value{value.String("caf\xe9"), value.Bytes("\xff")} {
			d.inserts.ExpectFailure(args{"url": d.url, "table": "t", "rows": value.List{value.Dict{{Key: "v", Value: val}}}}, `rows[0], column "v"`)
		}
		d.expectEqual(d.queryCSV("SELECT count(*) AS n FROM t"), "n\n0\n")
	})
}

func TestDecimalsKeepEveryDigit(t *testing.T) {
	runOnAll(t, func(d database) {
		rows := d.parseJSON(`[{"id": 1, "v": 12345678901234567.89}, {"id": 2, "v": 0.5}]`)
		d.inserts.ExpectSuccess(args{"url": d.url, "table": "t", "create": enabled, "rows": rows})
		const expected = `[{"v":{"$decimal":["12345678901234567.89"]}}]`
		d.expectEqual(d.queryRows("SELECT v FROM t WHERE id = 1"), expected)

		limit, _ := value.ParseDecimal("1.50")
		d.expectEqual(d.queryCSV("SELECT id FROM t WHERE id + 0 > "+d.selectDialect("?", "$1", "?"), limit), "id\n2\n")
		long := rows.(value.List)[0].(value.Dict).Get("v")
		update := "UPDATE t SET v = " + d.selectDialect("?", "$1", "?") + " WHERE id = 2"
		if d.kind == dbtest.SQLite {
			d.execs.ExpectFailure(d.buildArgs(update, long), "args[0] has more digits")
			return
		}
		d.exec(update, long)
		d.expectEqual(d.queryRows("SELECT sum(v) AS v FROM t"), `[{"v":{"$decimal":["24691357802469135.78"]}}]`)
	})
}

func TestPostgresOutputSettingsAreOverridden(t *testing.T) {
	for _, kind := range []dbtest.Kind{dbtest.Postgres, dbtest.PgBouncer} {
		t.Run(string(kind), func(t *testing.T) {
			// The settings apply to new server sessions, so they are set before the first one.
			url := suite.CreateDatabase(t, kind)
			server, name, _ := strings.CutLast(url, "/")
			newDatabase(t, kind, server+"/postgres").exec(fmt.Sprintf("ALTER DATABASE %s SET extra_float_digits = 0; ALTER DATABASE %[1]s SET bytea_output = escape", name))
			d := newDatabase(t, kind, url)
			d.expectEqual(d.queryCSV("SELECT reset_val FROM pg_settings WHERE name = 'bytea_output'"), "reset_val\nescape\n")
			for range 2 {
				d.expectEqual(d.queryRows(`SELECT 1234567.9::real AS r, 0.1::float8 + $1 AS f, '\x00ff'::bytea AS b`, value.Float(0.2)),
					`[{"r":1234567.9,"f":0.30000000000000004,"b":{"$bytes":["AP8="]}}]`)
			}
			d.queryCSV("VACUUM pg_am")
		})
	}
}
