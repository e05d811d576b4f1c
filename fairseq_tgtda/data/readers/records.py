"""Sentence pairs from records that label their own fields, as JSON objects and TMX translation units do."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice, repeat
from typing import Any

from ...errors import UserError
from ..languages import LanguageMatch
from .base import ReadOptions, Record, SkippedRecord, Table
from .columns import ColumnLayout, find_candidates, find_identifier_columns, find_layout, select_pair
from .tables import SAMPLE_ROW_COUNT

LabelledRecord = tuple[str, Mapping[str, Any]]  # a location for messages, and the fields by label
_MAX_REPORTED_LABELS = 30


def _find_identifier_labels(sample: list[LabelledRecord]) -> set[str]:
    values: dict[str, list[str]] = {}
    for _, fields in sample:
        for label, value in fields.items():
            values.setdefault(label, []).append(value if isinstance(value, str) else "")
    labels = list(values)
    return {labels[index] for index in find_identifier_columns(list(values.values()))}


def read_records(records: Iterator[LabelledRecord], name: str, label_kind: str, options: ReadOptions) -> Table:
    """Return the table of `records`, from the file `name`. `label_kind` is "key" or "language", for messages.

    A file may hold many languages, so a record that lacks one of the two, or has another regional variant of it, is
    skipped. Raises UserError if a record is ambiguous, or if no record has both.
    """
    sample = list(islice(records, SAMPLE_ROW_COUNT))
    if not sample:
        return Table((), iter(()))
    identifier_labels = _find_identifier_labels(sample)
    expected = " and ".join(options.columns or options.languages)
    incomplete = SkippedRecord(f"not in both {expected}")

    @lru_cache(maxsize=1024)
    def find_record_layout(labels: tuple[str, ...]) -> tuple[ColumnLayout | None, bool]:
        """Return the layout of a record with `labels`, if any, and whether several labels fit one side."""
        identifier_columns = [index for index, label in enumerate(labels) if label in identifier_labels]
        arguments = labels, options, identifier_columns, LanguageMatch.SAME_MACROLANGUAGE
        candidates = find_candidates(*arguments)
        return find_layout(*arguments), all(candidates) and max(map(len, candidates)) > 1

    def convert_record(location: str, fields: Mapping[str, Any]) -> Record:
        layout, is_ambiguous = find_record_layout(tuple(fields))
        if is_ambiguous:
            raise UserError(
                f"{location}: cannot tell which of {str(list(fields))[:200]} hold {expected}: "
                "name two with --columns SOURCE TARGET"
            )
        if layout is None:
            return incomplete
        values = list(fields.values())
        if not all(isinstance(values[index], str | None) for index in (layout.source, layout.target)):
            raise UserError(f"{location}: a sentence must be a string")
        return select_pair([value if isinstance(value, str) else "" for value in values], layout, options)

    remaining = chain(sample, records)
    seen_labels: set[str] = set()
    for skipped_count, (location, fields) in enumerate(remaining):
        first = convert_record(location, fields)
        if layout := find_record_layout(labels := tuple(fields))[0]:
            origins = [f"{label_kind} {labels[index]!r}" for index in (layout.source, layout.target)]
            converted = (convert_record(*record) for record in remaining)
            return Table(origins, chain(repeat(incomplete, skipped_count), [first], converted))
        if len(seen_labels) < _MAX_REPORTED_LABELS:
            seen_labels.update(fields)
    raise UserError(
        f"{name}: no record has both {expected}; its {label_kind}s are {str(sorted(seen_labels))[:200]}: "
        "name two with --columns SOURCE TARGET"
    )
