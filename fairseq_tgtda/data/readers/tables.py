"""Sentence pairs from rows of cells: finds the header and the two columns, or refuses to guess."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from ...errors import UserError
from ...text.lines import clean_line
from ..languages import (
    MAX_LABEL_CHARS,
    ROLE_WORDS,
    are_scripts_swapped,
    build_word_filter,
    find_side,
    parse_language_label,
    split_label,
)
from .base import ReadOptions, Record, Table
from .columns import ColumnLayout, find_identifier_columns, find_layout, get_column_numbers, select_pair

NumberedRow = tuple[int, list[str]]  # a row's number in the file, and its cells
SAMPLE_ROW_COUNT = 50
_MAX_TITLE_ROWS = 10
_SENTENCE_END = re.compile(r"""[.!?…。！？؟।።]["'”’»)」]*$""")
_CODE_FENCE = re.compile(r"(```\w*)?")  # left from pasting a table out of a chat


class UnknownColumnsError(UserError):
    """Nothing says which columns hold the two languages."""


class _Section(NamedTuple):
    """The structure of a table from one header to the next."""

    layout: ColumnLayout
    width: int
    header: list[str] | None
    identifier_labels: frozenset[str] = frozenset()


def _count_filled(cells: Sequence[str]) -> int:
    """Return the number of `cells`, without the empty ones at the end."""
    return max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _is_short_label(cell: str, max_words: int) -> bool:
    return len(cell) <= MAX_LABEL_CHARS and not _SENTENCE_END.search(cell.strip()) and len(cell.split()) <= max_words


def _mentions_language(cells: Sequence[str], options: ReadOptions) -> bool:
    """Return True if `cells` are a few words that name one of the languages, as in "Phrase in German"."""
    if not all(_is_short_label(clean_line(cell), 6) for cell in cells):
        return False
    words = [word for cell in cells for word in split_label(cell) if len(word) > 3 or word == cell.strip().lower()]
    return any(find_side(word, options.languages) is not None for word in words)


def _may_be_header(cells: Sequence[str], options: ReadOptions) -> bool:
    has_role = any(word in words for cell in cells for word in split_label(cell) for words in ROLE_WORDS)
    are_short = all(_is_short_label(clean_line(cell), 6 if has_role else 3) for cell in cells)
    return (are_short and not options.is_word_list) or _mentions_language(cells, options)


def _parse_header(cells: list[str], following: Sequence[NumberedRow], options: ReadOptions) -> _Section | None:
    """Return the section that `cells` begins, if it is a header. The `following` rows show which columns hold text."""
    body = [row for _, row in following if row != cells]
    columns = [[row[index] for row in body if index < len(row)] for index in range(len(cells))]
    identifier_columns = find_identifier_columns(columns)
    layout = find_layout(cells, options, identifier_columns)
    identifier_labels = frozenset(cells[index] for index in identifier_columns)
    return _Section(layout, len(cells), cells, identifier_labels) if layout else None


def _find_header(sample: list[NumberedRow], first: int, options: ReadOptions) -> tuple[_Section, int] | None:
    """Return the first section and the index of its first row, if a header follows the titles in `sample`."""
    for index, (_, cells) in enumerate(sample[: first + _MAX_TITLE_ROWS]):
        if section := _parse_header(cells, sample[index + 1 :], options):
            return section, index + 1
        if sum(bool(_SENTENCE_END.search(cell.strip())) for cell in cells) > 1:
            break  # a pair of sentences is not a title, so any later header begins a second section
    return None


def _infer_section(
    sample: list[NumberedRow], first: int, name: str, options: ReadOptions, needs_header: bool
) -> _Section:
    """Return the structure of a table with no known header, whose first row of several cells is `sample[first]`."""
    numbers, rows = get_column_numbers(options), [cells for _, cells in sample]
    width = Counter(filled for cells in rows if (filled := _count_filled(cells)) > 1).most_common(1)[0][0]
    if numbers:  # a column of notes may be mostly empty
        width = max(width, Counter(map(len, rows)).most_common(1)[0][0])
    if _may_be_header(rows[first], options):
        possible_header: list[str] | None = rows[first]
    else:
        possible_header = next((title for title in rows[:first] if _mentions_language(title, options)), None)
    if options.is_word_list and (width != 2 or possible_header):
        raise UnknownColumnsError(
            f"{name}: head a word list's columns with the codes {' and '.join(options.languages)}"
        )
    if needs_header or (not numbers and (options.columns or width != 2 or possible_header)):
        cells = possible_header or rows[first]
        raise UnknownColumnsError(
            f"{name}: cannot tell which columns hold {' and '.join(options.columns or options.languages)}, as it "
            f"begins with {str(cells[: _count_filled(cells)])[:200]}: name them with --columns SOURCE TARGET, "
            "or number them if it has no header, as in --columns 1 2"
        )
    if not numbers and are_scripts_swapped([cells for cells in rows if len(cells) > 1], options.languages):
        remedy = "give --columns 2 1, or --columns 1 2 to go on regardless"
        raise UnknownColumnsError(
            f"{name}: by its script, column 1 is {options.languages[1]}, not {options.languages[0]}: "
            + ("head each with its code" if options.is_word_list else remedy)
        )
    source, target = numbers or (0, 1)
    return _Section(ColumnLayout(source, target), width, None)


def _names_other_language(cells: list[str], section: _Section, options: ReadOptions) -> bool:
    """Return True if `cells` repeats the header's label for one side, and names a third language for the other."""
    if options.is_word_list or not section.header or len(cells) != section.width:
        return False
    indices = section.layout.source, section.layout.target
    changed = [cells[index] for index in indices if cells[index] != section.header[index]]
    if len(changed) != 1 or find_side(changed[0], options.languages) is not None:
        return False
    return any(language.is_valid() for language in parse_language_label(changed[0]))


def _parse_later_header(cells: list[str], location: str, section: _Section, options: ReadOptions) -> _Section | None:
    """Return the section that `cells` begins, if it is a further header. Raise UserError if it cannot be followed."""
    identifier_columns = [index for index, cell in enumerate(cells) if cell in section.identifier_labels]
    layout = find_layout(cells, options, identifier_columns)
    if layout and (numbers := get_column_numbers(options)):
        if [layout.source, layout.target] == numbers:
            return section
    elif layout:
        return _Section(layout, len(cells), cells, section.identifier_labels)
    elif not _names_other_language(cells, section, options):
        return None
    raise UserError(
        f"{location}: a second header, {str(cells[: _count_filled(cells)])[:200]}, changes the languages of the "
        "columns: split the file there"
    )


def _read_records(rows: Iterator[NumberedRow], name: str, section: _Section, options: ReadOptions) -> Iterator[Record]:
    """Yield the pair of each of `rows`. Concatenated files have further headers, each with its own column order."""
    is_label_word = build_word_filter(options.languages, [*(section.header or ()), *(options.columns or ())])
    for number, cells in rows:
        if cells == section.header:
            continue
        are_labels = max(map(len, cells)) <= MAX_LABEL_CHARS and all(_is_short_label(cell, 4) for cell in cells if cell)
        if are_labels and any(map(is_label_word, split_label(" ".join(cells)))):
            next_section = _parse_later_header(cells, f"{name}, line {number}", section, options)
            if next_section:
                section = next_section
                continue
        if len(cells) != section.width:
            if _count_filled(cells) > section.width:
                raise UserError(
                    f"{name}, line {number}: {_count_filled(cells)} columns, not {section.width}; "
                    "is a separator inside a sentence?"
                )
            cells = (cells + [""] * section.width)[: section.width]
        yield select_pair(cells, section.layout, options)


def read_rows(rows: Iterator[NumberedRow], name: str, options: ReadOptions, *, needs_header: bool = False) -> Table:
    """Return the table in `rows`, which messages call `name`. Title rows and empty rows are skipped.

    Raises UnknownColumnsError if the columns are ambiguous, or if `needs_header` and no header names both languages.
    """
    rows = (row for row in rows if not _CODE_FENCE.fullmatch("".join(row[1]).strip()))
    sample = list(islice(rows, SAMPLE_ROW_COUNT))
    if not sample:
        return Table((), iter(()))
    first = next((index for index, (_, cells) in enumerate(sample) if _count_filled(cells) > 1), None)
    if first is None:
        raise UnknownColumnsError(
            f"{name} has one column: give one file for each language, or a table of two "
            "(which needs the suffix .csv if commas or semicolons separate its columns)"
        )
    if header := _find_header(sample, first, options):
        section, start = header
    else:
        section, start = _infer_section(sample, first, name, options, needs_header), first
    if numbers := get_column_numbers(options):
        if not all(0 <= index < section.width for index in numbers):
            raise UserError(f"--columns {' '.join(options.columns or ())}: {name} has columns 1 to {section.width}")
        section = section._replace(layout=ColumnLayout(numbers[0], numbers[1]))
    origins = [
        f"column {index + 1} {section.header[index].strip()!r}" if section.header else f"column {index + 1}"
        for index in (section.layout.source, section.layout.target)
    ]
    return Table(origins, _read_records(chain(sample[start:], rows), name, section, options))
