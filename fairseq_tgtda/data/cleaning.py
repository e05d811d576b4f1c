"""Removes what other tools leave in a corpus's sentences: error values, character references and verse markers."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from html.entities import html5

from ..text.lines import clean_line
from .readers.base import Record, Row, SkippedRecord

VERSE_RANGE_MARKER = "<range>"  # in Bible corpora: this verse's text is part of the previous line
_MERGED_VERSE = SkippedRecord(f"merged into the previous verse, as {VERSE_RANGE_MARKER} marks")
# A spreadsheet's error value in any locale (#SPILL!, #NAME?, #¡VALOR!, #N/A, Err:502), or an overflow (#####).
_ERROR_VALUE = re.compile(r"#[¡¿]?[^\W\d][\w/.]*[!?]|#\w/\w|#NV|#GETTING_DATA|#{5,}|Err:\d{3}")
_CHARACTER_REFERENCE = re.compile(r"&(?:amp;)*(#[0-9]{1,7};|#[xX][0-9A-Fa-f]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)")
_MARKUP_TAG = re.compile(r"</?[A-Za-z][^<>]*>")


def clean_cell(cell: str) -> str:
    """Return `clean_line(cell)`, or an empty string if that is a spreadsheet's error value."""
    text = clean_line(cell)
    if text.startswith(("#", "Err:")) and _ERROR_VALUE.fullmatch(text) and (text[0] != "#" or text == text.upper()):
        return ""
    return text


def _decode_reference(match: re.Match[str]) -> str:
    return html.unescape(f"&{match[1]}") if match[1].startswith("#") or match[1] in html5 else match[0]


def decode_references(sentence: str) -> str:
    """Return `sentence` with HTML character references decoded, even if escaped twice, as in &amp;apos;.

    A sentence that contains a tag is markup, in which references are meant, and is returned unchanged.
    """
    if "&" not in sentence or _MARKUP_TAG.search(sentence):
        return sentence
    return clean_line(_CHARACTER_REFERENCE.sub(_decode_reference, sentence))


def _merge_verses(rows: list[Row]) -> Sequence[Record]:
    """Return `rows` joined into one row, in which a side that lacks a verse is empty, then a record for each other."""
    if len(rows) == 1 and VERSE_RANGE_MARKER not in rows[0]:
        return rows
    merged = []
    for column in zip(*rows, strict=True):
        verses = [verse for verse in column if verse != VERSE_RANGE_MARKER]
        merged.append(" ".join(verses) if all(verses) and column[0] != VERSE_RANGE_MARKER else "")
    return [tuple(merged), *[_MERGED_VERSE] * (len(rows) - 1)]


def merge_verse_ranges(records: Iterable[Record]) -> Iterator[Record]:
    """Yield one record for each of `records`, with each row that has a range marker merged into the row before it."""
    pending: list[Row] = []  # a row, and the rows with markers that have followed it
    for record in records:
        if pending and not (isinstance(record, tuple) and VERSE_RANGE_MARKER in record):
            yield from _merge_verses(pending)
            pending = []
        if isinstance(record, tuple):
            pending.append(record)
        else:
            yield record
    if pending:
        yield from _merge_verses(pending)
