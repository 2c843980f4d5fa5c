# Using a reference as an evaluation-time value is an error.
a = step("a", shell("true"))
if a.ok: ### condition needs a value now, but .ok of step "a".*when = .*call\(fn
    pass
---
a = step("a", shell("true"))
while a.exit_code == 0: ### condition needs a value now
    pass
---
a = step("a", shell("true"))
x = not a.ok ### condition needs a value now
---
a = step("a", shell("true"))
x = a.output or "none" ### condition needs a value now
---
a = step("a", shell("true"))
x = 1 if a.ok else 2 ### condition needs a value now
---
a = step("a", shell("true"))
x = [s for s in [a] if s.ok] ### condition needs a value now
---
a = step("a", shell("true"))
x = all([a.ok]) ### condition needs a value now
---
a = step("a", shell("true"))
x = sorted([2, 1], reverse = a.ok) ### call\(fn
---
a = step("a", shell("true"))
if [a.output] == ["x"]: ### condition needs a value now
    pass
---
a = step("a", shell("true"))
if struct(x = {"k": a.output}) != struct(x = {"k": "x"}): ### condition needs a value now
    pass
---
a = step("a", shell("true"))
if "x" in [a.output]: ### condition needs a value now
    pass
---
a = step("a", shell("true"))
if a.output not in {"x": 1}: ### condition needs a value now
    pass
---
a = step("a", shell("true"))
if "ab".startswith(a.output): ### condition needs a value now
    pass
---
a = step("a", shell("true"))
for line in a.lines: ### not iterable.*call\(fn
    pass
---
a = step("a", shell("true"))
x, y = a.lines ### call\(fn
---
a = step("a", shell("true"))
n = range(len(a.lines)) ### range\(\) needs a value now.*call\(fn
---
a = step("a", shell("true"))
n = abs(a.json) ### abs\(\) needs a value now
---
a = step("a", shell("true"))
n = list("text " + a.output) ### list\(\) needs a value now
---
a = step("a", shell("true"))
x = hasattr(a.json, "get") ### needs a value now
---
a = step("a", shell("true"))
x = max([a.json, a.json]) ### needs a value now
---
a = step("a", shell("true"))
x = {a.output: 1} ### dict key.*needs a value now
---
a = step("a", shell("true"))
x = {"k": 1}[a.output] ### dict key.*needs a value now
---
a = step("a", shell("true"))
x = [1, 2][a.json] ### call\(fn
---
a = step("a", shell("true"))
["x", a.output].remove("x") ### remove compares values now
---
a = step("a", shell("true"))
x = ("echo " + a.output).upper() ### slicing or modifying formatted text.*call\(fn
---
a = step("a", shell("true"))
x = ("echo %s" % a.output)[:3] ### slicing or modifying formatted text
---
a = step("a", shell("true"))
x = "echo {}".format(a.output) % 3 ### slicing or modifying formatted text
---
a = step("a", shell("true"))
x = "echo " + a.output + 1 ### cannot be joined
---
a = step("a", shell("true"))
x = a.outptu ### step "a" has no field .outptu \(did you mean output\?\)
---
a = step("a", shell("true"))
x = a.stdout ### did you mean output
---
a = step("a", shell("true"))
x = a.value ### has no field .value.*its fields are output
---
a = step("a", shell("true"))
x = a.json.total ### read with \["total"\]
---
a = step("a", shell("true"))
x = a.output() ### not a function
---
a = step("a", shell("true"))
x = a == "success" ### step "a" itself is not a value
---
a = step("a", shell("true"))
x = "cat %s" % a ### itself is not a value.*\.output
---
a = step("a", shell("true"))
x = "cat " + a ### itself is not a value
---
a = step("a", shell("true"))
step("b", shell(["cat", a])) ### itself is not a value
---
a = step("a", shell("true"))
step("b" + a.output, shell("true")) ### a step's name needs a value now
---
a = step("a", shell("true"))
step("b", shell("true"), retries = a.json) ### required at evaluation time
---
a = step("a", shell("true"))
step("b", shell("true"), when = "x" + a.output) ### when must be bool
---
a = step("a", shell("true"))
step("b", shell("true"), when = a.exit_code == 0 & a.json == 1) ### bind tighter
---
a = step("a", shell("true"))
if secret("KEY"): ### the secret KEY is required, so a condition cannot test it
    pass
---
a = step("a", shell("true"))
# A handle is an evaluation-time value.
expect(bool(a) and a != None and a in [a] and a == a, True)
expect([a.output] == [], False)
expect(True and a.ok, a.ok)
