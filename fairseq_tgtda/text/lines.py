"""Reads files as lines of clean text. Only a line feed ends a line."""

import bz2
import gzip
import io
import lzma
import re
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, zip_longest
from pathlib import Path
from typing import IO, Any

from ..errors import UserError

MAX_LINE_CHARS = 100_000
MAX_WORD_CHARS = 500  # Moses and BPE take time quadratic in the length of a word
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
STDIN = Path("-")
# Terminal colours, control characters that are not white space, byte-order marks, and halves of surrogate pairs.
_NON_TEXT = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufeff\ud800-\udfff]")


class LineCountError(UserError):
    """Files that should be aligned differ in their number of lines."""


def clean_line(line: str) -> str:
    """Return `line` in NFC with single spaces. Whatever a later stage could take for a line break is a space."""
    text = line.strip(" \r\n")
    if (
        text.isprintable() and "  " not in text
    ):  # most lines: no control characters, and no white space but single spaces
        return unicodedata.normalize("NFC", text)
    return " ".join(unicodedata.normalize("NFC", _NON_TEXT.sub("", line)).split())


def _format_path(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def _build_encoding_error(path: Path, encoding: str) -> UserError:
    return UserError(
        f"{_format_path(path)} is not {encoding} text: name its encoding, as in --encoding utf-16 or --encoding gb18030"
    )


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open `path`, which may be compressed or `STDIN`, for binary reading."""
    try:
        with sys.stdin.buffer if path == STDIN else OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"cannot read {_format_path(path)}: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    try:
        with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding=encoding, newline="\n") as file:
            yield file
    except UnicodeError:
        raise _build_encoding_error(path, encoding) from None
    except LookupError:
        raise UserError(f"--encoding {encoding}: unknown encoding") from None


def read_prefix(path: Path, encoding: str, char_count: int) -> str:
    """Return the first `char_count` characters of `path`, without a byte-order mark."""
    with _open_text(path, encoding) as file:
        text = file.read(char_count + 1).removeprefix("\ufeff")[:char_count]
    if "\x00" in text[:4]:
        raise _build_encoding_error(path, encoding)
    return text


def read_raw_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the lines of `path`, with their line endings."""
    name = _format_path(path)
    with _open_text(path, encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 2), ""), 1):
            if number == 1:
                if "\x00" in line:
                    raise _build_encoding_error(path, encoding)
                if not line.endswith("\n") and "\r" in line.rstrip("\r"):
                    raise UserError(f"{name} ends its lines with bare carriage returns: save it with LF or CRLF")
                line = line.removeprefix("\ufeff")
            if len(line) > MAX_LINE_CHARS and len(line.removesuffix("\n").removesuffix("\r")) > MAX_LINE_CHARS:
                raise UserError(f"{name}, line {number}: longer than the limit of {MAX_LINE_CHARS:,} characters")
            yield line


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the lines of `path` after `clean_line`."""
    return map(clean_line, read_raw_lines(path, encoding))


def zip_aligned(paths: Sequence[Path], columns: Sequence[Iterable[str]]) -> Iterator[tuple[str, ...]]:
    """Yield the rows of `columns`, the lines of `paths`. Their lengths may differ only by trailing blank lines."""
    rows = zip_longest(*columns)
    for row_count, row in enumerate(rows):
        if None not in row:
            yield row
            continue
        counts, has_extra_text = [row_count] * len(row), False
        for extra_row in chain([row], rows):
            counts = [count + (cell is not None) for count, cell in zip(counts, extra_row, strict=True)]
            has_extra_text |= any(cell.strip() for cell in extra_row if cell)
        if has_extra_text:
            sizes = ", ".join(f"{path} has {lines:,}" for path, lines in zip(paths, counts, strict=True))
            raise LineCountError(f"line counts differ: {sizes}")
