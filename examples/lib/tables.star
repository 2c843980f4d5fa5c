"""Steps for CSV files. A library is any file of functions that declare steps."""

def clean(name, path):
    """Drops the header and the rows that have no amount."""
    return step(name, shell(["awk", "-F,", 'NR > 1 && $3 != ""', path]))

def total(name, path):
    """Adds up the third column."""
    return step(name, shell(["awk", "-F,", "{ sum += $3 } END { print sum + 0 }", path]))
