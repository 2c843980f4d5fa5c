package main

import (
	"fmt"
	"strconv"
	"strings"
)

// growthWorkload is timed at three sizes. In flow and prepare, N is replaced with the size.
type growthWorkload struct {
	title string
	// minSize is the first size; the others are 10 and 100 times as large.
	minSize int
	flow    string
	// prepare is an untimed shell script. commands are ruflo subcommands, which are timed in order.
	prepare  string
	commands []string
}

var growthWorkloads = []growthWorkload{
	{title: "chain of functions", minSize: 300, flow: `
value = 0
for i in range(N):
    value = step("s%d" % i, call(lambda n: n + 1, value)).value
step("last", shell("true"), when = value > 0)
`, commands: []string{"validate", "graph", "graph --format mermaid", "run --dry-run", "run --id r", "show r", "show r --json", "logs r",
		"resume r --rerun last", "prune --keep 0"}},
	{title: "diamonds", minSize: 100, flow: `
top = step("top", call(lambda: 1))
for i in range(N):
    sides = [step("%s%d" % (side, i), call(lambda n: n, top.value)) for side in ["left", "right"]]
    top = step("join%d" % i, call(lambda a, b: (a + b) // 2, sides[0].value, sides[1].value))
`},
	{title: "layers of 100, each step with 100 needs", minSize: 1, flow: `
layer = []
for depth in range(N):
    layer = [step("s%d-%d" % (depth, i), call(lambda: 1), needs = layer) for i in range(100)]
`},
	{title: "rounds of a loop", minSize: 200, flow: `step("l", loop(lambda n: done(n) if n == N else n + 1, 1, limit = N))`},
	{title: "sleeps at once", minSize: 200, flow: `[step("s%d" % i, sleep("1ms")) for i in range(N)]`},
	{title: "chain of commands with shell syntax and references", minSize: 10, flow: `
word = "a"
for i in range(N):
    word = step("s%d" % i, shell("x='%s'; echo \"${x:0:1}\" | cat" % word)).output
`},
	{title: "MB of output with secrets to mask", minSize: 1, prepare: "echo TOKEN=hunter2hunter2 > .env",
		flow: `step("s", shell("head -c N000000 < <(yes \"a line with $T in it\")", env = {"T": secret("TOKEN")}))`, commands: []string{"run", "logs"}},
	{title: "loaded libraries", minSize: 20, prepare: `for i in $(seq N); do
  printf 'def f():\n    return %d\n' $i > lib$i.star
  printf 'load("lib%d.star", f%d = "f")\nstep("s%d", call(f%d))\n' $i $i $i $i >> flow.star
done`},
	{title: "small files: glob, copy, cache key, artifacts, delete", minSize: 20, prepare: "mkdir in; for i in $(seq N); do echo $i > in/$i; done", flow: `
copy = step("copy", file.copy(step("find", file.glob("in/*")).paths, "out/"))
keep = step("keep", shell('cp -r out "$RUFLO_OUT"'), needs = copy, cache = True, inputs = "in")
step("delete", file.delete(copy.paths), needs = keep)
`},
	{title: "rows through Python, SQLite and a function", minSize: 1000, flow: `
made = step("make", python(code = "print('id,name'); [print(i, 'name', sep=',') for i in range(N)]"))
loaded = step("load", db.insert("sqlite:d.db", "t", file = made.output_file, create = True))
step("count", call(len, step("read", db.query("sqlite:d.db", "select * from t"), needs = loaded).rows))
`},
}

// benchGrowth detects superlinear growth. Each size runs once, because quadratic growth has a ratio near 100 and linear
// growth near 10.
func benchGrowth(b *bench) error {
	for _, s := range growthWorkloads {
		fmt.Printf("\n%s: %d, %d and %d\n", s.title, s.minSize, 10*s.minSize, 100*s.minSize)
		if s.commands == nil {
			s.commands = []string{"run"}
		}
		seconds := make([][3]float64, len(s.commands))
		for i, size := range []int{s.minSize, 10 * s.minSize, 100 * s.minSize} {
			dir, err := b.prepareSizedWorkload(s.flow, s.prepare, size)
			for j := 0; j < len(s.commands) && err == nil; j++ {
				var measurement sample
				measurement, err = measureCommand(dir, append([]string{b.ruflo}, strings.Fields(s.commands[j])...))
				seconds[j][i] = measurement.elapsed.Seconds()
			}
			if err != nil {
				return fmt.Errorf("%s, %d: %w", s.title, size, err)
			}
		}
		for j, times := range seconds {
			b.checkLimit(fmt.Sprintf("%-24s %5.0f %5.0f %5.0f ms; large/medium ratio", s.commands[j], 1000*times[0], 1000*times[1], 1000*times[2]),
				times[2]/times[1], 15)
		}
	}
	return nil
}

// prepareSizedWorkload writes flow to a new directory and runs script there, both with N replaced by size.
func (b *bench) prepareSizedWorkload(flow, script string, size int) (string, error) {
	replacer := strings.NewReplacer("(N", "("+strconv.Itoa(size), " N", " "+strconv.Itoa(size))
	dir, err := b.createWorkloadDir(map[string]string{"flow.star": replacer.Replace(flow)})
	if err != nil {
		return "", err
	}
	return dir, runUntimed(dir, "env", "RUFLO="+b.ruflo, "RUFLO_DIR=.ruflo", "sh", "-c", replacer.Replace(script))
}
