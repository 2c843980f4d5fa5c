# A decimal keeps its digits through JSON.
total = json.decode("12345678901234567.89")
expect([type(total), str(total), json.encode([total, decimal("1.50")])], ["decimal", "12345678901234567.89", "[12345678901234567.89,1.50]"])
expect(str([decimal(" 7.10 "), decimal(3), decimal(0.1), decimal(decimal("1e3"))]), "[7.10, 3, 0.1, 1000]")
---
# Arithmetic with ints and floats is exact.
d = decimal
expect(str([d("0.10") + 0.2, 1 - d("0.01"), d("19.99") * 3, 1.19 * d("100.00"), -d("1.50"), +d("1.50"), abs(d("-2.50"))]),
       "[0.30, 0.99, 59.97, 119.0000, -1.50, 1.50, 2.50]")
expect(str([d("10.00") / 4, 1 / d("8"), d("100") / d("0.5"), d("2") / 3, d("0.00") / 5]), "[2.50, 0.125, 200, 0.6666666666666666666666666666666667, 0.00]")
expect(str([d("7.5") // 2, d("-7.5") // 2, d("7.5") % 2, d("-7.5") % 2, 7 % d("-2.5")]), "[3, -4, 1.5, 0.5, -0.5]")
expect(str([sum([d("0.10")] * 3), d("12345678901234567.89") + 1]), "[0.30, 12345678901234568.89]")
expect([d("1.5") * float("inf"), time.hour / d("0.5")], [float("inf"), 2 * time.hour])
total = d("1.10")
total += 1
total *= 2
total -= 0.2
total /= 2
expect(str(total), "2.00")
---
# Comparison is numeric, at any depth.
d = decimal
expect([d("1000.01") > 1000, 19.99 == d("19.990"), d("2.0") == 2, 2 != d("2.0"), d("0.1") < 0.11, d("1") == None], [True, True, True, False, True, False])
expect([d("1e400") < float("inf"), d("1") > float("-inf"), d("1") == float("nan"), d("1") < float("nan")], [True, True, False, True])
expect([d("9007199254740993.0") == 9007199254740993, d("9007199254740993.0") == 9007199254740992.0], [True, False])
expect([[d("1.50")] == [1.5], (1, 2) < (1, d("2.5")), {"a": [1]} == {"a": [d("1.0")]}, struct(a = d("1.0")) == struct(a = 1)], [True] * 4)
expect([d("2.0") in [1, 2], 1.5 in (d("1.50"),), d("2.5") not in [2], d("2.0") in range(3), [1, d("2.0")].index(2)], [True, True, True, True, 1])
expect([bool(d("0.00")), bool(d("0.01"))], [False, True])
items = [1, d("2.0"), d("3.50")]
items.remove(2)
expect(str(items), "[1, 3.50]")
---
d = decimal
mixed = [d("10.25"), 3, 9.5, d("-1.00")]
expect(str([sorted(mixed), min(mixed), max(mixed), max(0, d("0.50"))]), "[[-1.00, 3, 9.5, 10.25], -1.00, 10.25, 0.50]")
expect(sorted([(d("1.0"), "b"), (1, "a")])[0][1], "a")
---
# Equal numbers are the same key.
d = decimal
rates = {0.19: "standard", 0: "exempt", (1, 1.5): "pair"}
expect([rates[d("0.190")], rates.get(d("0.00")), d("0.19") in rates, rates[(d("1.0"), d("1.50"))]], ["standard", "exempt", True, "pair"])
expect([len(set([d("1.50"), 1.5, d("1.5"), 2, d("2.00")])), dict([(d("1.50"), d("2.50"))])[1.5]], [2, d("2.50")])
expect(len(set([d("12345678901234567.89"), d("12345678901234567.890")])), 1)
members = set([1.5, 2])
members.remove(d("1.50"))
members.add(d("2.0"))
expect(list(members.union([d("2.00")])), [2])
---
d = decimal
expect([int(d("-7.9")), float(d("0.10")), round(d("2.5")), round(d("3.5")), math.floor(d("-0.5")), math.ceil(d("12345678901234567.1")), math.sqrt(d("2.25"))],
       [-7, 0.1, 2, 4, -1, 12345678901234568, 1.5])
expect(str([round(d("2.675"), 2), round(d("1.5"), 2), round(d("1250"), -2), round(d("0.009"), 1), round(d("-0.06"), 1)]), "[2.68, 1.50, 1200, 0.0, -0.1]")
---
d = decimal
expect("%.1f|%s|%d|%f|%08.2f|%-7.1f|%+.0f|%.2e|%x" % (d("12.35"), d("1.50"), d("7.9"), d("0.5"), d("-1.005"), d("2"), d("2.5"), d("12345.6"), d("255.0")),
       "12.4|1.50|7|0.500000|-0001.00|2.0    |+2|1.23e+04|ff")
expect("{:,.2f}|{}|{:>7}|{:.25f}|{:g}".format(d("12345678901234567.891"), d("1.50"), d("1.50"), d("0.1"), d("1.25")),
       "12,345,678,901,234,567.89|1.50|   1.50|0.1000000000000000000000000|1.25")
---
expect(param("ratio", type = "float", default = json.decode("0.10000000000000001")), 0.1)
step("a", shell("true"), timeout = decimal("1.5"))
---
x = decimal("9.50") == "9.50" ### cannot compare text with a number \(9.50\)
---
x = decimal("1") / 0 ### decimal division by zero
---
x = 1 % decimal("0.0") ### decimal division by zero
---
x = decimal("1,5") ### decimal\("1,5"\): not a finite decimal number
---
x = decimal(float("nan")) ### expects a finite number
---
x = decimal(None) ### expects a string or a number
---
x = float(decimal("1e400")) ### too large for a float
---
x = decimal("1.1")
for _ in range(100):
    x *= x ### the limit for a decimal
