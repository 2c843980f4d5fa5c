flow(pools = {"db": 2, "api": pool(rate = "10 / 15m"), "tenant": pool(1, per_key = True)}, defaults = {"pool_key": "a"})
step("a", shell("a"), pool = {"db": 2, "api": 1, "tenant": 1})
step("b", shell("b"), pool = "db")
expect(pool(8, rate = "500/60s"), pool(8, rate = "500/m"))
---
flow(pools = {"db": 2})
step("a", shell("a"), pool = {"db": 3}) ### weight of pool db is 3, but the pool grants at most 2
---
flow(pools = {"db": 2})
step("a", shell("a"), pool = {"db": 0}) ### the weight of pool db must be between 1
---
flow(pools = {"db": 2})
step("a", shell("a"), pool = {"db": 1, "dbb": 1}) ### there is no pool "dbb"
---
step("a", shell("a"), pool = ["db"]) ### pool must be
---
step("a", shell("a"), pool = pool(2)) ### pool
---
flow(pools = {"tenant": pool(1, per_key = True)})
step("a", shell("a"), pool = "tenant") ### must set pool_key
---
flow(pools = {"db": 2})
step("a", shell("a"), pool = "db", pool_key = "x") ### pool_key has no effect
---
a = step("a", shell("a"))
step("b", shell("b"), pool_key = a.output) ### cannot be a reference
---
flow(overlap = "allow", overlap_key = 7) ### overlap_key has no effect
