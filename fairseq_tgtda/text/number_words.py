"""Learns which target words spell out an integer of the source.

A wrong entry would let a translation lose its number, so each test here favours precision.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .support import MIN_SUPPORT

_MIN_COVERAGE = 0.6  # of the pairs that spell a number out contain the word
_MIN_LIFT = 4  # that coverage, divided by the word's frequency in all pairs
_MIN_TRANSLATION_DICE = 0.15  # above which a source word is taken to be what a target word translates


class PairWords(NamedTuple):
    source: list[str]
    target: list[str]
    numbers: set[str]  # of the source
    spelled_numbers: set[str]  # the integers among those whose digits are not in the target


class _NumberWordFinder:
    def __init__(self, pairs: Sequence[PairWords]) -> None:
        self._pair_count = len(pairs)
        self._source_counts = Counter(word for pair in pairs for word in set(pair.source))
        self._pairs_by_target_word: defaultdict[str, list[PairWords]] = defaultdict(list)
        for pair in pairs:
            for word in set(pair.target):
                self._pairs_by_target_word[word].append(pair)

    def _find_translated_words(self, target_word: str) -> set[str]:
        """Return the source words, other than numbers, that `target_word` probably translates."""
        pairs = self._pairs_by_target_word[target_word]
        counts = Counter(word for pair in pairs for word in set(pair.source) if not word.isdecimal())
        dice = {word: 2 * count / (len(pairs) + self._source_counts[word]) for word, count in counts.items()}
        threshold = max(_MIN_TRANSLATION_DICE, 0.7 * max(dice.values(), default=0))
        return {word for word, value in dice.items() if value >= threshold and counts[word] >= MIN_SUPPORT}

    def find_spelling(self, number: str, pairs: Sequence[PairWords]) -> list[str]:
        """Return the words that spell `number` in `pairs`, which all spell it out. The list may be empty."""
        min_count = max(MIN_SUPPORT, _MIN_COVERAGE * len(pairs))
        spelling = []
        for word, count in Counter(word for pair in pairs for word in set(pair.target)).items():
            frequency = len(self._pairs_by_target_word[word]) / self._pair_count
            if count < min_count or count / len(pairs) < _MIN_LIFT * frequency:
                continue
            # "year" often accompanies "27", but then the source has a word of its own for it.
            translated_words = self._find_translated_words(word)
            if sum(word in pair.target and translated_words.isdisjoint(pair.source) for pair in pairs) >= min_count:
                spelling.append(word)
        if not spelling:
            return []
        # The words must not be equally common with other numbers, as "hundred" is.
        matches = [pair for pair in self._pairs_by_target_word[spelling[0]] if set(spelling) <= set(pair.target)]
        own_count = sum(number in pair.numbers for pair in matches)
        other_count = sum(bool(pair.numbers) for pair in matches) - own_count
        return sorted(spelling) if own_count >= max(MIN_SUPPORT, 2 * other_count) else []


def learn_number_words(pairs: Sequence[PairWords]) -> dict[str, list[str]]:
    """Return, for each integer that `pairs` spell consistently, the target words that together spell it."""
    pairs_by_number: defaultdict[str, list[PairWords]] = defaultdict(list)
    for pair in pairs:
        for number in pair.spelled_numbers:
            pairs_by_number[number].append(pair)
    numbers = sorted(number for number, found in pairs_by_number.items() if len(found) >= MIN_SUPPORT)
    if not numbers:
        return {}
    finder = _NumberWordFinder(pairs)
    return {number: words for number in numbers if (words := finder.find_spelling(number, pairs_by_number[number]))}
