# Fetches and cleans each region's sales in parallel, then merges them.
#
#   ruflo run examples/pipeline.star -p regions=eu,us
#   ruflo graph examples/pipeline.star

load("lib/tables.star", "clean", "total")

flow(description = "Fetch, clean and merge the regions' sales")

cleaned = []
for region in param("regions", default = ["eu", "us", "asia"]):
    # A real flow would fetch with http("https://..."). The rest stays the same.
    raw = step("fetch-" + region, file.read("data/sales-%s.csv" % region))
    cleaned.append(clean("clean-" + region, raw.output_file))

merged = step("merge", shell(["sort"] + [table.output_file for table in cleaned]))
amount = total("total", merged.output_file)
step("report", shell(["echo", "sales came to", amount.output]))
