# The flow of the cluster storage beside it, which an earlier release wrote. Do not change either.
def trace(name, command = "true", **options):
    return shell('echo %s >>"$TRACE"; %s' % (name, command), **options)

runs = state.get("runs", 0)
build = step("build", trace("build", 'seq 2000; echo 21 >"$RUFLO_OUT/n"'), cache = True)
charge = step("charge", trace("charge", "echo paid >receipt.txt"), once = True, outputs = "receipt.txt")
child = step("child", subflow("child.star"), needs = charge)
check = step("check", trace("check", 'test "$1" != fail || test -n "${FIXED-}"', args = [param("mode")]), needs = [build, child])
approval = step("approval", wait_for("ok"), needs = check, when = param("mode") == "wait")
step(
    "report",
    shell(
        'echo "report $1 $(cat "$2/n") $(tail -n 1 "$3") $4 $5" >>"$TRACE"',
        args = [param("mode"), build.dir, build.output_file, child.steps["greet"].output, runs],
    ),
    needs = [check, approval],
    run_on = "no_failure",
)
step("count", state.set("runs", runs + 1))
