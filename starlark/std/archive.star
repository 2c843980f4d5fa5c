"""Tar archives and SHA-256 checksums. Each function returns an action. They require tar, and sha256sum or shasum."""

# Paths are made absolute so that none is parsed as an option or as tar's host:file.
_PACK = """
case $1 in /*) archive=$1 ;; *) archive=$PWD/$1 ;; esac
case $archive in
  *.tar | *.tar.gz | *.tgz | *.tar.bz2 | *.tar.xz | *.tar.zst) ;;
  *) echo "the archive's name must end in .tar, .tar.gz, .tgz, .tar.bz2, .tar.xz or .tar.zst" >&2; exit 2 ;;
esac
draft=$RUFLO_OUT/${archive##*/}
CDPATH= cd -- "$2"
shift 2
# Even after --, bsdtar reads @name as an archive to merge and -C as an option.
for path; do
  shift
  case $path in @* | -C*) path=./$path ;; esac
  set -- "$@" "$path"
done
tar -caf "$draft" --exclude .ruflo -- "$@"
mkdir -p "${archive%/*}/"
mv "$draft" "$archive.part"
mv "$archive.part" "$archive"
"""

_UNPACK = """
case $1 in /*) archive=$1 ;; *) archive=$PWD/$1 ;; esac
mkdir -p -- "$2"
CDPATH= cd -- "$2"
tar -xof "$archive"
"""

_SUM = """
if command -v sha256sum >/dev/null; then sum=$(sha256sum <"$1"); else sum=$(shasum -a 256 <"$1"); fi
sum=${sum%% *}
"""

_COMPARE = """
expected=$(printf %s "${2%% *}" | tr A-F a-f)
[ "$sum" = "$expected" ] || { printf '%s has the SHA-256 %s, not %s\\n' "$1" "$sum" "$expected" >&2; exit 1; }
"""

def pack(archive, paths = ["."], dir = "."):
    """Packs paths, which are relative to dir, excluding .ruflo. The archive is created atomically.

    The extension of archive selects the compression: .tar, .tar.gz, .tgz, .tar.bz2, .tar.xz or .tar.zst.

    Example:
        step("pack", pack("out/site.tar.gz", dir = "public"))
    """
    return shell(_PACK, args = [archive, dir] + ([paths] if type(paths) == "string" else paths))

def unpack(archive, dir):
    """Unpacks a tar archive, compressed or not, into dir, which is created if necessary."""
    return shell(_UNPACK, args = [archive, dir])

def checksum(path):
    """Returns an action whose .output is the hexadecimal SHA-256 digest of the file at path."""
    return shell(_SUM + 'echo "$sum"', args = [path])

def verify(path, sha256):
    """Fails unless the file at path has the digest sha256, which may be a line of sha256sum output.

    Example:
        step("verify", verify(download.output_file, published.output))
    """
    return shell(_SUM + _COMPARE, args = [path, sha256])
