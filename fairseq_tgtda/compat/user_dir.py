"""Makes `--user-dir` load the copy of the plugin that it names."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

_PACKAGE = "fairseq_tgtda"


def _find_importable_copy() -> Path | None:
    spec = importlib.util.find_spec(_PACKAGE)
    return Path(spec.origin).parent.resolve() if spec and spec.origin else None


def _prepend_to_path(directory: Path) -> None:
    if not (directory / "plugin" / "registry.py").is_file():
        sys.exit(f"error: --user-dir {directory} does not hold the plugin")
    if _find_importable_copy() != directory.resolve():
        sys.path.insert(0, os.path.abspath(directory.parent))  # ranks and loader workers inherit the path
    if (loaded := _find_importable_copy()) != directory.resolve():
        sys.exit(f"error: --user-dir {directory} cannot be loaded, as the plugin is already loaded from {loaded}")


def patch_user_dir() -> None:
    """The bare name means the installed package, which fairseq calls "not globally unique" once it is imported."""
    from fairseq import utils

    original = utils.import_user_module

    def import_user_module(args: Any) -> None:
        name = os.fspath(getattr(args, "user_dir", None) or "")
        if Path(name).name != _PACKAGE:
            return original(args)
        if name.rstrip("/") != _PACKAGE:
            _prepend_to_path(Path(name))
        importlib.import_module(f"{_PACKAGE}.plugin.registry")

    utils.import_user_module = import_user_module
