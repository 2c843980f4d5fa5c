# Invalid calls of step() and flow().
step("a", shell("true"))
step("a", shell("true")) ### already a step named "a", declared at \S*flow.star:2:1
---
for i in range(2):
    step("a", shell("true")) ### runs more than once
---
step("build", shell("true"))
step("b", shell("true"), needs = ["biuld"]) ### no step named "biuld" \(did you mean build\?\)
---
step("a", shell("true"), needs = "c") ### cycle: a -> c -> b -> a
step("b", shell("true"), needs = "a")
step("c", shell("true"), needs = "b")
---
shell("make") ### no step runs it
---
[data.keep(i) for i in range(2)] ### no step runs it
---
x = shell("date").output ### no result until a step runs it
---
step("a", "make") ### write shell\("make"\)
---
step("a", lambda: 1) ### write call\(lambda\)
---
step(shell("make")) ### expects a name, an action
---
step("", shell("true")) ### cannot be empty
---
step("a\nb", shell("true")) ### control characters
---
step("a" * 1001, shell("true")) ### 1,000 bytes
---
step("a", shell("true"), retrys = 1) ### did you mean retries
---
step("a", shell("true"), depends_on = "b") ### did you mean needs
---
step("a", shell("true", timeout = 3)) ### timeout is an option of a step
---
step("a", shell()) ### requires the argument command
---
step("a", shell(3)) ### must be string or list, not the int 3
---
step("a", shell("x", command = "y")) ### got command twice
---
step("a", data.keep({1: 2})) ### requires string keys
---
step("a", sleep("soon")) ### not a duration
---
step("a", shell("true"), when = "yes") ### when must be bool
---
step("a", shell("true"), when = None) ### when must be bool
---
step("a", shell("true"), run_on = "failed") ### "no_failure", "any_success", "failure", "always"
---
step("a", shell("true"), timeout = 0) ### None means no limit
---
step("a", shell("true"), retries = -1) ### between 0 and
---
step("a", shell("true"), backoff = 0.5) ### 1 or more
---
step("a", shell("true"), inputs = [3]) ### a path in inputs must be string
---
flow(pools = {"database": 1})
step("a", shell("true"), pool = "databse") ### did you mean database
---
step("a", shell("true"), once = True, sensitive = True) ### both once and sensitive
---
step("a", shell("true"), once = True, retries = 1) ### cannot have retries
---
step("a", shell("true"), cache = True, cleanup = shell("true")) ### cannot be cached
---
step("a", shell("true"), undo = shell("true")) ### has the same name
step("a/undo", shell("true"))
---
flow(on_failure = shell("true")) ### has the same name
step("on_failure", shell("true"))
---
flow()
flow() ### only once
---
flow("name") ### only keyword arguments
---
flow(shedule = "@daily") ### did you mean schedule
---
flow(schedule = "0 0 30 2 *") ### schedule
---
flow(timezone = "Europe/Pariss") ### unknown time zone
---
flow(overlap = "wait") ### "allow", "skip", "queue"
---
flow(defaults = {"needs": "a"}) ### has no option needs
---
flow(pools = {"db": 0}) ### size of pool db
---
flow(keep = "30") ### keep must be int
---
a = step("a", shell("true"))
flow(env = {"X": a.output}) ### cannot depend on a step's result
---
since = state.get("since")
flow(name = "other") ### move flow\(\) above it
---
x = env("RUFLO_TEST_UNSET") ### is not set
---
x = param("region") ### pass it with -p region=VALUE
---
x = param("n", default = "x", type = "int") ### must be an integer
---
x = param("n", default = 1, type = "str") ### "string", "int"
---
x = read_file("*.csv") ### paths are literal
---
load("flow.star", "x") ### load each other
---
load("missing.star", "x") ### cannot read \S*missing.star: no such file
