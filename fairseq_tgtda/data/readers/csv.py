"""CSV, delimited by commas, semicolons, tabs or vertical bars."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from ...errors import UserError
from ...text.lines import read_raw_lines
from .base import ReadOptions, Table
from .tables import SAMPLE_ROW_COUNT, NumberedRow, read_rows


def _count_regular_rows(sample: list[str], delimiter: str) -> int:
    """Return how many lines of `sample` have the commonest number of columns, above 1, under `delimiter`."""
    widths = Counter(len(row) for row in csv.reader(sample, delimiter=delimiter, skipinitialspace=True))
    return max((count for width, count in widths.items() if width > 1), default=0)


def _split_rows(lines: Iterator[str], path: Path) -> Iterator[NumberedRow]:
    lines = (line.rstrip("\r\n").replace("\r", " ") + "\n" for line in lines)
    sample = list(islice(lines, SAMPLE_ROW_COUNT))
    line_number = 1
    try:
        delimiter = max("\t;,|", key=lambda candidate: _count_regular_rows(sample, candidate))
        reader = csv.reader(chain(sample, lines), delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in reader:
            yield line_number, row
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line_number}: not valid CSV ({error}); check its quotes") from None


def read_csv(path: Path, options: ReadOptions) -> Table:
    """Return the table in the CSV file `path`."""
    return read_rows(_split_rows(read_raw_lines(path, options.encodings[0]), path), str(path), options)
