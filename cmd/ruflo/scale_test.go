package main

import (
	"strings"
	"testing"
)

func TestWideFanAndLongChain(t *testing.T) {
	skipIfShort(t)
	p := newProject(t, map[string]string{"flow.star": `
def plus(a, b):
    return a + b

fan = [step("fan %d" % i, call(plus, i, 1)).value for i in range(50000)]
last = step("join", call(lambda values: sum(values), fan))
for i in range(10000):
    last = step("chain %d" % i, call(plus, last.value, 1))
step("total", file.write("total.txt", "%d" % last.value))
`})
	p.runRuflo(0, "run")
	if got := strings.TrimSpace(p.readFile("total.txt")); got != "1250035000" {
		t.Errorf("the total is %s", got)
	}
}
