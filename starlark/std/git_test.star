load("git.star", "checkout")

def test_ref_is_an_argument_and_prompts_are_disabled():
    def build():
        step("source", checkout("https://example.com/site.git", "site", ref = param("ref")))

    given = simulate(build, params = {"ref": "v1; id"}).steps["source"].args
    assert.eq(given["args"], ["https://example.com/site.git", "site", "v1; id"])
    assert.eq(given["env"], {"GIT_TERMINAL_PROMPT": "0"})
