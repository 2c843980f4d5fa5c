package db

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/value"
)

func (d database) parseJSON(text string) value.Value {
	d.Helper()
	value, err := value.ParseJSON([]byte(text))
	d.inserts.RequireNoError(err)
	return value
}

func TestUpsertKeepsOmittedFields(t *testing.T) {
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, name varchar(9) NOT NULL, mail varchar(9))")
		const rows = `[{"id": 1, "name": "Ann"}, {"id": 2, "mail": "b@new"}, {"id": 3, "mail": null}, {"id": 4, "name": "Dan"}, {"id": 1}]`
		for _, load := range []args{{"url": d.url, "table": "t", "key": "id", "rows": d.parseJSON(rows)}, d.prepareLoad("t", rows, args{"key": "id"})} {
			d.exec("DELETE FROM t; INSERT INTO t VALUES (1, 'a', 'a@old'), (2, 'b', 'b@old'), (3, 'c', 'c@old')")
			d.expectEqual(d.inserts.ExpectSuccess(load).Fields.Get("count"), 5)
			d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY id"), "id,name,mail\n1,Ann,a@old\n2,b,b@new\n3,c,\n4,Dan,\n")
		}
		// No row sets the NOT NULL column, which only an insert requires.
		d.loadFile("t", "id,mail\n1,x\n3,y\n", args{"key": "id"})
		d.loadFile("t", "id\n2\n", args{"key": "id"})
		d.inserts.ExpectFailure(d.prepareLoad("t", "id,mail\n2,z\n5,z\n", args{"key": "id"}), "name")
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY id"), "id,name,mail\n1,Ann,x\n2,b,b@new\n3,c,y\n4,Dan,\n")
	})
}

func TestPartialUpsertsApplyInOrder(t *testing.T) {
	const keyCount, columnCount = 40, 8
	runOnAll(t, func(d database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, c0 int, c1 int, c2 int, c3 int, c4 int, c5 int, c6 int, c7 int)")
		random := rand.New(rand.NewPCG(3, 4))
		var stored [keyCount][columnCount]string
		for _, rowCount := range []int{500, 60} {
			var content strings.Builder
			for row := range rowCount {
				id := random.IntN(keyCount)
				fmt.Fprintf(&content, `{"id": %d`, id)
				for column := range columnCount {
					switch random.IntN(4) {
					case 0:
						stored[id][column] = fmt.Sprint(row)
						fmt.Fprintf(&content, `, "c%d": %d`, column, row)
					case 1:
						stored[id][column] = ""
						fmt.Fprintf(&content, `, "c%d": null`, column)
					}
				}
				content.WriteString("}\n")
			}
			d.loadFile("t", content.String(), args{"key": "id"})
		}
		expected := "id,c0,c1,c2,c3,c4,c5,c6,c7\n"
		for id, values := range stored {
			expected += fmt.Sprintf("%d,%s\n", id, strings.Join(values[:], ","))
		}
		d.expectEqual(d.queryCSV("SELECT * FROM t ORDER BY id"), expected)
	})
}
