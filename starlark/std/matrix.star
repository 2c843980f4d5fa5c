"""The Cartesian product of several parameters."""

def matrix(exclude = [], **axes):
    """Returns a dict for each combination of the axes' values. The last axis changes fastest.

    Args:
        exclude: dicts of some axes' values. A combination that matches one of them is omitted.

    Example:
        for build in matrix(os = ["linux", "darwin"], arch = ["amd64", "arm64"], exclude = [{"os": "darwin", "arch": "amd64"}]):
            step("build-" + label(build), shell(["./build", build["os"], build["arch"]]))
    """
    combinations = [{}]
    for axis, values in axes.items():
        if type(values) == "string":
            fail("the axis %s must be a list, such as [%r]" % (axis, values))
        combinations = [known | {axis: value} for known in combinations for value in values]
    for rule in exclude:
        for axis in rule:
            if axis not in axes:
                fail("exclude names %s, but the axes are %s" % (axis, ", ".join(axes.keys())))
    return [each for each in combinations if not any([each | rule == each for rule in exclude])]

def label(combination):
    """Joins a combination's values with dashes, for a step's name: "linux-arm64"."""
    return "-".join([str(value) for value in combination.values()])
