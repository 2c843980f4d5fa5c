package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/db/dbtest"
)

const resetSalesSQL = `DROP TABLE IF EXISTS sales;
	CREATE TABLE sales (id bigint, customer text, city text, quantity integer, price numeric(10, 2), day date)`

func generateSalesCSV() string {
	var file strings.Builder
	file.WriteString("id,customer,city,quantity,price,day\n")
	random, cities := rand.New(rand.NewPCG(1, 2)), []string{"Lisbon", "Zürich", `"Washington, D.C."`, "Osaka"}
	for id := range 1_000_000 {
		fmt.Fprintf(&file, "%d,customer %d,%s,%d,%d.%02d,2024-%02d-%02d\n", id, random.IntN(100_000), cities[random.IntN(len(cities))],
			random.IntN(100), random.IntN(1000), random.IntN(100), 1+random.IntN(12), 1+random.IntN(28))
	}
	return file.String()
}

func benchSQLite(b *bench) error {
	return b.compareDatabase("SQLite", "sqlite:sales.db", 2.5,
		candidate{name: "sqlite3 .import", command: []string{"sqlite3", "sales.db", ".import --csv --skip 1 sales.csv sales"}},
		candidate{name: "sqlite3 -csv", command: []string{"sqlite3", "-csv", "sales.db", ".once export.csv", "SELECT * FROM sales"}})
}

func benchPostgres(b *bench) (err error) {
	server, err := dbtest.StartPostgres()
	if errors.Is(err, dbtest.ErrNotInstalled) {
		fmt.Printf("\nPostgreSQL is skipped: %v\n", err)
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	url, err := server.NewDatabase()
	if err != nil {
		return err
	}
	psql := func(command string) candidate {
		return candidate{name: `psql \copy`, command: []string{"psql", "-X", url, "-c", command}}
	}
	return b.compareDatabase("PostgreSQL", url, 1.3, psql(`\copy sales from sales.csv csv header`), psql(`\copy sales to export.csv csv header`))
}

// compareDatabase times loading a file into an empty table, and then exporting the table.
func (b *bench) compareDatabase(name, url string, limit float64, importer, exporter candidate) error {
	dir, err := b.createWorkloadDir(map[string]string{
		"sales.csv":   generateSalesCSV(),
		"reset.star":  fmt.Sprintf(`step("reset", db.exec(%q, %q))`, url, resetSalesSQL),
		"load.star":   fmt.Sprintf(`step("load", db.insert(%q, "sales", file = "sales.csv"))`, url),
		"export.star": fmt.Sprintf(`step("export", db.query(%q, "SELECT * FROM sales"))`, url),
	})
	if err != nil {
		return err
	}
	importer.before = func() error { return runUntimed(dir, b.ruflo, "run", "reset.star") }
	importer.maxSlowdown = limit
	err = b.compareCandidates("1,000,000 CSV rows into "+name, dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "run", "load.star"}, before: importer.before, maxMegabytes: 100}, importer)
	if err != nil {
		return err
	}
	dropExports := func() error { return os.RemoveAll(filepath.Join(dir, ".ruflo")) }
	err = b.compareCandidates("1,000,000 rows out of "+name, dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "run", "export.star"}, before: dropExports, maxMegabytes: 100}, exporter)
	return errors.Join(err, os.RemoveAll(dir))
}
