# Geocodes and loads each file of orders that arrives in inbox/.

flow(
    name = "ingest",
    description = "Load a file of orders",
    triggers = [trigger.file("inbox/*.csv", param = "path", stable_for = "1s")],
    deadline = "2m",
)

def geocode_orders(text):
    # A stand-in for an API that allows two calls a second.
    lookup = """test -n "$1" || { echo "order $2 has no city" >&2; exit 1; }; echo "$2 $1" """
    return [
        step(order["id"], shell(lookup, args = [order["city"], order["id"]])).output
        for order in csv.decode(text)
    ]

orders = step("read", file.read(param("path")))
located = step("geocode", call(geocode_orders, orders.output), pool = "geocoder")
rows = step("format", call(lambda lines: "".join([line + "\n" for line in lines]), located.value))
step("load", shell("mkdir -p out && cat >> out/warehouse.txt", stdin = rows.value), pool = "warehouse")
