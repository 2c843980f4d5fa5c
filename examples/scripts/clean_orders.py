"""Turn the API's answer into CSV: one row for each order that was not cancelled."""

import csv
import json
import sys
from decimal import Decimal

with open(sys.argv[1], encoding="utf-8") as answer:
    orders = json.load(answer, parse_float=Decimal)["orders"]

sys.stdout.reconfigure(encoding="utf-8")
out = csv.writer(sys.stdout)
out.writerow(["id", "customer", "postcode", "total", "placed"])
for order in orders:
    if order["status"] != "cancelled":
        customer = order["customer"]
        out.writerow([order["id"], customer["name"].strip(), customer["postcode"], f"{order['total']:.2f}", order["placed"]])
