package main

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
)

func TestDatabases(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	var suite dbtest.Suite
	defer func() {
		if err := suite.Stop(); err != nil {
			t.Error(err)
		}
	}()
	t.Run("example", func(t *testing.T) { suite.RunOnEach(t, testExampleIsIdempotent) })
	t.Run("kill", func(t *testing.T) { suite.RunOnEach(t, testKilledLoadRollsBack) })
	t.Run("password", func(t *testing.T) { suite.RunOnEach(t, testPasswordIsMasked) })
	t.Run("decimal", func(t *testing.T) { suite.RunOnEach(t, testDecimalsAreNumbers) })
}

// runQuery runs sql against url in a separate flow and returns the result as CSV.
func (p project) runQuery(url, sql string) string {
	p.t.Helper()
	p.writeFile("query.star", fmt.Sprintf(`step("save", file.copy(step("query", db.query(%q, %q)).output_file, "answer.csv"))`, url, sql))
	p.runRuflo(0, "run", "query.star")
	return p.readFile("answer.csv")
}

// startShopAPI starts a server that responds to GET with orders and sends each POST body to posted.
func startShopAPI(t *testing.T, orders string) (url string, posted <-chan string) {
	bodies := make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			bodies <- string(body)
		} else {
			_, _ = io.WriteString(w, orders)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, bodies
}

func testExampleIsIdempotent(t *testing.T, _ dbtest.Kind, url string) {
	p := copyExamples(t)
	p.runRuflo(0, "run", "api_to_db.star", "-p", "db="+url)
	api, posted := startShopAPI(t, strings.Replace(p.readFile("data/orders.json"), "19.9", "21.25", 1))
	p.runRuflo(0, "run", "api_to_db.star", "-p", "db="+url, "-p", "api="+api, "-p", "hook="+api)
	if got := <-posted; !strings.Contains(got, "Loaded 3 orders; the table has 3.") {
		t.Errorf("the hook received %s", got)
	}
	const expected = "id,customer,postcode,total\n1001,Café Müller,01067,21.25\n1003,\"Nuts, Bolts & Co\",80331,1250.05\n"
	if got := p.runQuery(url, "SELECT id, customer, postcode, total FROM orders WHERE id < 1004 ORDER BY id"); got != expected {
		t.Errorf("the table contains\n%s", got)
	}
}

// blockingTriggerSQL creates a trigger that blocks the insertion of order 30000 until the test releases it.
var blockingTriggerSQL = map[dbtest.Kind]string{
	dbtest.SQLite: `CREATE TRIGGER stall BEFORE INSERT ON orders WHEN new.id = 30000 BEGIN
		SELECT count(*) FROM gate, orders a, orders b, orders c; END`,
	dbtest.Postgres: `CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN WHILE EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN new; END';
		CREATE TRIGGER stall BEFORE INSERT ON orders FOR EACH ROW WHEN (new.id = 30000) EXECUTE FUNCTION stall()`,
	dbtest.MariaDB: `CREATE TRIGGER stall BEFORE INSERT ON orders FOR EACH ROW
		WHILE new.id = 30000 AND IS_FREE_LOCK('open') DO DO SLEEP(0.02); END WHILE`,
}

func testKilledLoadRollsBack(t *testing.T, kind dbtest.Kind, url string) {
	p := copyExamples(t)
	exec := func(sql string) {
		p.writeFile("exec.star", fmt.Sprintf(`step("exec", db.exec(%q, %q))`, url, sql))
		p.runRuflo(0, "run", "exec.star")
	}
	p.runRuflo(0, "run", "api_to_db.star", "-p", "db="+url)
	exec("CREATE TABLE gate (n int); INSERT INTO gate VALUES (1); " + blockingTriggerSQL[kind])
	before := p.runQuery(url, "SELECT * FROM orders ORDER BY id")

	var orders strings.Builder
	for id := range 30_001 {
		fmt.Fprintf(&orders, `,{"id": %d, "status": "paid", "total": 1, "placed": "2025-04-01T00:00:00Z", "customer": {"name": "%0100d", "postcode": "0"}}`, id, id)
	}
	api, _ := startShopAPI(t, `{"orders": [`+orders.String()[1:]+`]}`)
	loading := p.start("run", "api_to_db.star", "--id", "killed", "-p", "db="+url, "-p", "api="+api)
	p.requireCondition("rows have been written", func() bool {
		switch kind {
		case dbtest.Postgres:
			return p.runQuery(url, "SELECT count(*) AS n FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "n\n1\n"
		case dbtest.MariaDB:
			return p.runQuery(url, "SELECT count(*) AS n FROM information_schema.processlist WHERE state = 'User sleep'") == "n\n1\n"
		}
		info, err := os.Stat(strings.TrimPrefix(url, "sqlite:"))
		return err == nil && info.Size() > 500_000
	})
	loading.kill()

	// A database server detects the disconnected client only after the statement completes, so unblock it.
	exec(map[dbtest.Kind]string{
		dbtest.SQLite:   "DELETE FROM gate",
		dbtest.Postgres: "DELETE FROM gate",
		dbtest.MariaDB:  "DO GET_LOCK('open', 0); DROP TRIGGER stall",
	}[kind])
	if after := p.runQuery(url, "SELECT * FROM orders ORDER BY id"); after != before {
		t.Fatalf("the killed load left\n%.500s", after)
	}
	p.runRuflo(0, "resume", "killed")
	if got := p.runQuery(url, "SELECT count(*) AS n FROM orders"); got != "n\n30001\n" {
		t.Errorf("after the resume the count is %q", got)
	}
}

func testPasswordIsMasked(t *testing.T, kind dbtest.Kind, url string) {
	if kind == dbtest.SQLite {
		return // its URL has no password
	}
	const specialPassword = "p@ss/w#rd of mine"
	before, after, _ := strings.Cut(url, dbtest.Password)
	p := newProject(t, map[string]string{
		".env": "DB_URL=" + url + "\nRIGHT=" + dbtest.Password + "\nWRONG='" + specialPassword + "'\nBROKEN='" + before + specialPassword + after + "'\n",
		"flow.star": fmt.Sprintf(`
step("works", db.query(%[1]q + secret("RIGHT") + %[2]q, "SELECT 1"))
step("refused", db.query(%[1]q + secret("WRONG") + %[2]q, "SELECT 1"))
step("malformed", db.exec(secret("BROKEN"), "SELECT 1"))
step("no-table", db.query(secret("DB_URL"), "SELECT * FROM nowhere"))
step("table", db.exec(secret("DB_URL"), "CREATE TABLE t (n int)"))
step("quoted", db.insert(secret("DB_URL"), "t", rows = [{"n": secret("RIGHT")}]), needs = "table")
`, before, after),
	})
	running := p.start("run")
	output := p.waitForExit(running, 1) + running.stderr.String() + p.runRuflo(0, "show", "--json") + p.runRuflo(0, "logs")
	expected := map[string]string{"works": "", "table": "", "refused": "cannot connect", "malformed": "%2F", "no-table": "nowhere", "quoted": "is not a number"}
	for _, step := range p.showRun("last").Steps {
		if !strings.Contains(step.Error, expected[step.Name]) || (step.Error == "") != (expected[step.Name] == "") {
			t.Errorf("%s ended with %q", step.Name, step.Error)
		}
	}
	stored := []byte(output)
	err := filepath.WalkDir(filepath.Join(p.dir, ".ruflo"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			stored = append(stored, content...)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, secret := range []string{dbtest.Password, "rd of mine", "rd%20of%20mine"} {
		if index := bytes.Index(stored, []byte(secret)); index >= 0 {
			t.Errorf("a password is shown or stored: %q", stored[max(0, index-100):index+len(secret)])
		}
	}
}

func testDecimalsAreNumbers(t *testing.T, kind dbtest.Kind, url string) {
	if kind == dbtest.SQLite {
		return // its sum() is a float
	}
	p := newProject(t, map[string]string{"flow.star": fmt.Sprintf(`
DB = %q
created = step("create", db.exec(DB, "CREATE TABLE t (amount numeric(10, 2)); INSERT INTO t VALUES (1000.10), (0.20)"))
q = step("query", db.query(DB, "SELECT sum(amount) AS total, avg(amount) AS seconds FROM t"), needs = created)
text = step("format", call(lambda row: "%%s %%.1f" %% (row["total"], row["seconds"] + 1), q.rows[0]), when = q.rows[0]["total"] > 1000)
step("text", file.write("report.txt", text.value))
step("json", file.write("report.json", [q.rows[0]["total"]]))
`, url)})
	p.runRuflo(0, "run")
	if actual := p.readFile("report.txt") + p.readFile("report.json"); actual != "1000.30 501.2[1000.30]" {
		t.Errorf("the report is %q", actual)
	}
}
