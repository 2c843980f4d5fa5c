# Takes one of two branches, by a result that exists only once the run has started.
#
#   ruflo run examples/branch.star
#   ruflo run examples/branch.star -p limit=100

limit = param("limit", default = 3, help = "the most lines that count as a small file")

count = step("count", shell("wc -l < data/sales-eu.csv"))

# count.json is a reference, so the comparison is made when count has ended.
large = count.json > limit
batches = step("load-in-batches", shell("echo loaded in batches"), when = large)
at_once = step("load-at-once", shell("echo loaded at once"), when = ~large)

# A skip propagates to dependants. "no_failure" joins the branches again.
step("finish", shell("echo done"), needs = [batches, at_once], run_on = "no_failure")
