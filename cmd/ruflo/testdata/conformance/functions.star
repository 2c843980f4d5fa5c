# success
base = step("base", shell("echo 10"))

def leaf(i):
    return shell(["echo", i + 1])

def second(values):
    return [step("late-%d" % i, call(lambda v: v * 2, v)).value for i, v in enumerate(values)]

def fan(count):
    made = [step("leaf-%d" % i, call(leaf, base.json + i)) for i in range(count)]
    return call(second, [m.json for m in made])

def page(n):
    if n == 3:
        return done("end")
    return step("get", shell(["expr", n, "+", "1"])).json

step("total", call(lambda values: sum(values), step("fan", call(fan, 20)).value))
step("pages", loop(page, 0))
step("count", loop(lambda n: done(n) if n == 300 else n + 1, 0))
step("limit", loop(lambda n: n, 0, limit = 2), allow_failure = True)
files = step("files", call(lambda: [step("f%d" % i, shell(["echo", i])).output_file for i in range(3)]))
step("cat", call(lambda paths: shell(["cat"] + paths), files.value))
step("mark", state.set("at", base.json))
