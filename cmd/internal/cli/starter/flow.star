# A flow declares steps; ruflo runs them, in parallel where it can.
flow(description = "Greet someone, then measure and shout the greeting")

# Try: ruflo run -p name=you
name = param("name", default = "world", help = "who to greet")

# A list is a command and its arguments, with no shell in between.
greet = step("greet", shell(["echo", "Hello, " + name + "!"]))

# Using a step's result makes another step wait for it. These two run at once.
count = step("count", shell("wc -w", stdin = greet.output))
shout = step("shout", shell("tr a-z A-Z", stdin = greet.output), retries = 2)

# Results can decide whether a step runs.
step("report", shell(["echo", shout.output, "has", count.json, "words"]), when = count.json > 1)
