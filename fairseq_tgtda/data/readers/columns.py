"""Decides from their labels which columns of a table, or which keys of a record, hold the two languages."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from ...text.lines import clean_line
from ..languages import GENERIC_WORDS, ROLE_WORDS, LanguageMatch, find_side, match_language, split_label
from .base import ReadOptions, Record, SkippedRecord

# A cell with no letter, or one ASCII word such as 4f2a, doc-12 or menu.file.open.
_IDENTIFIER = re.compile(r"[\W\d_]+|(?=\S*(?:\d|\w[_.:/]\w))[!-~]+")
_MAX_IDENTIFIER_CHARS = 200
_LANGUAGE_LABELS = tuple(re.compile(f"({'|'.join(words)})(lang|language|locale)(code|id)?") for words in ROLE_WORDS)
_DIRECTION_LABEL = re.compile(r"lp|direction|(lang|language)pair")
_DIRECTION_SEPARATOR = re.compile(r"\s*(?:->|→|>|\||[ _-]to[ _-]|2|-|_)\s*")


@dataclass(frozen=True)
class ColumnLayout:
    """The indices of the source and target columns, and of any columns that state a row's own languages."""

    source: int
    target: int
    language_columns: tuple[int | None, int | None] = (None, None)  # as source_lang and target_lang
    direction_column: int | None = None  # as in "de-en"

    @property
    def states_languages(self) -> bool:
        return self.language_columns != (None, None) or self.direction_column is not None


def find_identifier_columns(columns: Sequence[Iterable[str]]) -> list[int]:
    """Return the indices of the sampled `columns` that hold only row numbers or keys, beside a column of text.

    The label of such a column, such as id or no, does not name a language.
    """
    indices, has_text = [], False
    for index, cells in enumerate(columns):
        values = [cell.strip() for cell in cells if cell.strip()]
        if not all(len(value) <= _MAX_IDENTIFIER_CHARS and _IDENTIFIER.fullmatch(value) for value in values):
            has_text = True
        elif values:
            indices.append(index)
    return indices if has_text else []


def get_column_numbers(options: ReadOptions) -> list[int] | None:
    """Return the zero-based indices that --columns gives, or None unless it gives two numbers."""
    if options.columns and all(name.isdecimal() for name in options.columns):
        return [int(name) - 1 for name in options.columns]
    return None


def _find_language_columns(labels: dict[int, str], code: str, worst: LanguageMatch) -> list[int]:
    """Return the indices of the `labels` that fit the language `code` best, and no worse than `worst`."""
    matches = {index: match_language(label, code) for index, label in labels.items()}
    best = min((match for match in matches.values() if match is not None and match <= worst), default=None)
    return [index for index, match in matches.items() if match is not None and match == best]


def _find_role_columns(labels: dict[int, str], side: int) -> list[int]:
    indices = []
    for index, label in labels.items():
        words = [word for word in split_label(label) if word not in ("text", "sentence", "segment")]
        if len(words) == 1 and words[0] in ROLE_WORDS[side]:
            indices.append(index)
    return indices


def _find_label(labels: Sequence[str], pattern: re.Pattern[str]) -> int | None:
    return next((index for index, label in enumerate(labels) if pattern.fullmatch("".join(split_label(label)))), None)


def find_candidates(
    labels: Sequence[str],
    options: ReadOptions,
    identifier_columns: Collection[int] = (),
    worst: LanguageMatch = LanguageMatch.OTHER_VARIANT,
) -> list[list[int]]:
    """Return the indices of the `labels` that may hold the source, and of those that may hold the target.

    A language's code or name decides if both sides have one. Otherwise "source" and "target" count as well, and so do
    the columns that compete with them, since "source" often holds a sentence's provenance.
    """
    if options.columns and not get_column_numbers(options):
        names = [clean_line(name).lower() for name in options.columns]
        return [[index for index, label in enumerate(labels) if clean_line(label).lower() == name] for name in names]
    text_labels = {index: label for index, label in enumerate(labels) if index not in identifier_columns}
    by_language = [_find_language_columns(text_labels, code, worst) for code in options.languages]
    if all(by_language):
        return by_language
    by_role = [_find_role_columns(text_labels, side) for side in (0, 1)]
    candidates = [sorted({*by_language[side], *by_role[side]}) for side in (0, 1)]
    if not all(candidates):
        return candidates
    competitors = [index for index, label in text_labels.items() if label.strip() and index not in chain(*candidates)]
    if all(by_role):
        competitors = [index for index in competitors if GENERIC_WORDS.issuperset(split_label(labels[index]))]
    return [indices if by_language[side] else indices + competitors for side, indices in enumerate(candidates)]


def find_layout(
    labels: Sequence[str],
    options: ReadOptions,
    identifier_columns: Collection[int] = (),
    worst: LanguageMatch = LanguageMatch.OTHER_VARIANT,
) -> ColumnLayout | None:
    """Return the layout that the header `labels` describes, or None unless each side has exactly one candidate."""
    sources, targets = find_candidates(labels, options, identifier_columns, worst)
    if len(sources) != 1 or len(targets) != 1 or sources == targets:
        return None
    labelled = dict(enumerate(labels))
    if options.columns or [sources, targets] != [_find_role_columns(labelled, side) for side in (0, 1)]:
        return ColumnLayout(sources[0], targets[0])
    language_columns = _find_label(labels, _LANGUAGE_LABELS[0]), _find_label(labels, _LANGUAGE_LABELS[1])
    return ColumnLayout(sources[0], targets[0], language_columns, _find_label(labels, _DIRECTION_LABEL))


@lru_cache(maxsize=4096)
def _is_reversed(stated: tuple[str, ...], languages: tuple[str, ...]) -> bool | None:
    """Return whether the `stated` source and target are `languages` in reverse; None if they are other languages."""
    sides = {
        column: find_side(label.rstrip("."), languages, LanguageMatch.SAME_MACROLANGUAGE)
        for column, label in enumerate(stated)
        if label
    }
    if all(side == column for column, side in sides.items()):
        return False
    return True if all(side == 1 - column for column, side in sides.items()) else None


@lru_cache(maxsize=4096)
def _split_direction(direction: str, languages: tuple[str, ...]) -> tuple[str, ...]:
    """Return the two codes in `direction`. Either may contain a separator itself, as in en-pt-BR."""
    splits = [
        (direction[: match.start()], direction[match.end() :]) for match in _DIRECTION_SEPARATOR.finditer(direction)
    ]
    fitting = [split for split in splits if _is_reversed(split, languages) is not None]
    return (fitting or splits or [("", "")])[0]


def select_pair(cells: Sequence[str], layout: ColumnLayout, options: ReadOptions) -> Record:
    """Return the source and target in the row `cells`, exchanged or skipped if the row states other languages."""
    pair = cells[layout.source], cells[layout.target]
    if not layout.states_languages:
        return pair
    languages = tuple(options.languages)
    stated = tuple("" if index is None else cells[index].strip() for index in layout.language_columns)
    if layout.direction_column is not None and not any(stated):
        stated = _split_direction(cells[layout.direction_column].strip()[:200], languages)
    is_reversed = _is_reversed(stated, languages)
    if is_reversed is None:
        return SkippedRecord(f"in other languages than {' and '.join(languages)}")
    return pair[::-1] if is_reversed else pair
