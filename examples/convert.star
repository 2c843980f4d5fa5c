# Convert every file of a directory, and next time only those that changed.
#
#   ruflo run examples/convert.star    # converts data/*.csv to out/tsv/
#   ruflo run examples/convert.star    # finds them all in the cache
#
# Edit a source or delete a result, and that file alone is converted again.

load("@std/paths.star", "with_extension")

folder = param("folder", default = "data", help = "Where the CSV files are").rstrip("/")

for source in glob(folder + "/**/*.csv"):
    target = "out/tsv/" + with_extension(source.removeprefix(folder + "/"), ".tsv")
    step(source, python("scripts/csv_to_tsv.py", args = [source, target]), inputs = source, outputs = target, cache = True)
