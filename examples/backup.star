# Back up a directory, prove that the archive restores, and keep only the newest few.
#
#   ruflo run examples/backup.star
#   ruflo run examples/backup.star -p source=/srv/site -p vault=/mnt/backups -p keep=30

source = param("source", default = "data", help = "The folder to back up")
vault = param("vault", default = "out/backups", help = "Where the archives are kept")
keep = param("keep", default = 3, help = "How many archives to keep")

if keep < 1:
    fail("keep must be at least 1")

name = "backup-%s.tar.gz" % run.time.in_location("UTC").format("20060102-150405")

pack = step("pack", shell('tar -czf "$RUFLO_OUT/$1" -C "$2" .', args = [name, source]), timeout = "1h")
store = step("store", file.copy(pack.dir + "/" + name, vault + "/" + name + ".unverified"), timeout = "1h")

# The scratch directory is deleted however the run ends.
scratch = step("scratch", shell("mktemp -d"), cleanup = lambda made: file.delete(made.output))

# The copy in the vault is verified, and is renamed to its final name only if it passes.
verify = step(
    "verify",
    shell('tar -xzf "$1" -C "$2" && diff -r "$3" "$2"', args = [store.paths[0], scratch.output, source]),
    timeout = "1h",
)
publish = step("publish", file.move(store.paths[0], vault + "/" + name), needs = verify)

# The names sort by time.
archives = step("list", file.glob(vault + "/backup-*.tar.gz"), needs = publish)
step("expire", file.delete(archives.paths[:-keep]))
