# failed, then failed
def children():
    first = step("first", shell("echo first >> trace"))
    step("second", shell("echo second >> trace; false"), needs = first, once = True)

step("parent", call(children))
