"""Builds a fixture's directory once for all of pytest's workers."""

import os

from filelock import FileLock


def build_cached(tmp_path_factory, name, build):
    """Return the directory `name`, which the first caller fills by calling `build(directory)`."""
    root = tmp_path_factory.getbasetemp()
    directory = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / name
    with FileLock(f"{directory}.lock"):
        if not directory.with_suffix(".done").exists():
            build(directory)
            directory.with_suffix(".done").touch()
    return directory
