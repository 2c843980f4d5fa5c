package main

const pooledParentFlow = `step("sub", subflow("child.star"), pool = "one")`

func testOverlapDeadlock(p poolTest) {
	p.writeFile("parent.star", pooledParentFlow)
	p.writeFile("child.star", `flow(overlap = "queue")
first = step("prepare", shell("echo $RUFLO_RUN_ID >>trace; `+waitForGoFile+`"))
if param("load", False):
    step("load", shell("true"), needs = first, pool = "one")`)
	ahead := p.start("run", "child.star", "-p", "load=true", "--id", "ahead")
	p.waitForTrace("ahead")
	parent := p.start("run", "parent.star", "--id", "parent")
	p.waitForPool("one", "parent", "")
	p.writeFile("go", "")
	p.waitForExit(parent, 1)
	p.expectMessages(parent, "deadlock: step sub of run parent holds pool one", "step load of run ahead")
	p.waitForExit(ahead, 0)
	p.runRuflo(0, "resume", "parent")
}

func testParkedDeadlock(p poolTest) {
	if p.address != "" {
		return // on a cluster, a child run continues without its parent
	}
	p.writeFile("parent.star", pooledParentFlow)
	p.writeFile("child.star", `flow(overlap = "queue")
step("ask", wait_for("go"))`)
	p.runRuflo(3, "run", "parent.star", "--id", "parked", "--no-wait")
	second := p.start("run", "parent.star", "--id", "second")
	p.waitForPool("one", "second", "")
	p.runRuflo(0, "signal", "parked", "go", "--data", "true")
	p.runRuflo(0, "resume", "parked")
	p.waitForExit(second, 1)
	p.expectMessages(second, "deadlock: step sub of run second holds pool one", "step sub of run parked")
}

// A hook needs no permit of its owner's pool, but a step that it declares may take one.
func testPoolsWithHooks(p poolTest) {
	p.writeFile("hooks.star", `def clean_up(owner):
    step("pooled", shell("echo pooled >>trace"), pool = "one")
first = step("first", shell("true"), pool = "one", cleanup = shell("echo unpooled >>trace"))
other = step("other", shell("true"), cleanup = clean_up)
step("second", shell("echo second >>trace; until [ -e continue ]; do sleep .1; done"), needs = [first, other])`)
	hooks := p.start("run", "hooks.star", "--id", "hooks")
	p.waitForTrace("second")
	holder := p.start("run", "hold.star", "--id", "holder")
	p.waitForTrace("second holder")
	p.writeFile("continue", "")
	p.waitForTrace("second holder unpooled")
	p.waitForPool("one", "holder", "hooks")
	p.writeFile("go", "")
	p.waitForExit(hooks, 0)
	p.waitForExit(holder, 0)
	p.waitForTrace("second holder unpooled pooled")
}
