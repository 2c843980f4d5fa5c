# Variable capture by function steps.
for region in ["eu", "us"]:
    step(region, call(lambda: region)) ### region changes after the step at .*call\(fn, region\)
---
def build():
    return [step(r, call(lambda: r)) for r in ["eu", "us"]] ### r changes after
build()
---
def helper():
    return limit ### limit changes after
limit = 1
step("a", call(lambda: helper()))
limit = 2
---
# Rebinding is detected even if the original value is restored.
def show():
    return mode ### mode changes after
for i, mode in enumerate(["a", "b", "a"]):
    step(str(i), call(show))
---
settings = {}
for i in range(2):
    settings["n"] = i ### frozen.*once a function passed to call
    step(str(i), call(lambda: settings["n"]))
---
for region in ["eu", "us"]:
    step(region, call(lambda region = region: region))
    step(region + "!", call(lambda r: r, region))
---
# The interpreter's Freeze does not terminate for these functions.
def outer():
    def even(n):
        return n == 0 or odd(n - 1)
    def odd(n):
        return n != 0 and even(n - 1)
    return [even]
table = outer()
step("a", call(lambda: table[0](4)))
---
a = step("a", call(lambda: a.value)) ### cycle: a -> a.*whose handle its function uses
---
def f(x):
    return x
step("a", call(f(1))) ### not call\(fn\(x\)\)
---
step("a", call(lambda x: x)) ### cannot be called with 0
---
step("a", call(lambda size: size, szie = 1)) ### did you mean size
---
step("a", call(lambda f: f, lambda: 1)) ### is not data
---
step("a", loop(lambda: 1, 0)) ### must accept one argument
---
step("a", loop(lambda x: x, 0, limit = 0)) ### limit must be between
