# failed, then success
def trace(text):
    return shell('echo "$1" >> trace', args = [text])

flow(on_failure = trace(run.error), on_success = trace("fine"))
kept = step("kept", trace("kept"))
order = step("order", shell("echo 42"), needs = kept, undo = lambda result: trace("refund " + result.output))
scratch = step("scratch", trace("scratch"), needs = order, cleanup = trace("cleanup"))
ship = step("ship", shell("test -e mended || { touch mended; exit 1; }"), needs = scratch)
step("after", trace("after"), needs = ship)
