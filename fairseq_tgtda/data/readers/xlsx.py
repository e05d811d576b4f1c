"""Excel workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

lazy import openpyxl
lazy from openpyxl.utils.escape import unescape

from ...errors import UserError
from ...text.lines import open_bytes
from .base import ReadOptions, Table
from .columns import get_column_numbers
from .tables import NumberedRow, UnknownColumnsError, read_rows

MAX_UNPACKED_BYTES = 200_000_000
_MAX_ROWS = 1_048_576  # Excel's limit
_MAX_COLUMNS = 100  # each column costs time in every row


@contextmanager
def _convert_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError, ModuleNotFoundError:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged file
        raise UserError(f"{path} is damaged, locked by a password, or not an .xlsx workbook ({error})") from None


def _open_workbook(path: Path) -> Any:
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that hold no text
    with open_bytes(path) as file:
        archive = io.BytesIO(file.read(MAX_UNPACKED_BYTES + 1))
    with _convert_errors(path):
        size = archive.getbuffer().nbytes
        if size <= MAX_UNPACKED_BYTES:  # zipfile unpacks no more of a member than its declared size
            size = sum(member.file_size for member in zipfile.ZipFile(archive).filelist)
        if size > MAX_UNPACKED_BYTES:
            raise UserError(
                f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB: save it as CSV"
            )
        return openpyxl.load_workbook(archive, read_only=True, data_only=True, keep_links=False)


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        return unescape(value)
    return str(value).removesuffix(" 00:00:00")  # openpyxl reads a date as a datetime


def _read_sheet(sheet: Any, path: Path) -> Iterator[NumberedRow]:
    with _convert_errors(path):
        # The dimensions that a sheet declares are often wrong, so they are not used.
        for number, values in enumerate(sheet.iter_rows(1, _MAX_ROWS, 1, _MAX_COLUMNS, values_only=True), 1):
            if values.count(None) < len(values):
                yield number, ["" if value is None else _format_cell(value) for value in values]


def read_xlsx(path: Path, options: ReadOptions) -> Table:
    """Return the one visible sheet of `path` that has text; or, of several, each whose header names both sides."""
    sheets = {}
    for sheet in _open_workbook(path).worksheets:
        rows = _read_sheet(sheet, path)
        if sheet.sheet_state == "visible" and (first_row := next(rows, None)):
            sheets[sheet.title] = chain([first_row], rows)
    needs_header = len(sheets) > 1 and not get_column_numbers(options)
    tables, errors = {}, []
    for title, rows in sheets.items():
        try:
            tables[title] = read_rows(rows, f"{path}, sheet {title!r}", options, needs_header=needs_header)
        except UnknownColumnsError as error:
            errors.append(error)
    if errors and not tables:
        raise errors[0]
    omitted = "".join(f", not sheet {title!r}" for title in sheets if title not in tables)
    origins = [
        ", ".join(f"sheet {title!r} {table.origins[side]}" for title, table in tables.items() if table.origins)
        + omitted
        for side in (0, 1)
    ]
    return Table(origins, chain.from_iterable(table.records for table in tables.values()))
