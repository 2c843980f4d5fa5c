# The flow of the stored workspace beside it. Neither is ever changed: they are
# what a user of format 1 has on disk.
def double(n):
    return step("double", shell("echo double >>trace; echo $(($1 * 2))", args = [n])).json

runs = state.get("runs", 0)
build = step("build", shell('echo build >>trace; echo 21 | tee "$RUFLO_OUT/n"'), cache = True)
doubled = step("compute", call(double, build.json))
approval = step("approval", wait_for("ok"), needs = doubled)
step("report", shell("echo $1 $2 $3 $4 >>trace", args = [param("who"), doubled.value, approval.value, runs]))
step("count", state.set("runs", runs + 1))
