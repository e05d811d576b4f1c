"""Plain text with one file for each language, aligned by line."""

from collections.abc import Sequence
from pathlib import Path

from ...text.lines import read_raw_lines, zip_aligned
from .base import ReadOptions, Table


def read_aligned_files(paths: Sequence[Path], options: ReadOptions) -> Table:
    """Return the lines of the source file `paths[0]`, each with the same line of every other file."""
    columns = [read_raw_lines(path, options.encodings[min(index, 1)]) for index, path in enumerate(paths)]
    return Table([path.name for path in paths], zip_aligned(paths, columns))
