def test_the_best_region_comes_first():
    result = simulate("ranking.star", time = "2030-05-06T12:00:00Z", mocks = {
        "total-asia": {"output": "9"},
        "total-eu": {"output": "100"},
        "total-us": {"output": "20.5"},
    })
    assert.eq(result.steps["save"].args["path"], "out/ranking-2030-05-06.txt")
    assert.eq(result.steps["save"].args["content"], "eu 100\nus 20.5\nasia 9\n")
