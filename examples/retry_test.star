# ruflo test examples/retry_test.star

def test_it_recovers_from_an_error_and_a_timeout():
    result = simulate("retry.star", mocks = {"connect": [{"exit_code": 1}, {"timed_out": True}, {"output": "connected"}]})
    assert.eq(result.status, "success")
    assert.eq(result.steps["report"].args["command"], ["echo", "it took", 3, "attempts"])
    assert.true(result.duration > 10 * time.second)

def test_it_gives_up_after_five_attempts():
    result = simulate("retry.star", mocks = {"connect": {"error": "connection refused"}})
    assert.eq(result.steps["connect"].attempts, 5)
    assert.eq(result.steps["report"].status, "blocked")
    assert.contains(result.error, "connection refused")
