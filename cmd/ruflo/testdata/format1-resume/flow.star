# The flow of the runs "failed" and "parked" in the format 1 workspace beside it.
# Never change these files: the workspace holds their fingerprints.
#
# A run stores inputs, outputs and here() as absolute paths. /proc/self/cwd keeps
# those paths valid in every copy of the directory.
flow(workdir = "/proc/self/cwd", parallel = 1, env = {"STAGE": "test"})

mode = param("mode")
customer = param("customer", default = "O'Brien & Sons")
section = param("section", default = "reports/2026")
rate = param("rate", default = 0.07)
prices = json.decode(read_file("prices.json"))

def append_trace(name, **options):
    return shell(["sh", "-c", 'echo "$0" >>trace', name], **options)

def price_items(items):
    for item in items:
        step(item["name"], shell('echo price >>trace; echo "$1"', args = [item["price"]]))
        step(item["name"] + "-text", shell("echo price-text >>trace; echo %s" % item["price"]))
    if mode == "failed":
        step("gate", shell("test -e fixed && echo gate >>trace"))
    else:
        step("gate", wait_for("approve"))

copy = step("copy", shell("echo copy >>trace; cp words.txt %s.txt" % mode), inputs = "words.txt", outputs = mode + ".txt")
sort = step("sort", shell("echo sort >>trace; sort words.txt >sorted.txt"), inputs = "words.txt", outputs = "sorted.txt", cache = True)
count = step("count", shell("echo count >>trace; cat data/* | wc -l"), inputs = "data", cache = True)
script = step("script", shell(["sh", here("/proc/self/cwd/job.sh")]))
region = step("region", shell("echo region >>trace; echo $REGION " + env("REGION")))
words = step("words", file.read("words.txt"))
charge = step("charge", shell("echo charge >>trace; echo " + quote(customer) + " " + count.output), once = True)
greet = step("greet", shell('echo greet >>trace; echo "In {}" {} {}'.format(section, section, rate)))
fetch = step("fetch", http(secret("SERVICE_URL") + "/echo/" + section + "?rate=%s" % rate, query = {"customer": customer}))
post = step("post", http(secret("SERVICE_URL") + "/echo/" + mode, method = "POST", json = prices))
total = step("total", shell("echo total >>trace; echo %s" % prices[0]["price"], stdin = json.encode(prices)))
listing = step("listing", shell("echo listing >>trace; cat prices.json"))
amount = step("amount", shell("echo amount >>trace; echo " + str(listing.json[1]["price"])), once = True)
step("released", append_trace("released"), cleanup = lambda result: append_trace("released-cleanup"))
child = step("child", subflow("child.star", {"customer": customer, "price": listing.json[0]["price"]}))
finished = [copy, sort, script, region, words, charge, greet, fetch, post, total, amount, child]

if mode == "parked":
    finished.append(step("lease", shell("echo lease >>trace; echo lease-7"), cleanup = lambda result: append_trace("return-" + result.output)))
    finished.append(step("deploy", append_trace("deploy"), undo = append_trace("deploy-undo")))

items = step("items", call(price_items, listing.json), needs = finished)
step("report", shell('echo "report $*" >>trace', args = [
    charge.output, region.output, script.output, fetch.json["method"], child.steps["notify"].output,
]), inputs = [mode + ".txt", "sorted.txt"], needs = items)
