# Fetch orders from an API, clean them with a script, upsert them, and send a notification.
#
#   ruflo run examples/api_to_db.star     # a saved response, into out/shop.db
#   ruflo run examples/api_to_db.star -p db=postgres://me@localhost/shop
#   ruflo run examples/api_to_db.star -p api=https://example.com/orders -p hook=https://example.com/chat
#
# Run it twice: the key keeps each order in the table once.

flow(description = "Load an API's orders into a database", defaults = {"retries": 2, "retry_delay": 1})

# For a URL that contains a password, write database = secret("DB_URL") instead.
database = param("db", default = "sqlite:out/shop.db", help = "sqlite:PATH, postgres://... or mysql://...")
api = param("api", default = "", help = "Where to fetch the orders; empty uses data/orders.json")
hook = param("hook", default = "", help = "Where to post the summary; empty prints it")

raw = step("fetch", http(api) if api else file.read("data/orders.json"), timeout = "1m")
clean = step("clean", python("scripts/clean_orders.py", args = [raw.output_file]), retries = 0)
loaded = step("load", db.insert(database, "orders", file = clean.output_file, key = ["id"], create = True))
stored = step("count", db.query(database, "SELECT count(*) AS n FROM orders"), needs = loaded)

summary = "Loaded {} orders; the table has {}.".format(loaded.count, stored.rows[0]["n"])
step("notify", http(hook, json = {"text": summary}) if hook else shell(["echo", summary]))
