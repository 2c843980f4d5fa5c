def test_a_sick_host_rolls_back_those_before_it():
    result = simulate("deploy.star", signals = {"ship": True}, mocks = {
        "deploy/*/running": {"output": "1.3"},
        "deploy/web-2/health": {"exit_code": 1},
    })
    assert.eq(result.status, "failed")
    for host in ["web-1", "web-2"]:
        assert.eq(result.steps["deploy/%s/install/undo" % host].args["content"], "1.3")
    assert.eq(result.steps["deploy/web-3"].status, "blocked")

def test_nothing_is_deployed_without_a_yes():
    for signals in [{"ship": False}, {}]:
        assert.eq(simulate("deploy.star", signals = signals).steps["deploy"].status, "blocked")
