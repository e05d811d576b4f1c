"""Reads a corpus's files, in whatever format, as aligned rows of clean text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import UserError
from ..text.lines import MAX_LINE_CHARS
from .cleaning import clean_cell, decode_references, merge_verse_ranges
from .readers.base import ReadOptions, Record, Row, SkippedRecord
from .readers.registry import PARALLEL_READERS, get_format_suffix, open_table

_MAX_EXCERPT_CHARS = 100


@dataclass(frozen=True)
class Corpus:
    """The files `paths`. With `reverse`, each row is the first target and then the source."""

    paths: Sequence[Path]
    options: ReadOptions
    reverse: bool = False
    is_tokenized: bool = False  # if True, &apos; and the like are tokens, and stay as they are

    def __str__(self) -> str:
        return " and ".join(map(str, self.paths[:2]))

    @property
    def is_line_aligned(self) -> bool:
        """Whether the nth record is on line n of each file."""
        return len(self.paths) > 1 and get_format_suffix(self.paths[0]) not in PARALLEL_READERS

    def _clean_records(self, records: Iterator[Record]) -> Iterator[Record]:
        for number, record in enumerate(records, 1):
            if isinstance(record, SkippedRecord):
                yield record
                continue
            row = tuple(map(clean_cell, record[1::-1] if self.reverse else record))
            text = "".join(row)
            if len(text) > MAX_LINE_CHARS and max(map(len, row)) > MAX_LINE_CHARS:
                raise UserError(f"{self}, pair {number}: longer than the limit of {MAX_LINE_CHARS:,} characters")
            yield tuple(map(decode_references, row)) if "&" in text and not self.is_tokenized else row

    def read_records(self) -> Iterator[Record]:
        """Yield a row or a `SkippedRecord` for each record of the files."""
        return merge_verse_ranges(self._clean_records(open_table(self.paths, self.options).records))

    def read_rows(self, dropped: Counter[str]) -> Iterator[Row]:
        """Yield the rows, and count each skipped record in `dropped`, by reason."""
        for record in self.read_records():
            if isinstance(record, SkippedRecord):
                dropped[record.reason] += 1
            else:
                yield record

    def __iter__(self) -> Iterator[Row]:
        return self.read_rows(Counter())

    def describe_layout(self) -> list[str]:
        """Return lines that name each language's column or file, with the first pair. PREFIX.LANG has none."""
        languages = self.options.languages
        if len(self.paths) > 1 and all(
            f".{code}" in path.name for path, code in zip(self.paths, languages, strict=False)
        ):
            return []
        origins, records = open_table(self.paths, self.options)
        rows = (tuple(map(clean_cell, record)) for record in records if isinstance(record, tuple))
        lines = [f"{self}:"]
        for language, origin, text in zip(languages, origins, next(filter(all, rows), ()), strict=False):
            excerpt = text if len(text) <= _MAX_EXCERPT_CHARS else text[:_MAX_EXCERPT_CHARS] + "…"
            lines.append(f"  {language} is {origin}: {excerpt}")
        return lines
