package main

import (
	"fmt"
	"os"
	"path/filepath"
)

const callChain = `
def increment(n):
    return n + 1

value = 0
for i in range(20000):
    value = step("s%d" % i, call(increment, value)).value
`

const callFan = `
def double(n):
    return 2 * n

def fan(count):
    return [step("s%%d" %% i, call(double, i)).value for i in range(count)]

step("total", call(lambda values: sum(values), step("fan", call(fan, %d)).value))
`

func benchFunctions(b *bench) error {
	dbos, err := b.buildBinary("cmd/bench/dbos")
	if err != nil {
		return err
	}
	dir, err := b.createWorkloadDir(map[string]string{
		"chain.star": callChain, "small.star": fmt.Sprintf(callFan, 10_000), "large.star": fmt.Sprintf(callFan, 100_000),
	})
	if err != nil {
		return err
	}
	database := filepath.Join(dir, "dbos")
	err = b.compareCandidates("chain of 20,000 function steps", dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "run", "chain.star"}},
		candidate{name: "DBOS on SQLite", command: []string{dbos, database, "20000"}, before: func() error { return os.RemoveAll(database) }, minSpeedup: 2})
	if err != nil {
		return err
	}
	return b.compareCandidates("run-time fan of 100,000 function steps", dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "run", "large.star"}, maxMegabytes: 400},
		candidate{name: "a fan of 10,000", command: []string{b.ruflo, "run", "small.star"}, maxSlowdown: 12})
}
