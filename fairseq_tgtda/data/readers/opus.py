"""The zip files of OPUS in Moses format: one plain text member for each language, aligned by line."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from ...errors import UserError
from ...text.lines import MAX_LINE_CHARS, zip_aligned
from ..languages import LanguageMatch, find_side
from .archives import open_archive
from .base import ReadOptions, Table

MAX_UNPACKED_BYTES = 20 * 10**9
_METADATA_SUFFIXES = (".ids", ".xml", ".scores")


def _find_members(path: Path, languages: Sequence[str]) -> list[str]:
    """Return the names of the source's and the target's member, which end in their language codes."""
    with open_archive(path, str(path), MAX_UNPACKED_BYTES) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    suffixes = {name: PurePosixPath(name).suffix for name in names if not name.endswith(_METADATA_SUFFIXES)}
    sides = {
        name: find_side(suffix[1:], languages, LanguageMatch.SAME_MACROLANGUAGE) for name, suffix in suffixes.items()
    }
    members = [[name for name in sides if sides[name] == side] for side in (0, 1)]
    if any(len(candidates) != 1 for candidates in members):
        raise UserError(
            f"{path} must hold one file NAME.{languages[0]} and one NAME.{languages[1]}, as OPUS's Moses format does, "
            f"but holds {str(names)[:200]}: unpack it, and name the files"
        )
    return [candidates[0] for candidates in members]


def _read_member(path: Path, member: str, encoding: str) -> Iterator[str]:
    with open_archive(path, str(path), MAX_UNPACKED_BYTES) as archive, archive.open(member) as stream:
        try:
            file = io.TextIOWrapper(stream, encoding=encoding, newline="\n")
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 2), ""), 1):
                if len(line.rstrip("\r\n")) > MAX_LINE_CHARS:
                    raise UserError(
                        f"{path / member}, line {number}: longer than the limit of {MAX_LINE_CHARS:,} characters"
                    )
                yield line
        except UnicodeError, LookupError:
            raise UserError(f"{path / member} is not {encoding} text: name its encoding with --encoding") from None


def read_opus_zip(path: Path, options: ReadOptions) -> Table:
    """Return the aligned lines of the two members of `path`."""
    members = _find_members(path, options.languages)
    columns = [_read_member(path, *pair) for pair in zip(members, options.encodings, strict=True)]
    return Table(members, zip_aligned([path / member for member in members], columns))
