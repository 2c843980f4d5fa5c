def one(action, **options):
    return lambda: step("a", action, **options)

def test_a_step_without_a_mock_succeeds_with_empty_output():
    a = simulate(one(shell("exit 1"))).steps["a"]
    assert.eq([a.status, a.output, a.lines, a.exit_code, a.stderr], ["success", "", [], 0, ""])
    assert.fails(lambda: a.json, 'of step "a"')

def test_output_may_be_given_as_json_or_lines():
    assert.eq(simulate(one(shell("x")), mocks = {"a": {"json": {"n": 1 << 70}}}).steps["a"].json, {"n": 1 << 70})
    assert.eq(simulate(one(shell("x")), mocks = {"a": {"lines": ["x", 2]}}).steps["a"].output, "x\n2")

def test_exit_codes_are_judged_by_ok_codes():
    mocks = {"a": {"exit_code": 3}}
    assert.eq(simulate(one(shell("x")), mocks = mocks).steps["a"].error, "exit code 3")
    assert.eq(simulate(one(shell("x", ok_codes = [3])), mocks = mocks).status, "success")

def test_statuses_are_retried_as_real_ones_are():
    flow = one(http("https://example.com"), retries = 2)
    assert.eq(simulate(flow, mocks = {"a": {"status_code": 404}}).steps["a"].attempts, 1)
    result = simulate(flow, mocks = {"a": [{"status_code": 429, "headers": {"retry-after": "600"}}, {}]})
    assert.eq([result.status, result.duration], ["success", 10 * time.minute])

def test_a_permanent_error_is_not_retried():
    assert.eq(simulate(one(shell("x"), retries = 2), mocks = {"a": {"error": "no", "permanent": True}}).steps["a"].attempts, 1)

def test_none_in_a_command_fails():
    def flow():
        skipped = step("a", shell("x"), when = False)
        step("b", shell(["echo", skipped.output]), run_on = "always")

    assert.contains(simulate(flow).steps["b"].error, "None")

def test_an_attempt_that_takes_too_long_times_out():
    result = simulate(one(shell("x"), timeout = "1m"), mocks = {"a": {"duration": "2m"}})
    assert.contains(result.error, "timed out after 1m")
    assert.eq(result.duration, time.minute)

def three_steps(**settings):
    flow(**settings)
    for name in ["a", "b", "c"]:
        step(name, shell("x"), cleanup = shell("y"))

MINUTE_EACH = {"*/cleanup": {}, "*": {"duration": "1m"}}

def test_steps_share_the_slots():
    assert.eq(simulate(lambda: three_steps(parallel = 2), mocks = MINUTE_EACH).duration, 2 * time.minute)

def test_a_timeout_a_cancel_and_fail_fast_stop_running_steps():
    for status, result in [
        ("failed", simulate(lambda: three_steps(timeout = 10), mocks = MINUTE_EACH)),
        ("cancelled", simulate(three_steps, mocks = MINUTE_EACH, cancel_after = 10)),
        ("failed", simulate(three_steps, mocks = MINUTE_EACH | {"b": {"error": "no", "duration": 10}}, fail_fast = True)),
    ]:
        assert.eq([result.status, result.duration], [status, 10 * time.second])
        assert.eq([result.steps["a"].status, result.steps["a/cleanup"].status], ["cancelled", "success"])

def test_only_picks_steps():
    assert.eq(list(simulate(three_steps, only = "b").steps), ["b", "b/cleanup"])

def test_a_wait_with_no_signal_and_no_deadline_is_left_waiting():
    result = simulate(one(wait_for("go", prompt = "Now?")))
    assert.eq([result.status, result.steps["a"].status, result.steps["a"].prompt], ["waiting", "waiting", "Now?"])

def test_each_signal_satisfies_one_wait():
    def flow():
        step("b", wait_for("go"), needs = step("a", wait_for("go")))

    result = simulate(flow, signals = {"go": [[1, 2], None]})
    assert.eq([result.status, result.steps["a"].value, result.steps["b"].value], ["success", [1, 2], None])
    assert.eq(simulate(flow, signals = {"go": 1}).steps["b"].status, "waiting")

def test_a_signal_after_the_deadline_is_too_late():
    assert.eq(simulate(one(wait_for("go"), timeout = "1h"), signals = {"go": struct(after = "2h")}).status, "failed")

def test_children_and_returned_actions_are_mocked():
    def fan(names):
        return [step(name, call(lambda n: shell(["cat", n]), name)).output for name in names]

    result = simulate(one(call(fan, ["x", "y"])), mocks = {"a/*": {"output": "any"}, "a/y": {"output": "own"}})
    assert.eq(result.steps["a"].value, ["any", "own"])
    assert.eq([args["command"] for args in result.steps["a/x"].calls], [["cat", "x"]])

def test_a_subflow_is_mocked_and_not_read():
    def flow():
        child = step("child", subflow("missing.star", params = {"n": 1}))
        step("use", shell(["echo", child.steps["build"].json["version"], child.steps["build"].ok]))

    result = simulate(flow, mocks = {"child": {"steps": {"build": {"json": {"version": 2}}}}})
    assert.eq(result.steps["child"].args["params"], {"n": 1})
    assert.eq(result.steps["use"].args["command"], ["echo", 2, True])

def test_inputs_come_from_the_test():
    def flow():
        words = [env("PATH", "unset"), env("REGION"), secret("KEY"), secret("OTHER"), run.time.year, time.now().year] + glob("*.csv")
        step("a", shell(["echo"] + words))
        step("keep", state.set("mark", state.get("mark") + param("by", default = 1)))

    result = simulate(flow, params = {"by": 2}, env = {"REGION": "eu", "KEY": "k"}, state = {"mark": 5}, time = "2031-02-03", globs = {"*.csv": ["x.csv"]})
    assert.eq(result.steps["a"].args["command"], ["echo", "unset", "eu", "k", "secret-OTHER", 2031, 2031, "x.csv"])
    assert.eq(result.state, {"mark": 7})
    assert.eq(time.now().year, 2024)

def test_mistakes_in_a_test_are_refused():
    for action, arguments, message in [
        (shell("x"), {"mocks": {"b*": {}}}, "matches no step"),
        (shell("x"), {"mocks": {"a": {"outptu": ""}}}, 'did you mean "output"'),
        (shell("x"), {"mocks": {"a": {"output": 3}}}, "expects string"),
        (shell("x"), {"mocks": {"a": "3"}}, "expected a dict"),
        (shell("x"), {"mocks": {"a": []}}, "empty list"),
        (shell("x"), {"mocks": {"a": {"output": "", "json": 1}}}, "only one"),
        (shell("x"), {"params": {"nope": 1}}, "nope"),
        (shell("x"), {"time": "soon"}, "not a time"),
        (call(lambda: 1), {"mocks": {"a": {"value": 2}}}, "is executed"),
        (wait_for("go"), {"mocks": {"a": {"value": 2}}}, "signals ="),
        (wait_for("approve"), {"signals": {"aprove": 1}}, 'did you mean "approve"'),
    ]:
        assert.fails(lambda: simulate(one(action), **arguments), message)
    assert.fails(lambda: simulate(lambda: shell("x")), "no step runs")

def test_a_mock_for_a_step_that_did_not_run_is_no_mistake():
    assert.eq(simulate(one(shell("x"), when = False, undo = shell("y")), mocks = {"a": {}, "a/undo": {}}).status, "success")

def test_assertions_fail_when_they_should():
    for wrong in [
        lambda: assert.eq(1, "1"),
        lambda: assert.ne([1], [1]),
        lambda: assert.true([]),
        lambda: assert.contains("abc", "d"),
        lambda: assert.fails(lambda: 1),
        lambda: assert.fails(lambda: fail("one"), "other"),
    ]:
        assert.fails(wrong, "^assert\\.\\w+ failed")
    assert.fails(lambda: assert.ne(secret("A"), 1), "reference")

def fan(count, pools, **options):
    def build():
        flow(pools = pools)
        for i in range(count):
            step("s%d" % i, http("https://example.com"), **options)

    return build

def test_pools_and_weights_are_simulated():
    mocks = {"*": {"duration": "1m"}}
    assert.eq(simulate(fan(6, {"db": 2}, pool = "db", timeout = "90s"), mocks = mocks).duration, 3 * time.minute)
    assert.eq(simulate(fan(6, {"db": 2, "cpu": 4}, pool = {"db": 1, "cpu": 3}), mocks = mocks).duration, 6 * time.minute)

def test_rates_are_simulated():
    assert.eq(simulate(fan(200, {"api": pool(8, rate = "50/m")}, pool = "api")).duration, 3 * time.minute)

def test_retry_after_pauses_the_pool():
    mocks = {"s0": [{"status_code": 429, "headers": {"retry-after": "600"}}, {}]}
    result = simulate(fan(2, {"api": 1}, pool = "api", retries = 1), mocks = mocks)
    assert.eq(result.steps["s1"].started - result.steps["s0"].started, 10 * time.minute)

def test_children_inherit_the_pool_and_set_the_key():
    def children(keys):
        for i, key in enumerate(keys):
            step(str(i), shell("x"), pool_key = key)

    def build(keys):
        flow(pools = {"tenant": pool(1, per_key = True)})
        step("all", call(children, keys), pool = "tenant")

    assert.eq(simulate(lambda: build(["a", "b", "a", 1]), mocks = {"all/*": {"duration": "1m"}}).duration, 2 * time.minute)
    assert.eq(simulate(lambda: build(list(range(100)) * 2), mocks = {"all/*": {"duration": "1m"}}).duration, 13 * time.minute)
    assert.contains(simulate(lambda: build([None])).error, "must set pool_key")
