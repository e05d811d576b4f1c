"""JSON and JSON Lines, whose records are objects or arrays of cells."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from ...errors import UserError
from ...text.lines import MAX_LINE_CHARS, read_prefix, read_raw_lines
from .base import ReadOptions, Table
from .columns import find_layout
from .records import LabelledRecord, read_records
from .tables import NumberedRow, read_rows

MAX_DOCUMENT_CHARS = 50_000_000  # a document is parsed in memory, unlike JSON Lines
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=lambda _: None)
_CODE_FENCE = re.compile(r"^```\w*\r?$", re.MULTILINE)  # left from pasting JSON out of a chat
_Items = Iterator[tuple[int, Any]]  # each value with its line number or item number


def _is_json_lines(path: Path, encoding: str) -> bool:
    """Return True if `path` is blank, or if its first line is a complete JSON value and more text follows."""
    prefix = _CODE_FENCE.sub("", read_prefix(path, encoding, 2 * MAX_LINE_CHARS))
    first_line, *rest = re.split("[\r\n]", prefix.strip(), maxsplit=1)
    try:
        _DECODER.decode(first_line)
    except ValueError, RecursionError:
        return not first_line
    return bool(rest)


def _parse_lines(path: Path, encoding: str) -> _Items:
    for number, line in enumerate(read_raw_lines(path, encoding), 1):
        if line.strip() and not _CODE_FENCE.match(line):
            try:
                yield number, _DECODER.decode(line.removeprefix("\ufeff"))
            except ValueError, RecursionError:
                raise UserError(f"{path}, line {number}: not a JSON object or array on one line") from None


def _parse_document(path: Path, encoding: str) -> Any:
    text = read_prefix(path, encoding, MAX_DOCUMENT_CHARS + 1)
    if len(text) > MAX_DOCUMENT_CHARS:
        raise UserError(f"{path}: a JSON document's limit is {MAX_DOCUMENT_CHARS:,} characters; save it as JSON Lines")
    try:
        return _DECODER.decode(_CODE_FENCE.sub("", text))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error})") from None


def _is_container(value: Any) -> bool:
    return isinstance(value, dict | list)


def _find_items(document: Any, path: Path, options: ReadOptions) -> list[Any]:
    """Return the records of `document`: an array, an object that wraps one, an object of columns, or one record."""
    if isinstance(document, list):
        return document if not document or any(map(_is_container, document)) else [document]
    if not isinstance(document, dict):
        return [document]
    if layout := find_layout(keys := list(document), options):
        columns = {keys[index]: document[keys[index]] for index in (layout.source, layout.target)}
        if all(isinstance(column, list) for column in columns.values()):
            if len(set(map(len, columns.values()))) > 1:
                sizes = ", ".join(f"{key!r} has {len(column):,}" for key, column in columns.items())
                raise UserError(f"{path}: item counts differ: {sizes}")
            return [dict(zip(columns, pair, strict=True)) for pair in zip(*columns.values(), strict=True)]
        if not any(map(_is_container, columns.values())):
            return [document]
    arrays = [key for key, value in document.items() if isinstance(value, list) and any(map(_is_container, value))]
    if len(arrays) > 1:
        raise UserError(f"{path} holds several arrays of records, {str(arrays)[:200]}: save each in a file of its own")
    if arrays:
        return document[arrays[0]]
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):  # a wrapper, or records by identifier
        return _find_items(values[0], path, options) if len(values) == 1 else values
    return [document]


def _convert_arrays(items: _Items, location: str) -> Iterator[NumberedRow]:
    for number, item in items:
        if not isinstance(item, list):
            raise UserError(f"{location} {number}: not a JSON array, unlike the first")
        if not all(isinstance(cell, str | None) for cell in item):
            raise UserError(f"{location} {number}: a sentence must be a string")
        yield number, [cell or "" for cell in item]


def _convert_objects(items: _Items, location: str) -> Iterator[LabelledRecord]:
    for number, item in items:
        if not isinstance(item, dict):
            raise UserError(f"{location} {number}: not a JSON object")
        translation = item.get("translation")  # Hugging Face's layout
        yield f"{location} {number}", translation if isinstance(translation, dict) else item


def read_json(path: Path, options: ReadOptions) -> Table:
    """Return the table in the JSON or JSON Lines file `path`."""
    encoding = options.encodings[0]
    if _is_json_lines(path, encoding):
        items, location = _parse_lines(path, encoding), f"{path}, line"
    else:
        items, location = enumerate(_find_items(_parse_document(path, encoding), path, options), 1), f"{path}, item"
    first = next(items, None)
    if first is None:
        return Table((), iter(()))
    items = chain([first], items)
    if isinstance(first[1], list):
        return read_rows(_convert_arrays(items, location), str(path), options)
    return read_records(_convert_objects(items, location), str(path), "key", options)
