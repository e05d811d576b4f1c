"""subword-nmt's byte-pair encoding, learned from word counts."""

import heapq
import io
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import get_pair_statistics, replace_pair, update_pair_statistics

from .lines import MAX_WORD_CHARS

CODES_HEADER = "#version: 0.2\n"
END_OF_WORD = "</w>"
# subword-nmt cannot load an empty list, so this has a merge that escaped text never matches.
EMPTY_CODES = CODES_HEADER + "< <\n"
Symbols = tuple[str, ...]


def choose_merge_count(token_count: int) -> int:
    """Return about 3,000 for 10,000 short pairs, growing with the square root of `token_count` up to 32,000."""
    return min(max(round(6 * math.sqrt(token_count) / 100) * 100, 100), 32_000)


def _split_characters(word: str) -> Symbols:
    return *word[:-1], word[-1] + END_OF_WORD


def _generate_merges(vocabulary: list[tuple[Symbols, int]]) -> Iterator[tuple[str, int]]:
    """Yield each merge of subword-nmt's learn_bpe with its count. A heap replaces that function's linear search."""
    counts, word_indices = get_pair_statistics(vocabulary)

    @cache
    def get_descending_key(symbol: str) -> tuple[int, ...]:  # a tie goes to the pair that sorts last
        return *(-ord(character) for character in symbol), 1

    def build_heap_entries(pairs: Iterable[tuple[str, str]]) -> list[Any]:
        return [(-counts[pair], *map(get_descending_key, pair), pair) for pair in pairs if counts[pair] >= 2]

    heap = build_heap_entries(counts)
    heapq.heapify(heap)
    while heap:
        count, _, _, pair = heapq.heappop(heap)
        if -count != counts[pair]:  # out of date
            continue
        yield " ".join(pair) + "\n", -count
        changes: defaultdict[tuple[str, str], int] = defaultdict(int)
        update_pair_statistics(pair, replace_pair(pair, vocabulary, word_indices), changes, word_indices)
        for other, change in changes.items():
            counts[other] += change
        counts[pair] = 0
        for entry in build_heap_entries(other for other, change in changes.items() if change):
            heapq.heappush(heap, entry)


def _learn_merges(word_counts: Counter[str], merge_count: int) -> list[tuple[str, int]]:
    return list(
        islice(
            _generate_merges([(_split_characters(word), count) for word, count in word_counts.most_common()]),
            merge_count,
        )
    )


def learn_codes(word_counts: Counter[str], merge_count: int) -> str:
    """Return at most `merge_count` merges for `word_counts`, in subword-nmt's file format."""
    lines = "".join(merge for merge, _ in _learn_merges(word_counts, merge_count))
    return CODES_HEADER + lines if lines else EMPTY_CODES


def learn_symbol_merges(sequence_counts: Counter[Symbols], merge_count: int) -> list[tuple[str, str]]:
    """Return at most `merge_count` merges for sequences that are already split into symbols."""
    merges = (merge.split() for merge, _ in _generate_merges(sequence_counts.most_common()))
    return [(left, right) for left, right in islice(merges, merge_count)]


def extend_codes(codes: str, word_counts: Counter[str], merge_count: int) -> str:
    """Return `codes`, extended until the text is at most 10% longer than under `merge_count` merges of its own."""
    own_length = sum(len(word) * count for word, count in word_counts.items())
    own_length -= sum(count for _, count in _learn_merges(word_counts, merge_count))
    split = SubwordSegmenter(codes).split
    vocabulary = [(tuple((split(word) + END_OF_WORD).split("@@ ")), count) for word, count in word_counts.most_common()]
    excess, added = sum(len(symbols) * count for symbols, count in vocabulary) - 1.1 * own_length, []
    for merge, count in _generate_merges(vocabulary):
        if excess <= 0:
            break
        added.append(merge)
        excess -= count
    return codes + "".join(added)


class SubwordSegmenter:
    """With `vocabulary`, a subword outside it is split further, into subwords inside it."""

    def __init__(self, codes: str, vocabulary: Collection[str] | None = None) -> None:
        self._bpe = BPE(io.StringIO(codes), vocab=vocabulary)
        self._split_cached = lru_cache(maxsize=1 << 19)(self._split_token)

    def _split_token(self, token: str) -> str:
        self._bpe.cache.clear()  # it would grow without bound
        parts = (token[start : start + MAX_WORD_CHARS] for start in range(0, len(token), MAX_WORD_CHARS))
        return "@@ ".join(" ".join(self._bpe.segment_tokens([part])) for part in parts)

    def split(self, tokens: str) -> str:
        return " ".join(map(self._split_cached, tokens.split()))


class TokenSegmenter:
    """Leaves each token whole, for text that the user has already segmented."""

    def split(self, tokens: str) -> str:
        return tokens


def merge_subwords(line: str) -> str:
    return (line + " ").replace("@@ ", "").rstrip(" ")
