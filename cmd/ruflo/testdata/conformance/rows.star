# success
query = step("query", db.query("sqlite::memory:", "SELECT '00123' AS zip, 1.5 AS total"))
written = step("write", file.write("rows.xlsx", query.rows))
loaded = step("load", db.insert("sqlite:rows.db", "t", file = written.paths[0], create = True))
step("lines", call(lambda lines: lines, loaded.skipped_lines))
step("rows", call(lambda rows: rows, step("read", db.query("sqlite:rows.db", "SELECT * FROM t"), needs = loaded).rows))
copied = step("copy", file.copy(query.output_file, "rows.csv"))
step("mode", shell("touch new; test $(ls -l new | cut -c1-10) = $(ls -l rows.csv | cut -c1-10)"), needs = copied)
