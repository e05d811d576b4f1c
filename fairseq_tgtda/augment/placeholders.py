"""Teaches a model to copy placeholders: a word and its translation both become the same one.

As with the noise, each choice follows from a sentence's key alone.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from ..text.placeholders import PLACEHOLDERS
from .pairs import Pair, Side

_MAX_COOCCURRENCES = 5_000_000  # bounds the time and memory of `build_lexicon` on any corpus
_MIN_DICE_COEFFICIENT = 0.3
_FUNCTION_WORD_FREQUENCY = 0.1  # a subword in a larger fraction of the sentences stands where no link or name would
_MAX_WORD_SUBWORDS = 5  # more is a whole phrase of a script without spaces
_CUMULATIVE_COUNT_PROBABILITIES = np.cumsum((0.5, 0.25, 0.15))  # of 1, 2 and 3 placeholders; otherwise there are 4


def build_lexicon(pairs: Iterable[tuple[np.ndarray, np.ndarray]], vocabulary_sizes: tuple[int, int]) -> np.ndarray:
    """Return (source vocabulary,): the target subword that translates each source subword, or -1.

    Two subwords translate each other if each has its highest Dice coefficient, over the first `pairs`, with the other.
    """
    source_counts, target_counts = map(np.zeros, vocabulary_sizes)
    cooccurrences, total = [], 0
    for pair in pairs:
        source, target = (np.unique(side).astype(np.int64) for side in pair)
        source_counts[source] += 1
        target_counts[target] += 1
        cooccurrences.append((source[:, None] * len(target_counts) + target).ravel())
        total += cooccurrences[-1].size
        if total > _MAX_COOCCURRENCES:
            break
    codes, joint_counts = np.unique(np.concatenate(cooccurrences), return_counts=True)
    source, target = np.divmod(codes, len(target_counts))
    dice = 2 * joint_counts / (source_counts[source] + target_counts[target])
    is_candidate = (joint_counts > 2) & (dice >= _MIN_DICE_COEFFICIENT)
    ranked = np.flatnonzero(is_candidate)[np.argsort(-dice[is_candidate], kind="stable")]
    best_for_source, best_for_target = (
        ranked[np.unique(side[ranked], return_index=True)[1]] for side in (source, target)
    )
    mutual = np.intersect1d(best_for_source, best_for_target)
    max_count = max(_FUNCTION_WORD_FREQUENCY * len(cooccurrences), 2 * np.median(source_counts[source_counts > 0]))
    mutual = mutual[source_counts[source[mutual]] <= max_count]
    lexicon = np.full(len(source_counts), -1)
    lexicon[source[mutual]] = target[mutual]
    return lexicon


def _is_word_part(subword: str) -> bool:
    return subword[0] != "<" and any(map(str.isalnum, subword))


class PlaceholderAugmenter:
    """Puts one to four placeholders in a pair, numbered in the source's order. No side grows."""

    def __init__(
        self,
        source_symbols: Sequence[str],
        target_symbols: Sequence[str],
        pairs: Iterable[tuple[np.ndarray, np.ndarray]],
    ) -> None:
        symbols = source_symbols, target_symbols
        self._placeholders = [[side.index(name) for name in PLACEHOLDERS] for side in symbols]
        self._is_continued = [[subword.endswith("@@") for subword in side] for side in symbols]
        lexicon = build_lexicon(pairs, (len(source_symbols), len(target_symbols))).tolist()
        self._lexicon = {
            source: target
            for source, target in enumerate(lexicon)
            if target >= 0 and _is_word_part(source_symbols[source]) and _is_word_part(target_symbols[target])
        }

    def _find_word(self, side: Side, tokens: list[int], subword: int) -> range:
        """Return the positions of the word that holds `subword`, or an empty range if that is ambiguous."""
        if tokens.count(subword) != 1:
            return range(0)
        start = last = tokens.index(subword)
        while start and self._is_continued[side][tokens[start - 1]]:
            start -= 1
        while last + 2 < len(tokens) and self._is_continued[side][tokens[last]]:
            last += 1
        return range(start, last + 1) if last - start < _MAX_WORD_SUBWORDS else range(0)

    def _align_words(self, source: list[int], target: list[int]) -> list[tuple[range, range]]:
        aligned: dict[range, range] = {}
        for subword in source:
            if subword in self._lexicon:
                source_word = self._find_word(Side.SOURCE, source, subword)
                target_word = self._find_word(Side.TARGET, target, self._lexicon[subword])
                if source_word and target_word and target_word not in aligned.values():
                    aligned.setdefault(source_word, target_word)
        return list(aligned.items())

    def __call__(self, pair: Pair, key: int) -> Pair:
        """Return `pair` with placeholders at the aligned words that `key` selects."""
        sides = pair.source.tolist(), pair.target.tolist()
        candidates = self._align_words(*sides)
        generator = np.random.Generator(np.random.SFC64(key))
        count = 1 + np.searchsorted(_CUMULATIVE_COUNT_PROBABILITIES, generator.random())
        selected = [candidates[index] for index in sorted(np.argsort(generator.random(len(candidates)))[:count])]
        for side, tokens in zip(Side, sides, strict=True):
            numbered = zip((words[side] for words in selected), self._placeholders[side], strict=False)
            for positions, placeholder in sorted(numbered, key=lambda item: -item[0].start):
                tokens[positions.start : positions.stop] = [placeholder]
        return Pair(pair.id, *map(np.array, sides))
