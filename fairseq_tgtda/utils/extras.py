"""Turns the failed import of an optional library into the command that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import UserError

# By top-level module: the `documents` extra, then what reads a corpus and is not among an export's requirements.
_DISTRIBUTIONS = {
    "babel": "babel",
    "lxml": "lxml",
    "markdown_it": "markdown-it-py mdit-py-plugins",
    "mdit_py_plugins": "markdown-it-py mdit-py-plugins",
    "polib": "polib babel",
    "srt": "srt",
    "webvtt": "webvtt-py",
    "openpyxl": "openpyxl",
}


@contextmanager
def explain_missing_library(purpose: str) -> Iterator[None]:
    """Raise UserError if the block fails to import an optional library. `purpose` is the subject of the message."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not (names := _DISTRIBUTIONS.get((error.name or "").partition(".")[0])):
            raise
        raise UserError(f"{purpose} needs a library that is not installed: pip install {names}") from None
