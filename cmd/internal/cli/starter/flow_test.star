# "ruflo test" runs these. No command really runs: mocks stand in for results.

def test_the_name_reaches_the_greeting():
    result = simulate("flow.star", params = {"name": "tests"}, mocks = {"count": {"output": "2"}})
    assert.eq(result.status, "success")
    assert.eq(result.steps["greet"].args["command"], ["echo", "Hello, tests!"])

def test_a_single_word_is_not_reported():
    result = simulate("flow.star", mocks = {"count": {"output": "1"}})
    assert.eq(result.steps["report"].status, "skipped")
