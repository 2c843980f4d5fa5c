# Python idioms either work or produce a hint.
expect("%05d|%.2f|%-4s|%+d|%3x" % (42, 3.14159, "ab", 5, 255), "00042|3.14|ab  |+5| ff")
expect("{:03d}|{:.1f}|{:>4}|{:4}|{:4}|{n!r}".format(7, 2.25, "a", "b", 5, n = "x"), '007|2.2|   a|b   |   5|"x"')
expect([sum([1, 2.5]), sum([[1], [2]], []), round(2.5), round(2.675, 2), round(1250, -2)], [3.5, [1, 2], 2, 2.67, 1200])
expect(json.encode({"b": 1.0, "a": [1 << 70, "\x7f"]}), '{"b":1.0,"a":[1180591620717411303424,"\x7f"]}')
expect([json.decode('{"b": 1, "a": null}'), json.decode("{", default = 0)], [{"b": 1, "a": None}, 0])
expect(json.encode_indent([1], indent = " "), "[\n 1\n]")
expect([quote("a"), quote(""), quote("it's"), quote(3)], ["a", "''", "'it'\\''s'", "3"])
expect("%s" % run.time, "2030-05-06T07:08:09Z")
expect([run.id, run.flow, run.time.year, time.now() == run.time], ["run-1", "flow", 2030, True])
---
x = f"{1}" ### no f-strings
---
try: ### no try
    pass
---
import os ### no import
---
class A: ### no classes
    pass
---
x = "\d+" ### written raw
---
x = 1 is None ### write == None
---
x = 2 ** 3 ### math.pow
---
x = 1 < 2 < 3 ### do not chain
---
x = sum(i for i in [1]) ### no generator expressions
---
x = {1, 2} ### no set literals
---
x = ["a" "b"] ### not joined
---
def f(x: int): ### no type annotations
    pass
---
x = true ### True, False and None
---
x = "date +%Y %s" % 1 ### written %%
---
x = "${HOME} {}".format(1) ### written \{\{ and \}\}
---
x = "n" + 1 ### convert it with str
---
stpe("a", shell("true")) ### did you mean step
---
regions = []
x = regoins ### did you mean regions
---
helper() ### defined later in the file
def helper():
    pass
---
data.kep(1) ### did you mean .keep
---
def check():
    fail("no", "way") ### no way.*reached from \S*flow.star:\d+:1
check()
---
data = "x"
data.keep(1) ### a variable named data shadows
---
env = {"A": "1"}
x = env("HOME") ### a variable named env shadows
---
step("a", shell("true")
step("b", shell("true")) ### unclosed bracket
---
def f():
return 1 ### same indentation
---
expect(["{:,}".format(1234567), "{:>12,.2f}".format(-1234.5), "{:<6,d}|".format(999), "{:+,d}".format(1000)], ["1,234,567", "   -1,234.50", "999   |", "+1,000"])
expect([str(1200000.5), "%s" % 2.0, str(float("inf"))], ["1200000.5", "2.0", "+inf"])
expect([run.time.format(layout) for layout in ["20060102-150405", "2.1.2006", "Monday 3PM"]], ["20300506-070809", "6.5.2030", "Monday 7AM"])
---
x = "{:08,d}".format(1) ### is not supported
---
x = run.time.format("2024-01-31") ### is not a layout
---
x = run.time.format("report-v1-2006-01-02.csv") ### the digit of "v1"
---
x = run.time.format("2006/01/02/s3-export") ### the digit of "s3"
---
x = run.time.format("2006Q1") ### the digit of "Q1"
---
x = run.time.format("REPORT2-2006") ### the digit of "REPORT2"
---
expect([run.time.format(layout) for layout in ["Jan2", "3h4m5s", "2006-1-2T3:4", "2006年1月2日", "d02h15", "v2006"]], ["May6", "7h8m9s", "2030-5-6T7:8", "2030年5月6日", "d06h07", "v2030"])
---
flow(timezone = "Pacific/Honolulu")
expect([run.time.format("2006-01-02 15"), time.now().hour], ["2030-05-05 21", 21])
---
expect(["0" * 3, "1" + "2", "1." + "5", "1.25" < "1.50", "10" < "9", "2024-01-02" < "2024-1-1", "." * 2], ["000", "12", "1.5", True, True, True, ".."])
---
expect([sorted(["9.5", "10.5"]), max("9", "10"), "1" == 1, 1 in ["1"]], [["10.5", "9.5"], "9", False, False])
---
expect([round(n, -2) for n in [90071992547409931234, -1250, -1350, 1251]], [90071992547409931200, -1200, -1400, 1300])
---
fail("the account is frozen") ### frozen\n[^\n]*\n[^\n]*\^$
---
expect([int("   12\n"), float(" 1.5\r"), "a\r\nb\r\n".splitlines(), "a\r\nb".splitlines(True)], [12, 1.5, ["a", "b"], ["a\r\n", "b"]])
expect([type("a") == "string", type(1) in ("int", "float"), type(1) == type(2)], [True, True, True])
---
x = type("a") == str ### never returns str.*write "string"
---
x = type("a") != 'str' ### never returns 'str'.*write "string"
---
x = type(1) in ("float", int) ### never returns int.*write "int"
---
x = {**{}} ### dicts with \|
---
x = 2 ** 3 ### math.pow
---
[2, 1].sort() ### sorted\(items\)
---
x = json.loads("1") ### json.decode
---
x = max([], default = 0) ### items or
---
x = "a b".split(maxsplit = 1) ### by position
---
x = sum([True]) ### int\(\)
---
counts = {"a": 1}
for key in counts:
    counts[key] += 1 ### \.keys\(\)
