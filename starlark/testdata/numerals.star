# Tainted text cannot be used as a number or a bool.
x = env("RUFLO_TEST_UNSET", "1") == 1 ### cannot compare text with a number .*int\(\)
---
x = param("n", "0") != 0.0 ### cannot compare text with a number
---
x = param("n", "7") == 8 ### cannot compare text with a number
---
x = param("name", "x y") == 1 ### cannot compare text with a number
---
x = param("n", "") == 0 ### cannot compare text with a number
---
x = param("name", "ann") == True ### cannot compare text with a bool
---
x = param("n", "7") < 8 ### cannot compare text with a number
---
x = True != param("debug", "true") ### cannot compare text with a bool
---
x = param("port", "80") in [80, 443] ### cannot compare text with a number
---
x = 80 not in set(param("ports", ["80", "443"])) ### cannot compare text with a number
---
x = param("n", "3") * 2 ### cannot multiply text: "3" \* 2
---
x = 2 * param("n", "1 500") ### cannot multiply text
---
x = param("load", "1.5 10.5").split()[1] > "9" ### cannot order the strings "10.5" and "9"
---
x = param("month", "09") > "8" ### text order and numeric order disagree.*key = str
---
x = param("day", "20231201") >= "2024" ### text order and numeric order disagree
---
x = param("id", "99999999999999999999") < "100000000000000000000" ### text order and numeric order disagree
---
x = sorted(param("prices", ["9.50", "10.25"])) ### cannot order the strings "10.25" and "9.50".*key = float
---
x = sorted(param("ids", ["9", "10"])) ### cannot order the strings
---
rows = param("rows", [{"price": "9.50"}, {"price": "10.25"}])
x = sorted(rows, lambda row: (0, row["price"])) ### cannot order the strings
---
rows = param("rows", [{"id": "9"}, {"id": "10"}])
x = max(rows, key = lambda row: row["id"]) ### cannot order the strings
---
x = min(*param("prices", ["-1.0", "-2.0"])) ### cannot order the strings
---
prices, n = param("prices", ["9.50", "10.25"]), param("n", "3")
expect([sorted(prices, key = float), sorted(prices, key = str), max(prices, key = decimal)], [["9.50", "10.25"], ["10.25", "9.50"], "10.25"])
expect(sorted(prices[:1] + ["9.75"], reverse = True), ["9.75", "9.50"])
expect([n == "3", int(n) == 3, n == None, n in [3, "3"], n + n, str(n) < "10", "".join([n] * 2)], [True, True, False, True, "33", False, "33"])
expect([day for day in param("days", ["20231201", "20240102"]) if day[:4] >= "2024"], ["20240102"])
---
# String literals keep Starlark's behavior.
expect(["1" == 1, "0" * 3, "10" < "9", sorted(["9", "10"]), sorted([2, 1], key = None)], [False, "000", True, ["10", "9"], [1, 2]])
---
x = sorted([1, "a"]) ### string < int not implemented
