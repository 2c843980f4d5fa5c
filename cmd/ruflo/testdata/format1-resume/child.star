flow(workdir = "/proc/self/cwd")

reserve = step("reserve", shell("echo reserve >>trace; echo %s" % param("price", type = "float")), undo = shell("echo reserve-undo >>trace"))
step("notify", shell("echo notify >>trace; echo notified " + quote(param("customer"))), needs = reserve, once = True)
