# Ranks the regions by their sales. It shares lib/tables.star with pipeline.star.
#
#   ruflo run examples/ranking.star
#   ruflo doc examples/lib/tables.star

load("@std/dates.star", "today")
load("@std/paths.star", "stem")
load("lib/tables.star", "clean", "total")

flow(description = "Rank the regions by their sales")

def ranking(totals):
    regions = sorted(totals, key = lambda region: -totals[region])
    return "".join(["%s %s\n" % (region, totals[region]) for region in regions])

totals = {}
for path in glob("data/sales-*.csv"):
    region = stem(path).removeprefix("sales-")
    totals[region] = total("total-" + region, clean("clean-" + region, path).output_file).json

ranked = step("rank", call(ranking, totals))
step("save", file.write("out/ranking-%s.txt" % today(), ranked.value))
