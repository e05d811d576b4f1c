"""Selects a reader by file suffix. To add a format, write its module and move its suffixes to `TABLE_READERS`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ...errors import UserError
from .aligned import read_aligned_files
from .base import ReadOptions, Table, get_format_suffix
from .csv import read_csv
from .gettext import CATALOGUE_SUFFIXES, read_catalogue, read_catalogue_pair
from .json import read_json
from .opus import read_opus_zip
from .sgml import read_sgml
from .tmx import read_tmx
from .tsv import read_tsv
from .xliff import XLIFF_SUFFIXES, read_xliff
from .xlsx import read_xlsx

# Formats in which one file holds both languages. Any other single file is read as TSV.
TABLE_READERS: dict[str, Callable[[Path, ReadOptions], Table]] = {
    ".csv": read_csv,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".tmx": read_tmx,
    ".tsv": read_tsv,
    ".xlsm": read_xlsx,
    ".xlsx": read_xlsx,
    ".zip": read_opus_zip,
    **dict.fromkeys(CATALOGUE_SUFFIXES, read_catalogue),
    **dict.fromkeys(XLIFF_SUFFIXES, read_xliff),
}
# Formats with a file for each language. Any other files are read as aligned lines.
PARALLEL_READERS: dict[str, Callable[[Sequence[Path], ReadOptions], Table]] = {
    ".sgm": read_sgml,
    **dict.fromkeys(CATALOGUE_SUFFIXES, read_catalogue_pair),
}
# Formats that would be misread as lines: their suffixes, their name, and the remedy.
_UNSUPPORTED_FORMATS = (
    (".tar .tgz .7z .rar .zst", "an archive", "unpack it, and name the files that it contains"),
    (".xls .ods .numbers .parquet", "a binary table", "save this file as .xlsx, CSV, TSV or JSON first"),
    (".doc .docx .odt .pdf .rtf .htm .html", "a document", "save its sentences as plain text, CSV or .xlsx first"),
    (".srt .vtt", "a subtitle file", "save its sentences as plain text, one a line, without the time codes"),
)


def require_supported_format(path: Path) -> None:
    """Raise UserError if the suffix of `path` is that of a known format without a reader."""
    for suffixes, name, remedy in _UNSUPPORTED_FORMATS:
        if get_format_suffix(path) in suffixes.split():
            raise UserError(f"{path} is {name}, which cannot be read as a corpus: {remedy}")


def open_table(paths: Sequence[Path], options: ReadOptions) -> Table:
    """Return the table in `paths`: one file with both languages, or a source file and then its target files."""
    suffix = get_format_suffix(paths[0])
    if len(paths) == 1:
        return TABLE_READERS.get(suffix, read_tsv)(paths[0], options)
    return PARALLEL_READERS.get(suffix, read_aligned_files)(paths, options)
