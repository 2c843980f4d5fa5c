# Summarizes the warehouse after each successful ingest, and every morning.

flow(
    name = "report",
    description = "Count the orders and their cities",
    schedule = "0 6 * * *",
    triggers = [trigger.flow("ingest")],
    deadline = "5m",
    expect_success_every = "25h",
)

# Both queries need the warehouse's one connection, so they take turns.
READ_ROWS = "mkdir -p out && touch out/warehouse.txt && cat out/warehouse.txt"
orders = step("orders", shell(READ_ROWS + " | wc -l"), pool = "warehouse")
cities = step("cities", shell(READ_ROWS + " | cut -d ' ' -f 2- | sort -u | wc -l"), pool = "warehouse")

summary = step("summarize", call(lambda *counts: "%d orders from %d cities\n" % counts, orders.json, cities.json))
step("publish", file.write("out/report.txt", summary.value))
