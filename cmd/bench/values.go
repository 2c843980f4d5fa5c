package main

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
)

const growingLoop = `
def grow(rows):
    n = len(rows)
    if n == %[1]d:
        return done(rows)
    return rows + [{"id": n, "name": "user%%d" %% n, "email": "user%%d@example.com" %% n, "note": "x" * 50}]

step("collect", loop(grow, [], limit = %[1]d + 1))
`

// newFreshRun returns a candidate that runs flow in dir, in a new workspace of its own for each round.
func (b *bench) newFreshRun(name, dir, flow string, limits target) candidate {
	workspace := getWorkspacePath(dir, flow)
	return candidate{
		name: name, command: []string{"env", "RUFLO_DIR=" + workspace, b.ruflo, "run", flow}, target: limits,
		before: func() error { return os.RemoveAll(workspace) },
	}
}

func getWorkspacePath(dir, flow string) string { return filepath.Join(dir, flow+".workspace") }

func benchLoop(b *bench) error {
	dir, err := b.createWorkloadDir(map[string]string{"small.star": fmt.Sprintf(growingLoop, 300), "large.star": fmt.Sprintf(growingLoop, 3000)})
	if err != nil {
		return err
	}
	err = b.compareCandidates("loop of 3,000 rounds that carries a growing list", dir,
		b.newFreshRun("ruflo", dir, "large.star", target{}), b.newFreshRun("a loop of 300", dir, "small.star", target{maxSlowdown: 15}))
	var megabytes [2]float64
	for i, flow := range []string{"large.star", "small.star"} {
		if err == nil {
			megabytes[i], err = sumFileMegabytes(getWorkspacePath(dir, flow))
		}
	}
	if err == nil {
		b.checkLimit(fmt.Sprintf("%.2f MB of disk over %.2f MB", megabytes[0], megabytes[1]), megabytes[0]/megabytes[1], 15)
	}
	return err
}

func sumFileMegabytes(dir string) (megabytes float64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			megabytes += float64(info.Size()) / 1e6
		}
		return err
	})
	return megabytes, err
}

// generateRows returns a JSON list of count records of about 106 bytes.
func generateRows(count int) string {
	rows := make([]string, count)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"id": %[1]d, "name": "user%[1]d", "email": "user%[1]d@example.com", "amount": %.2[2]f, "active": %[3]t}`,
			i, float64(i*7919%100_000)/100, i%3 == 0)
	}
	return "[" + strings.Join(rows, ", ") + "]"
}

const itemFan = `
rows = step("read", shell("cat rows.json"))
for i in range(0, 190000, 190):
    step("s%%d" %% i, %s, needs = rows)
`

func benchJSONItems(b *bench) error {
	files := map[string]string{"rows.json": generateRows(190_000)}
	actions := [][2]string{{"commands", `shell(["true", %s])`}, {"functions", `call(lambda name: name.upper(), %s)`}}
	for _, action := range actions {
		files[action[0]+".star"] = fmt.Sprintf(itemFan, fmt.Sprintf(action[1], `rows.json[i]["name"]`))
		files[action[0]+"-literal.star"] = fmt.Sprintf(itemFan, fmt.Sprintf(action[1], `"user%d" % i`))
	}
	dir, err := b.createWorkloadDir(files)
	for i := 0; i < len(actions) && err == nil; i++ {
		kind := actions[i][0]
		err = b.compareCandidates("1,000 "+kind+" that each use one item of a 20 MB .json", dir,
			b.newFreshRun("ruflo", dir, kind+".star", target{}), b.newFreshRun("a fan of literals", dir, kind+"-literal.star", target{maxSlowdown: 2}))
	}
	return err
}

const (
	filterFlow = `
rows = step("read", shell("cat rows.json"))
step("filter", call(lambda rows: [row for row in rows if row["amount"] > 500], rows.json))
`
	filterScript = `
import json
with open("rows.json") as source, open("filtered.json", "w") as output:
    rows = json.load(source)
    json.dump([row for row in rows if row["amount"] > 500], output)
`
)

func benchJSONFilter(b *bench) error {
	dir, err := b.createWorkloadDir(map[string]string{"rows.json": generateRows(500_000), "filter.star": filterFlow, "filter.py": filterScript})
	if err != nil {
		return err
	}
	python := candidate{name: "Python", command: []string{"python3", "filter.py"}, maxSlowdown: 1}
	baseline, err := measureCommand(dir, python.command)
	if err != nil {
		return err
	}
	return b.compareCandidates("filter 500,000 JSON rows in a function", dir,
		b.newFreshRun("ruflo", dir, "filter.star", target{maxMegabytes: math.Floor(1.5 * baseline.megabytes)}), python)
}

func generateTests(count int) string {
	var source strings.Builder
	source.WriteString(`
def declare_steps(n):
    build = step("build", shell("make -j%d" % n))
    step("publish", shell("publish", args = [build.output]))
`)
	for i := range count {
		fmt.Fprintf(&source, `
def test_%[1]d():
    result = simulate(lambda: declare_steps(%[1]d), mocks = {"build": {"output": "v%[1]d"}})
    assert.eq(result.steps["publish"].args["args"], ["v%[1]d"])
`, i)
	}
	return source.String()
}

func benchTests(b *bench) error {
	dir, err := b.createWorkloadDir(map[string]string{"small_test.star": generateTests(300), "large_test.star": generateTests(3000)})
	if err != nil {
		return err
	}
	return b.compareCandidates("ruflo test with 3,000 tests in a file", dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "test", "large_test.star"}},
		candidate{name: "a file of 300", command: []string{b.ruflo, "test", "small_test.star"}, maxSlowdown: 12})
}
