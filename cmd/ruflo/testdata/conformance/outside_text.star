# failed, then failed
text, empty = param("text", "Q1 it's $5 *.csv"), param("empty", "")
step("parameter", shell("printf '<%%s>' %s %s" % (text, empty)))
step("function", call(lambda word: shell("printf '<%s>' " + word), text))
step("cached", shell("echo " + text), cache = True)
step("segment", shell(["echo", "data/" + empty]))
step("pipeline", shell("false | cat"))
