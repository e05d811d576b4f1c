"""The interface of a corpus reader: a function from a path and `ReadOptions` to a `Table`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...text.lines import OPENERS

Row = tuple[str, ...]  # a source sentence, then one or more translations


@dataclass(frozen=True)
class SkippedRecord:
    """Stands for a record that gives no pair, so that it is counted under `reason`."""

    reason: str


Record = Row | SkippedRecord


@dataclass(frozen=True)
class ReadOptions:
    languages: Sequence[str]  # the source's code and the target's
    encodings: Sequence[str] = ("utf-8", "utf-8")  # the same two; a file with both languages has the first
    columns: Sequence[str] | None = None  # the values of --columns
    is_word_list: bool = False  # if True, rows are as short as any header


class Table(NamedTuple):
    origins: Sequence[str]  # where in the file the source and the target are, for the user to check
    records: Iterator[Record]  # the text is not yet cleaned


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path`, ignoring a suffix for compression."""
    return (Path(path.stem) if path.suffix.lower() in OPENERS else path).suffix.lower()
