# The smallest flow with two steps: the second uses what the first printed.
#
#   ruflo run examples/hello.star -p name=you

name = param("name", default = "world", help = "who to greet")

greet = step("greet", shell(["echo", "Hello, " + name + "!"]))
step("shout", shell("tr a-z A-Z", stdin = greet.output))
