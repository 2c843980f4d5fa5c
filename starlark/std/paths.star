"""Path manipulation. These functions operate on strings and access no file; for a step's result, use them inside call()."""

def join(*parts):
    """Joins parts with single slashes: join("out/", "a.csv") is "out/a.csv". An absolute part replaces those before it.

    An empty literal is skipped. Empty outside text remains a segment, which file actions and commands reject.
    """
    path, has_empty_segment = "", False
    for part in parts:
        if part.startswith("/"):
            path, has_empty_segment = part, False
        elif not part and _is_outside_text(part):
            path, has_empty_segment = (path.rstrip("/") if path else ".") + "/" + part, True
        elif part and has_empty_segment:
            path += "/" + part
        elif part:
            path = path.rstrip("/") + "/" + part if path else part
    return path

def basename(path):
    """Returns the last component: "a.csv" for "data/a.csv", and "data" for "data/"."""
    return path.rstrip("/").rpartition("/")[2]

def dirname(path):
    """Returns all but the last component: "data" for "data/a.csv", and "." for "a.csv"."""
    return path.rstrip("/").rpartition("/")[0].rstrip("/") or ("/" if path.startswith("/") else ".")

def extension(path):
    """Returns the base name's suffix from its last dot: ".gz" for "a.tar.gz", and "" for ".env"."""
    _, dot, ending = basename(path).lstrip(".").rpartition(".")
    return dot + ending if dot else ""

def stem(path):
    """Returns the name without its extension: "a" for "data/a.csv"."""
    return basename(path).removesuffix(extension(path))

def with_extension(path, ending):
    """Replaces the extension: with_extension("data/a.csv", ".json") is "data/a.json"."""
    dot = "." if ending and not ending.startswith(".") else ""
    return path.rstrip("/").removesuffix(extension(path)) + dot + ending
