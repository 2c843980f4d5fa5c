# failed, then failed
flow(timeout = "1s")
slow = step("slow", wait_for("never"))
step("always", shell("echo always >> trace"), needs = slow, run_on = "always")
