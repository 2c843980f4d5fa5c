"""Git checkouts. Requires the git program, and uses its credentials."""

_CHECKOUT = """
url=$1 dir=$2 ref=$3
case $ref in *:* | [-+]*) printf '%s is not a tag, a branch or a commit\\n' "$ref" >&2; exit 2 ;; esac
unset CDPATH $(git rev-parse --local-env-vars | grep -v CONFIG)
if [ -d "$url" ]; then url=$(cd -- "$url" && pwd); fi
mkdir -p -- "$dir"
cd -- "$dir"
if [ ! -e .git ]; then
  # A repository fetches only from one with the same object format, which the length of an id shows.
  id=$(git ls-remote -- "$url" HEAD "$ref" | sed -n '1s/[^0-9a-f].*//p')
  id=${id:-$ref}
  if [ ${#id} = 64 ]; then format=sha256; else format=sha1; fi
  GIT_DEFAULT_HASH=$format git init --quiet
fi
# A repository that has its whole history keeps it.
depth=--depth=1
if git rev-parse --quiet --verify HEAD >/dev/null && [ "$(git rev-parse --is-shallow-repository)" = false ]; then depth=; fi
git fetch --quiet $depth -- "$url" "$ref"
git checkout --quiet --detach FETCH_HEAD
git rev-parse HEAD
"""

def checkout(url, dir, ref = "HEAD"):
    """Returns an action that checks out ref, a tag, branch or full commit id, into dir. Its .output is the commit.

    It fetches that one commit, into a new directory or an earlier checkout. It fails rather than
    overwrite a modified file.

    Example:
        source = step("source", checkout("git@example.com:shop/site.git", "work/site", ref = "v2.1"))
    """
    return shell(_CHECKOUT, args = [url, dir, ref], env = {"GIT_TERMINAL_PROMPT": "0"})
