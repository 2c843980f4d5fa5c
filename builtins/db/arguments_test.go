package db

import (
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var berlinMidnight = value.Time{Time: time.Date(2024, 6, 1, 0, 0, 0, 0, time.FixedZone("", 2*3600))}

func TestTimeCastToDateIsItsLocalDate(t *testing.T) {
	runOnAll(t, func(d database) {
		sql := d.selectDialect("SELECT date($1) AS a, date($1, '+1 day', '-1 day') AS b, $1 AS c",
			"SELECT $1::date AS a, date($1) AS b, ($1 - interval '0 s')::timestamp AS c", "SELECT date(?) AS a, CAST(? AS DATE) AS b, ? AS c")
		newYorkEvening := value.Time{Time: time.Date(2024, 6, 1, 23, 0, 0, 0, time.FixedZone("", -4*3600))}
		for at, utc := range map[value.Time]string{berlinMidnight: "2024-05-31 22:00:00", newYorkEvening: "2024-06-02 03:00:00"} {
			values := value.List{at, at, at}[:max(1, strings.Count(sql, "?"))]
			d.expectEqual(strings.ReplaceAll(d.queryCSV(sql, values...), `"`, ""), "a,b,c\n2024-06-01,2024-06-01,"+utc+"\n")
		}
	})
}

func TestTimeForDateColumnIsItsLocalDate(t *testing.T) {
	runOnKinds(t, []dbtest.Kind{dbtest.Postgres, dbtest.PgBouncer, dbtest.MariaDB, dbtest.MySQL}, func(d database) {
		bind := func(sql string) (string, []value.Value) {
			if sql = strings.ReplaceAll(sql, "?", d.selectDialect("", "$1", "?")); strings.Contains(sql, "$1") {
				return sql, value.List{berlinMidnight}
			}
			var values value.List
			for range strings.Count(sql, "?") {
				values = append(values, berlinMidnight)
			}
			return sql, values
		}
		sql, values := bind("CREATE TABLE t (n int, day date, at " + d.selectDialect("", "timestamp", "datetime") + `);
			INSERT INTO t VALUES (1, ?, ?), (coalesce(2, 0), ?, coalesce(?, ?));
			INSERT INTO t (at, n, day) SELECT ?, 3, ?;
			INSERT INTO t (n) VALUES (4); UPDATE t SET day = ?, at = ? WHERE n = 4 AND ? - INTERVAL '1' DAY < now()`)
		d.exec(sql, values...)
		sql, values = bind("SELECT day, at, count(*) AS n FROM t WHERE t.day = ? AND at = ? AND day BETWEEN ? AND ? AND day IN (?, ?) GROUP BY day, at")
		d.expectEqual(d.queryCSV(sql, values...), "day,at,n\n2024-06-01,2024-05-31 22:00:00,4\n")
	})
}

func TestSQLiteComparesTextWithComputedNumber(t *testing.T) {
	d := newDatabase(t, dbtest.SQLite, suite.CreateDatabase(t, dbtest.SQLite))
	d.exec("CREATE TABLE t (id int, n int, zip text); INSERT INTO t VALUES (1, 100, '00123'), (2, 7, '50'), (2, 3, '50')")
	for _, c := range []struct{ clause, text, expected string }{
		{"GROUP BY id HAVING sum(n) > ?", "50", "1"},
		{"GROUP BY id HAVING ? < coalesce(sum(n), 0)", "50.50", "1"},
		{"GROUP BY id HAVING count(*) = ?", "2", "2"},
		{"GROUP BY id HAVING avg(n) BETWEEN ? AND 200", "50", "1"},
		{"WHERE n * 2 > ?", "050", "1"},
		{"WHERE (SELECT count(*) FROM t) > ? AND id = 1", "2", "1"},
		{"WHERE id IN (SELECT id FROM (SELECT id, sum(n) AS total FROM t GROUP BY id) WHERE total > ?)", "50", "1"},
		{"WHERE id IN (WITH s AS (SELECT id, sum(n) AS total FROM t GROUP BY id HAVING total > ?) SELECT id FROM s)", "50", "1"},
		{"WHERE id IN (SELECT id FROM (SELECT id, row_number() OVER (ORDER BY n DESC) AS r FROM t) WHERE r <= ?)", "1", "1"},
		{"WHERE zip = ?", "00123", "1"},
		{"WHERE zip = ?", "50", "2"},
		{"WHERE n + 1 > 0 AND substr(zip, 1, 2) = ?", "50", "2"},
		{"WHERE coalesce(zip, 0) = ?", "50", "2"},
		{"WHERE coalesce(zip, n + 1000) = ?", "50", "2"},
		{"WHERE CASE WHEN id = 2 THEN zip ELSE n + 1000 END = ?", "50", "2"},
		{"WHERE iif(n > 0, zip, length(zip)) = ?", "50", "2"},
		{"WHERE iif(n > 0, n * 2, 0) > ?", "50", "1"},
		{"WHERE zip || '' < ?", "1", "1"},
		{"GROUP BY id HAVING max(zip) = ? AND sum(n) > 0", "50", "2"},
	} {
		if actual := d.queryCSV("SELECT DISTINCT id FROM t "+c.clause, value.String(c.text)); actual != "id\n"+c.expected+"\n" {
			t.Errorf("%s with %q returned %q", c.clause, c.text, actual)
		}
	}
	for _, clause := range []string{"WHERE n + 0 > $1 AND trim(zip) = $1", "GROUP BY id HAVING max(t.n) >= ?"} {
		d.queries.ExpectFailure(d.buildArgs("SELECT id FROM t "+clause, value.String("50")), "convert it with int()")
	}
	d.expectEqual(d.exec("SELECT 1; /* a comment */ DELETE FROM t WHERE abs(n) < ?; SELECT 2", value.String("5")), 1)
}

func TestCreatedKeyKeepsSignificantZeros(t *testing.T) {
	runOnAll(t, func(d database) {
		for keys, expected := range map[string]string{
			"1.10\n1.1\n":   `[{"k":"1.1"},{"k":"1.10"}]`,
			"1.0\n1\n":      `[{"k":"1"},{"k":"1.0"}]`,
			"10.50\n9.25\n": d.selectDialect(`[{"k":9.25},{"k":10.5}]`, "", ""),
			"10.0\n9.25\n":  d.selectDialect(`[{"k":9.25},{"k":10.0}]`, "", ""),
		} {
			if expected != "" {
				d.loadFile("t", "k\n"+keys, args{"create": enabled, "key": "k"})
				d.expectEqual(d.queryRows("SELECT k FROM t ORDER BY k"), expected)
				d.exec("DROP TABLE t")
			}
		}
	})
}
