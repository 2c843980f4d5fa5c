# An order whose payment is retried three times. If it still fails, someone is
# alerted and decides: ship anyway, or abort and release the stock.
#
#   ruflo run examples/order.star
#
# Send the signal from another terminal, with true to ship or false to abort:
#
#   ruflo signal last decision --data true
#
# The wait outlives the process: kill the run, send the signal, "ruflo resume".

flow(description = "Take payment for an order, and ask a person if that fails")

order = param("order", default = "A-1001")
card = param("card", default = "declined", choices = ["good", "declined"], help = "how the stand-in payment behaves")

CHARGE = """
[ "$2" = good ] || { echo "the card was declined" >&2; exit 1; }
echo "charged for $1"
"""

# undo runs only if the run fails or is cancelled.
reserve = step(
    "reserve",
    shell(["echo", "reserved stock for", order]),
    undo = shell(["echo", "released stock for", order]),
)

charge = step(
    "charge",
    shell(CHARGE, args = [order, card]),
    needs = reserve,
    retries = 3,
    retry_delay = "100ms",
    backoff = 2,
    allow_failure = True,
)

alert = step("alert", shell(["echo", "payment failed:", charge.error]), when = ~charge.ok)
decision = step("decision", wait_for("decision", prompt = "Ship %s unpaid?" % order), needs = alert, timeout = "3d")

def settle(paid, answer):
    if paid:
        return "paid"
    if answer == True:
        return "on invoice"
    fail("the order was not approved")

terms = step("settle", call(settle, charge.ok, decision.value), run_on = "no_failure")
step("ship", shell(["echo", "shipped", order, terms.value]))
