load("tables.star", "clean", "total")

def sum_up():
    total("total", clean("clean", "sales 2030.csv").output_file)

def test_the_total_is_of_the_cleaned_table():
    steps = simulate(sum_up, mocks = {"total": {"output": "12"}}).steps
    assert.eq(steps["clean"].args["command"][-1], "sales 2030.csv")
    assert.eq(steps["total"].args["command"][-1], steps["clean"].output_file)
    assert.eq(steps["total"].json, 12)

def test_no_total_of_a_table_that_could_not_be_cleaned():
    result = simulate(sum_up, mocks = {"clean": {"error": "no such file"}})
    assert.eq(result.steps["total"].status, "blocked")
