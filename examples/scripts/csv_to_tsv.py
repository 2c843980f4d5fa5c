"""Rewrites a comma-separated file with tabs: csv_to_tsv.py SOURCE TARGET."""

import csv
import sys

with open(sys.argv[1], newline="", encoding="utf-8-sig") as source, open(sys.argv[2], "w", newline="", encoding="utf-8") as target:
    csv.writer(target, delimiter="\t", lineterminator="\n").writerows(csv.reader(source))
