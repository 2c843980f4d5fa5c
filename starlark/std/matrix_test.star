load("matrix.star", "label", "matrix")

def test_every_combination_in_order():
    assert.eq([label(each) for each in matrix(os = ["linux", "darwin"], go = [25, 26])], ["linux-25", "linux-26", "darwin-25", "darwin-26"])

def test_exclude_matches_on_the_axes_that_it_names():
    found = matrix(a = [1, 2], b = [3, 4], exclude = [{"a": 1}, {"b": 3, "a": 2}])
    assert.eq(found, [{"a": 2, "b": 4}])

def test_invalid_arguments():
    assert.fails(lambda: matrix(os = "linux"), "must be a list")
    assert.fails(lambda: matrix(os = ["linux"], exclude = [{"so": "linux"}]), "exclude names so")
