# success
data = step("data", shell(["echo", '{"total": 12345678901234567.89}']))
scaled = step("scaled", call(lambda total: [total + decimal("0.010"), type(total)], data.json["total"]))
text = step("text", shell("cat", stdin = yaml.encode({"total": scaled.value[0]})), when = data.json["total"] > 1000)
step("match", call(lambda found: found.group(1), re.search(r"\.(\d+)", text.output)))
step("count", shell(["echo", len(text.lines), "%.1f" % yaml.decode(text.output)["total"]]))
