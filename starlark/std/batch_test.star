load("batch.star", "chunks", "in_batches", "rolling")

def test_chunks():
    assert.eq(chunks(range(5), 2), [[0, 1], [2, 3], [4]])
    assert.eq(chunks([], 2), [])
    assert.fails(lambda: chunks([1], 0), "at least 1")
    assert.fails(lambda: chunks("a\nb", 1), "not text")

def test_batches_of_a_steps_result():
    def count():
        found = step("find", shell("ls"))
        step("count", in_batches(found.lines, 2, lambda paths: shell(["wc"] + paths), collect = "json"))

    result = simulate(count, mocks = {"find": {"output": "a b\nc\nd"}, "count/batch-*": {"output": "7"}})
    assert.eq(result.steps["count/batch-0"].args["command"], ["wc", "a b", "c"])
    assert.eq(result.steps["count"].value, [7, 7])

def deploy():
    step("deploy", rolling(["a", "b", "c"], lambda host: shell(["restart", host]), size = 2, pause = "1h"))

def test_rolling_delays_between_groups():
    result = simulate(deploy)
    assert.eq(result.status, "success")
    assert.eq([name for name in result.steps], ["deploy", "deploy/a", "deploy/b", "deploy/pause-1", "deploy/c"])

def test_failure_stops_later_groups():
    result = simulate(deploy, mocks = {"deploy/a": {"error": "down"}})
    assert.eq([result.steps["deploy/" + host].status for host in ["a", "b", "c"]], ["failed", "success", "blocked"])
    assert.eq(result.status, "failed")

def test_undo_receives_item():
    action = rolling(["a", "b", "c"], lambda host: shell(["deploy", host]), undo = lambda host: shell(["restore", host]))
    steps = simulate(lambda: step("deploy", action), mocks = {"deploy/b": {"error": "down"}}).steps
    assert.eq([steps["deploy/%s/undo" % host].args["command"] for host in ["a", "b"]], [["restore", "a"], ["restore", "b"]])
