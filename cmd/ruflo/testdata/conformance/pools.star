# success
flow(pools = {"one": 1})
for i in range(4):
    step("alone-%d" % i, shell("mkdir lock; sleep 0.2; rmdir lock"), pool = "one")
for i in range(300):
    step("wide-%d" % i, shell(["echo", i]))
