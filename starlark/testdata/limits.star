# Without the limits, each case would exhaust memory or overflow the stack.
x = "x" * 1000000000 ### limit of 64 MB
---
x = 1000000000 * [0] ### limit of 64 MB
---
x = list(range(1000000000000)) ### limit of 64 MB
---
x = max(*range(1000000000000)) ### limit of 64 MB
---
[].extend(range(1000000000000)) ### limit of 64 MB
---
x = []
x += range(1000000000000) ### limit of 64 MB
---
x = ("x" * 100000).replace("x", "y" * 100000) ### limit of 64 MB
---
x = ("x" * 100000).replace("", "y" * 100000, 100000) ### limit of 64 MB
---
x = ("{0!r}" * 100000).format("y" * 1000000) ### limit of 64 MB
---
x = json.indent("[" * 900 + "]" * 900, indent = "x" * 1000000) ### limit of 64 MB
---
x = int("9" * 20000000) ### limit of 64 MB
---
t = ()
for _ in range(2000):
    t = (t,)
x = {t: 1} ### limit of 1,000 levels
---
t = ("x" * 1000000,)
for _ in range(60):
    t = (t, t)
x = {}.get(t) ### limit of 64 MB
---
x = ["x" * 1000000]
for _ in range(60):
    x = [x, x]
y = sorted(x) ### limit of 64 MB
---
x = ("x" * 100000).join(["y"] * 100000) ### limit of 64 MB
---
s = "x" * 30000000
while True:
    s += s ### limit of 64 MB
---
n = 3
while True:
    n *= n ### limit of 64 MB
---
r = step("a", shell("true")).json
while True:
    r = r + r ### limit of 64 MB
---
x = ["x" * 1000000]
for _ in range(60):
    x = [x, x]
s = str(x) ### limit of 64 MB
---
x = []
x.append(struct(x = x))
print(x) ### limit of 1,000 levels
---
x = []
for _ in range(2000):
    x = [x]
step("a", call(lambda: x)) ### limit of 1,000 levels
---
x = json.decode("[" * 1000000) ### 1,?000
---
def f():
    return f() ### limit of 5,000
f()
---
for i in range(1000000000000):
    break
expect(len(range(1000000000)), 1000000000)
---
x = step("a", shell("true")).json in range(1000000000000) ### limit of 64 MB
