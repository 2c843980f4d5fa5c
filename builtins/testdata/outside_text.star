# Actions that contain outside text. outside_text.fingerprints has what store format 1 recorded for them.
load("@std/paths.star", "join")

plain, spaced, empty = param("plain", "a+b.csv"), param("spaced", "Q1 report"), param("empty", "")
default = env("RUFLO_TEST_UNSET", "-l -a")
source = step("source", shell("true"))
output = source.output

def count_bytes():
    return shell("wc -c " + plain + " " + captured)

captured = "x/" + plain + output

for index, action in enumerate([
    shell("cat " + plain),
    shell("cat '%s' %s" % (spaced, plain)),
    shell("cat '%s%s%s'" % (spaced, plain, spaced)),
    shell("cat %s %s" % (plain, output)),
    shell("cat \"%s\" %s%s x" % (spaced, empty, output)),
    shell("cat %s x" % empty),
    shell("cat %s/%sx" % (output, empty)),
    shell("cat %s %s" % (quote(spaced), quote(empty))),
    shell("cat %s a" % quote(plain + "/" + output)),
    shell("cat '%s'" % spaced.upper()),
    shell("cat " + " ".join(spaced.split())),
    shell("cat '%s'" % spaced.replace("report", plain)),
    shell("ls " + default),
    shell("echo '%s'" % json.encode({"name": plain})),
    shell("echo '%s'" % json.encode({"name": spaced})),
    shell("echo '%-12s' %r" % (plain, plain)),
    shell("echo " + json.decode('["a b", "%s"]' % plain)[0]),
    shell("echo %s %s" % (run.time, run.time.format("Jan 2 -0700"))),
    shell("echo $((%s + 1))" % param("count", "4")),
    shell(spaced),
    shell(spaced + empty),
    shell(plain + plain),
    shell(default),
    shell(["cat", plain, spaced, "x/" + spaced + empty, empty + "a", output + "/" + plain + "/" + empty + "x"]),
    shell(["cat", "x/" + empty + spaced] + source.lines),
    shell(["sh", "-c", "cat '%s' %s" % (spaced, plain)], args = [spaced + empty], workdir = spaced + "/" + empty + "x"),
    shell(["ssh", "web", "ls " + " ".join([quote(word) for word in [plain, spaced, empty, output]])]),
    shell(["ssh", "web", "bash -c " + quote("ls " + plain)]),
    python(code = "print('%s', '%s')" % (plain, spaced)),
    http("http://localhost/%s?q=%s&since=%s" % (plain, spaced, run.time)),
    http("http://localhost/?q=" + plain + empty, save_as = spaced + empty),
    db.query("sqlite:" + plain, "SELECT '%s', '%s'" % (plain, spaced)),
    file.glob(spaced + "/*"),
    file.glob(spaced),
    file.glob(output + "/" + spaced + "/" + plain),
    file.delete(spaced + "/"),
    file.delete([join("data", plain), output + "/" + "" + "x"]),
    file.copy(plain + empty, output + "/" + empty + spaced),
    call(count_bytes),
    call(len, output + "/" + plain + empty + spaced),
]):
    step("action-%d" % index, action)
