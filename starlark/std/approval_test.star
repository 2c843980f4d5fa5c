load("approval.star", "approval")

def declare_release():
    step("ship", shell("ship"), needs = step("approve", approval("go", "Ship it?", deadline = "4h")))

def test_approved():
    result = simulate(declare_release, signals = {"go": {"approved": True, "by": "ops"}})
    assert.eq(result.steps["ship"].status, "success")
    assert.eq(result.steps["approve"].value["by"], "ops")

def test_rejected():
    result = simulate(declare_release, signals = {"go": {"approved": False, "reason": "not today"}})
    assert.eq(result.steps["ship"].status, "blocked")
    assert.contains(result.steps["approve"].error, "not today")

def test_only_true_approves():
    for answer in [{"approved": "false"}, {"approved": 1}, {}, "yes"]:
        assert.eq(simulate(declare_release, signals = {"go": answer}).steps["ship"].status, "blocked")

def test_timeout_without_signal():
    result = simulate(declare_release)
    assert.eq(result.steps["ship"].status, "blocked")
    assert.contains(result.steps["approve/answer"].error, "4h")

def test_boolean_and_empty_signals():
    for answer, status in [(True, "success"), (None, "success"), (False, "blocked")]:
        assert.eq(simulate(declare_release, signals = {"go": answer}).steps["ship"].status, status)

def test_only_approvers_answer():
    def declare():
        step("ship", shell("ship"), needs = step("approve", approval("go", "Ship it?", approvers = ["ann"])))

    for actor, status in [("ann", "success"), ("bob", "blocked")]:
        assert.eq(simulate(declare, signals = {"go": struct(value = True, actor = actor)}).steps["ship"].status, status)
