"""Manual approval of a run."""

def approval(signal, prompt, deadline = "1d", approvers = None):
    """Returns an action that succeeds only if a user approves before the deadline.

    The signal approves if its data is true or {"approved": true}, or if it has none. Any other data, or
    no signal, fails the step, so its dependents do not run. Its .value is the signal's data, and the
    "reason" of a rejection is included in the error. With approvers, only those users can answer.

    Example:
        approved = step("approve", approval("ship", "Ship 1.4 to production?", deadline = "4h"))
        # ruflo signal RUN ship
        # ruflo signal RUN ship --data '{"approved": false, "reason": "not today"}'
    """
    wait = wait_for(signal, prompt = prompt + " (To refuse, send false.)", approvers = approvers)
    return call(lambda: call(_judge, step("answer", wait, timeout = deadline).value))

def _judge(answer):
    verdict = answer.get("approved") if type(answer) == "dict" else answer
    if answer == None or type(verdict) == "bool" and verdict:
        return answer
    if type(verdict) != "bool":
        why = "the answer %s is neither true nor false" % json.encode(answer)
    elif type(answer) == "dict" and "reason" in answer:
        why = "refused: %s" % (answer["reason"],)
    else:
        why = "refused"
    fail(why + "; to ask again, resume with --rerun and this step's name")
