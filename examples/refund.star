# Sends a large refund to a review. After a few runs, edit THRESHOLD, and
# replay lists the runs that would have taken the other branch.
#
#   ruflo run examples/refund.star -p order=A-1
#   ruflo run examples/refund.star -p order=A-2
#   ruflo run examples/refund.star -p order=A-3
#   ruflo replay examples/refund.star

THRESHOLD = 500

order = param("order", default = "A-1", choices = ["A-1", "A-2", "A-3"])

amount = step("amount", shell("grep {} data/refunds.txt | cut -d, -f2".format(order)))
large = amount.json > THRESHOLD
step("review", shell("echo review " + order), when = large)
step("pay", shell("echo pay " + amount.output), when = ~large)
