"""Runs in every interpreter, because fairseq's commands import fairseq before they read `--user-dir`.

It is installed beside `startup.pth` as a module of its own, and imports nothing until fairseq or Hydra is asked for.
Even then `fairseq_tgtda` stays unimported, since `--user-dir` may yet name another copy of it.
"""

import os
import sys

_ALIAS = "_fairseq_tgtda_compat"


class _Finder:
    """Leaves the search to the usual finders, and wraps the loading of fairseq's and Hydra's modules."""

    def __init__(self, compat: str) -> None:
        self.compat = compat

    def find_spec(self, name: str, path: list[str] | None = None, target: object = None) -> object:
        if name != _ALIAS and name.partition(".")[0] not in ("fairseq", "fairseq_cli", "hydra"):
            return None
        import importlib.util

        if name == _ALIAS:
            return importlib.util.spec_from_file_location(name, self.compat)
        others = [finder for finder in sys.meta_path if finder is not self]
        return importlib.import_module(f"{_ALIAS}.loading").wrapped_spec(name, path, others)


def install() -> None:
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    for entry in sys.path:
        compat = os.path.join(entry, "fairseq_tgtda", "compat", "__init__.py")
        if os.path.isfile(compat):
            sys.meta_path.insert(0, _Finder(compat))  # type: ignore[arg-type]
            return
