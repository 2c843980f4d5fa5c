"""Appends the path of each local module that Python imports to the file "imports" beside this one."""

import os
import sys


def _install() -> None:
    from importlib.machinery import PathFinder, SourceFileLoader

    directory = os.path.dirname(__file__)
    standard_library = os.path.dirname(os.__file__) + os.sep
    original_path_stats = SourceFileLoader.path_stats

    # Every import of a source file calls path_stats, also if the bytecode is cached.
    def record_import(loader: SourceFileLoader, path: str) -> dict:
        stats = dict(original_path_stats(loader, path))
        if path.startswith(standard_library) or "/site-packages/" in path or "/dist-packages/" in path:
            return stats
        try:
            with open(os.path.join(directory, "imports"), "ab") as imports:
                imports.write(os.fsencode(os.path.abspath(path)) + b"\0")
        except OSError:
            pass  # a background process has outlived its step
        # Python compares whole seconds, so it would reuse the bytecode after a quick edit.
        stats["mtime"] = os.stat(path).st_ctime_ns // 1000
        return stats

    SourceFileLoader.path_stats = record_import  # type: ignore[method-assign, assignment]
    sys.path[:] = [entry for entry in sys.path if entry != directory]
    shadowed = PathFinder.find_spec("sitecustomize")
    if shadowed is not None and shadowed.loader is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(shadowed)
        shadowed.loader.exec_module(module)


_install()
