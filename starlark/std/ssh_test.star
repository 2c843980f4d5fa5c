load("ssh.star", "ssh", "ssh_script")

def get_command(make):
    result = simulate(lambda: step("it", make(step("name", shell("ls")).output)), mocks = {"name": {"output": "a; b"}})
    return result.steps["it"].args["command"]

def test_words_are_quoted_for_the_remote_shell():
    words = get_command(lambda name: ssh("web-1", ["rm", name], options = ["-p", "22"]))
    assert.eq(words[:-1], ["ssh", "-p", "22", "-o", "BatchMode=yes", "--", "web-1"])
    assert.true(words[-1].endswith("; exec %s %s" % (quote("rm"), quote("a; b"))))

def test_script_receives_arguments():
    remote = get_command(lambda name: ssh_script("web-1", 'rm "$1"', args = [name]))[-1]
    assert.true(remote.endswith(" ".join([quote(word) for word in ['rm "$1"', "bash", "a; b"]])))

def test_data_in_script_is_rejected():
    assert.fails(lambda: ssh("web-1", "rm x"), "list of words")
    assert.fails(lambda: get_command(lambda name: ssh_script("web-1", "rm " + name)), "pass references in args")
