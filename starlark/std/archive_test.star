load("archive.star", "checksum", "pack", "unpack", "verify")

def get_arguments(make):
    """Returns the script's arguments when the path is an earlier step's output."""
    result = simulate(lambda: step("it", make(step("name", shell("ls")).output)), mocks = {"name": {"output": "-a $b"}})
    assert.true("-a $b" not in result.steps["it"].args["command"])
    return result.steps["it"].args["args"]

def test_paths_are_passed_as_arguments():
    assert.eq(get_arguments(lambda path: pack("a.tgz", [path], dir = "src")), ["a.tgz", "src", "-a $b"])
    assert.eq(get_arguments(lambda path: pack(path, "one")), ["-a $b", ".", "one"])
    assert.eq(get_arguments(lambda path: unpack(path, "out")), ["-a $b", "out"])
    assert.eq(get_arguments(checksum), ["-a $b"])
    assert.eq(get_arguments(lambda path: verify(path, "ab")), ["-a $b", "ab"])
