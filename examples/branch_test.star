# ruflo test examples/branch_test.star

def with_lines(count, **params):
    return simulate("branch.star", params = params, mocks = {"count": {"json": count}})

def test_a_large_file_is_loaded_in_batches():
    result = with_lines(4)
    assert.eq(result.steps["load-in-batches"].status, "success")
    assert.eq(result.steps["load-at-once"].status, "skipped")
    assert.eq(result.steps["finish"].status, "success")

def test_a_file_at_the_limit_is_loaded_at_once():
    result = with_lines(100, limit = 100)
    assert.eq(result.steps["load-in-batches"].status, "skipped")
    assert.eq(result.steps["load-at-once"].status, "success")

def test_a_failed_branch_does_not_finish():
    result = simulate("branch.star", mocks = {"count": {"json": 1}, "load-*": {"error": "disk full"}})
    assert.eq(result.status, "failed")
    assert.eq(result.steps["finish"].status, "blocked")
