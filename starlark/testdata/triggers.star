# Triggers, lists of schedules and wait_until().
flow(schedule = ["@daily", "0 0 30 2 *"]) ### schedule "0 0 30 2 \*": it never fires
---
flow(schedule = ["@daily", 5]) ### schedule must be string
---
flow(schedule = [], triggers = [])
---
flow(triggers = ["inbox/*.csv"]) ### list of triggers
---
flow(triggers = [trigger.flow("flow")]) ### flow triggers itself
---
trigger.flow() ### at least one flow
---
trigger.flow("orders.star") ### names of flows
---
trigger.flow("orders", status = "sucess") ### did you mean success
---
flow(triggers = [trigger.flow("a", "b"), trigger.flow("b", "a")]) ### same trigger twice
---
trigger.file("") ### empty
---
trigger.file(env("UNSET_DIRECTORY", "") + "/*.csv") ### pattern: .*empty
---
trigger.file("*.csv", stable_for = "soon") ### stable_for
---
trigger.webhook("plain text") ### must be a secret
---
trigger.webhook(secret("HOOK"), scheme = "githb") ### did you mean github
---
trigger.webhook(secret("HOOK"), type_param = "type") ### requires scheme = "github"
---
trigger.poll("ls", runs = lambda result: {}) ### must be an action
---
trigger.poll(shell("ls")) ### runs must be a function
---
trigger.poll(shell("ls"), every = 0, runs = lambda result: {}) ### more than zero
---
trigger.poll(subflow("a.star"), runs = lambda result: {}) ### cannot use subflow
---
first = step("first", shell("ls"))
trigger.poll(shell("ls"), runs = lambda result: {first.output: {}}) ### cannot use the step first
---
polls = [trigger.poll(shell(command), runs = lambda result: {}) for command in ["a", "b"]]
flow(triggers = polls) ### two polls have the same name
---
flow(triggers = [trigger.poll(shell(command), runs = lambda result: {}, name = command) for command in ["a", "b"]])
---
wait_until("test -e ready") ### must be an action
---
wait_until(shell("ls"), "1m") ### check must be a function
---
wait_until(shell("ls"), every = "0s") ### more than zero
---
step("wait", wait_until(shell("ls")), cache = True) ### cache has no effect on wait_until
---
step("wait", wait_until(shell("ls"))).output ### has no field .output
