"""How a training corpus ends sentences, spells numbers and repeats words. Translation follows these conventions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypedDict

import regex

from .endings import ENDING, INVERTED_MARKS, MARK_CLASSES
from .number_words import PairWords, learn_number_words
from .numbers import NUMBER
from .support import MIN_SUPPORT, select_independent_pairs

SAMPLE_PAIRS = 50_000
_MIN_ABBREVIATION_FRACTION = 0.6  # of a word's occurrences are followed by a period inside a line
_MAX_INNER_MARK_FINAL_FRACTION = 0.1  # of a mark's occurrences end a line
_MIN_STARTER_FRACTION = 0.1  # of the lines with a word begin with it
_MAX_SHORT_UNIT_WORDS = 3
WORD = regex.compile(r"\w+")
_WORD_BEFORE_INNER_PERIOD = regex.compile(r"(?<!\w)(\p{L}\w*+) ?\.(?= ?\w)")
_TERMINAL_MARK = regex.compile(r"\p{Sentence_Terminal}")
_FINAL_MARK = regex.compile(r"(?r)(\p{Sentence_Terminal})\W{0,3}?$")
_TARGET_ENDING = regex.compile(r"(?r)(?<=[^\s\p{Terminal_Punctuation}…]) ?(?:[?？؟፧;!！]|…{1,2}|\.\.\.)$")
_REPEATED_SYLLABLES = regex.compile(r"(\p{L}\w{1,7}?)\1{2,}+")
_MAX_UNIT_WORDS = 6
_DIGIT = regex.compile(r"\d")


class Conventions(TypedDict):
    """All words are case-folded and have a support of at least MIN_SUPPORT."""

    abbreviations: list[str]  # source words whose period does not end a sentence
    inner_marks: list[str]  # source characters that Unicode calls sentence terminals, but that rarely end a line
    starters: list[str]  # source words that often begin a sentence
    number_words: dict[str, list[str]]  # for an integer in the source, the target words that together spell it
    endings: dict[str, str]  # the target's form of "?", "!" and "…"
    repetitions: dict[str, int]  # how often the target repeats a unit; the key has only word characters


def create_empty_conventions() -> Conventions:
    return Conventions(abbreviations=[], inner_marks=[], starters=[], number_words={}, endings={}, repetitions={})


def _count_lines_by_word(word_lists: Iterable[Iterable[str]]) -> Counter[str]:
    return Counter(chain.from_iterable(map(set, word_lists)))


def _select_by_fraction(counts: Counter[str], totals: Counter[str], min_fraction: float) -> list[str]:
    return sorted(word for word, count in counts.items() if count >= max(MIN_SUPPORT, min_fraction * totals[word]))


def _learn_inner_marks(sources: list[str]) -> list[str]:
    totals = Counter(_TERMINAL_MARK.findall("".join(sources)))
    final_counts = Counter(match[1] for line in sources if (match := _FINAL_MARK.search(line[-4:])))
    return sorted(
        mark
        for mark, total in totals.items()
        if total >= 20 and not mark.isascii() and final_counts[mark] < _MAX_INNER_MARK_FINAL_FRACTION * total
    )


def _build_pair_words(pair: tuple[str, str], source_words: list[str], target_words: list[str]) -> PairWords:
    numbers = set(NUMBER.findall(pair[0])) if _DIGIT.search(pair[0]) else set()
    spelled_numbers = {number for number in numbers if number.isdecimal() and number not in pair[1]}
    return PairWords(source_words, target_words, numbers, spelled_numbers)


def _learn_endings(pairs: list[tuple[str, str]]) -> dict[str, str]:
    forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for source, target in pairs:
        if not (match := _TARGET_ENDING.search(target[-6:])):
            continue
        mark_class = MARK_CLASSES.get(match[0][-1])
        if mark_class is None:  # a semicolon is the Greek question mark
            source_ending = ENDING.search(source)
            if not (source_ending and MARK_CLASSES[source_ending["marks"][-1]] == "?"):
                continue
            mark_class = "?"
        opener = dict(zip("?!", INVERTED_MARKS, strict=True)).get(mark_class, "")
        forms[mark_class][(opener if opener in target else "") + match[0]] += 1
    most_common = {mark_class: counts.most_common(1)[0] for mark_class, counts in sorted(forms.items())}
    return {mark_class: form for mark_class, (form, count) in most_common.items() if count >= MIN_SUPPORT}


def _count_repeated_units(words: list[str]) -> dict[tuple[str, ...], int]:
    """Return each sequence of words that occurs several times in a row, with the largest number of times."""
    counts: dict[tuple[str, ...], int] = {}
    if len(set(words)) == len(words):
        return counts
    for start, word in enumerate(words):
        if word not in words[start + 1 : start + 1 + _MAX_UNIT_WORDS]:
            continue
        for size in range(1, _MAX_UNIT_WORDS + 1):
            unit, count = words[start : start + size], 1
            while words[start + count * size : start + (count + 1) * size] == unit:
                count += 1
            if count > 1:
                counts[tuple(unit)] = max(count, counts.get(tuple(unit), 0))
                break
    return counts


def _learn_repetitions(target_words: list[list[str]], line_counts: Counter[str]) -> dict[str, int]:
    """A short unit of frequent words reveals no rare word, so one occurrence suffices. Others need MIN_SUPPORT."""
    counts_by_unit: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for words in target_words:
        for unit, count in _count_repeated_units(words).items():
            counts_by_unit[unit].append(count)
    repetitions: Counter[str] = Counter()
    for unit, counts in counts_by_unit.items():
        is_frequent = all(line_counts[word] >= MIN_SUPPORT for word in unit)
        if is_frequent and (len(unit) <= _MAX_SHORT_UNIT_WORDS or len(counts) >= MIN_SUPPORT):
            repetitions["".join(unit)] = max(repetitions["".join(unit)], *counts)
    frequent_words = " ".join(word for word, count in line_counts.items() if count >= MIN_SUPPORT)
    for match in _REPEATED_SYLLABLES.finditer(frequent_words):
        repetitions[match[1]] = max(repetitions[match[1]], len(match[0]) // len(match[1]))
    return dict(sorted(repetitions.items()))


def learn_conventions(rows: Iterable[Sequence[str]]) -> Conventions:
    """Return the conventions of `rows`, each a raw source line and its translation."""
    pairs = [(source.casefold(), target.casefold()) for source, target in select_independent_pairs(rows)]
    sources = [source for source, _ in pairs]
    source_words = list(map(WORD.findall, sources))
    target_words = [WORD.findall(target) for _, target in pairs]
    source_counts, target_counts = _count_lines_by_word(source_words), _count_lines_by_word(target_words)
    period_counts = _count_lines_by_word(
        _WORD_BEFORE_INNER_PERIOD.findall(line) for line in sources if "." in line[:-1]
    )
    first_word_counts = Counter(words[0] for words in source_words if words)
    return Conventions(
        abbreviations=_select_by_fraction(period_counts, source_counts, _MIN_ABBREVIATION_FRACTION),
        inner_marks=_learn_inner_marks(sources),
        starters=_select_by_fraction(first_word_counts, source_counts, _MIN_STARTER_FRACTION),
        number_words=learn_number_words(
            [_build_pair_words(*row) for row in zip(pairs, source_words, target_words, strict=True)]
        ),
        endings=_learn_endings(pairs),
        repetitions=_learn_repetitions(target_words, target_counts),
    )


def merge_conventions(parent: Conventions, child: Conventions) -> Conventions:
    """Return the union of both. The child's entries take precedence."""
    return Conventions(
        abbreviations=sorted({*parent["abbreviations"], *child["abbreviations"]}),
        inner_marks=sorted({*parent["inner_marks"], *child["inner_marks"]}),
        starters=sorted({*parent["starters"], *child["starters"]}),
        number_words=parent["number_words"] | child["number_words"],
        endings=parent["endings"] | child["endings"],
        repetitions=dict(sorted((Counter(parent["repetitions"]) | Counter(child["repetitions"])).items())),
    )
