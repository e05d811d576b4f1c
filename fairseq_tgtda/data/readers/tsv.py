"""Tab-separated values. Quotes are text, except where a spreadsheet wrote them."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import median_high

from ...errors import UserError
from ...text.lines import read_raw_lines
from .base import ReadOptions, Table
from .tables import NumberedRow, read_rows

_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_QUOTING_SAMPLE_ROWS = 2000


def _infer_quoting_trigger(sample: list[list[str]]) -> re.Pattern[str]:
    """Return a pattern for what a quoted cell must contain, for its quotes to be a spreadsheet's.

    A spreadsheet doubles the quotes inside a cell. It quotes either every cell, or exactly those with a quote or its
    list separator. One cell of `sample` that breaks that rule shows that no spreadsheet wrote the file.
    """
    first_row = next((cells for cells in sample if len(cells) > 1), [""])
    cells = [cell for row in sample for cell in row if cell]
    unquoted = [cell for cell in cells if not _QUOTED_CELL.fullmatch(cell)]
    has_quoted_header = all(re.fullmatch(r'"[\w -]+"', cell) for cell in first_row)
    if has_quoted_header or (len(cells) >= 6 and not unquoted):
        return re.compile("")
    triggers = "".join(mark for mark in '",;' if not any(mark in cell or '"' in cell for cell in unquoted))
    has_needless_quotes = any(set(triggers).isdisjoint(cell[1:-1]) for cell in cells if _QUOTED_CELL.fullmatch(cell))
    return re.compile(f"[{triggers}]" if triggers and not has_needless_quotes else '"')


def _split_rows(lines: Iterator[str], path: Path) -> Iterator[NumberedRow]:
    rows = (line.rstrip("\r\n").split("\t") for line in lines)
    sample = list(islice(rows, _QUOTING_SAMPLE_ROWS))
    trigger, width = _infer_quoting_trigger(sample), median_high(map(len, sample or [[]]))

    def unquote_cell(cell: str) -> str:
        match = _QUOTED_CELL.fullmatch(cell)
        return match[1].replace('""', '"') if match and trigger.search(match[1]) else cell

    for number, cells in enumerate(chain(sample, rows), 1):
        if len(cells) < width and cells[-1].count('"') % 2:
            raise UserError(f"{path}, line {number}: a quoted cell spans lines; save the table as CSV or .xlsx")
        yield number, [unquote_cell(cell) if cell.startswith('"') else cell for cell in cells]


def read_tsv(path: Path, options: ReadOptions) -> Table:
    """Return the table in the tab-separated file `path`."""
    return read_rows(_split_rows(read_raw_lines(path, options.encodings[0]), path), str(path), options)
