"""Decides which words are frequent enough to be stored in files that an export publishes.

The support of a word is the number of independent sentence pairs that contain it. Pairs are independent if they share
no sentence, so duplicates, reversed pairs and several translations of one sentence count once.
"""

from collections.abc import Iterable, Iterator, Sequence

from .spacing import JOINER

MIN_SUPPORT = 3
PairKey = tuple[int, int]  # the hashes of both sentences; never stored


def _normalize_tokens(text: str) -> str:
    return text.casefold().replace(JOINER, "")


def _get_pair_key(source: str, target: str) -> PairKey:
    return hash(source.replace(" ", "")), hash(target.replace(" ", ""))


def _add_if_independent(keys: list[PairKey], key: PairKey) -> None:
    if not any(key[0] in other or key[1] in other for other in keys):
        keys.append(key)


def select_independent_pairs(pairs: Iterable[Sequence[str]]) -> Iterator[tuple[str, str]]:
    """Yield each pair that shares no sentence with one that was yielded before."""
    seen: set[int] = set()
    for source, target, *_ in pairs:
        key = _get_pair_key(source.casefold(), target.casefold())
        if seen.isdisjoint(key):
            seen.update(key)
            yield source, target


class WordSupport:
    """Counts each token's support, up to MIN_SUPPORT, ignoring case. Memory is proportional to the vocabulary."""

    def __init__(self) -> None:
        self._frequent: dict[str, None] = {}  # in order of discovery, so the most frequent come first
        self._rare: dict[str, list[PairKey]] = {}

    def add_pair(self, source: str, target: str) -> None:
        """Count one pair of tokenized lines."""
        source, target = _normalize_tokens(source.strip()), _normalize_tokens(target.strip())
        words = {*source.split(), *target.split()}.difference(self._frequent)
        key = _get_pair_key(source, target)
        for word in sorted(words):
            keys = self._rare.setdefault(word, [])
            _add_if_independent(keys, key)
            if len(keys) == MIN_SUPPORT:
                del self._rare[word]
                self._frequent[word] = None

    def is_frequent(self, token: str) -> bool:
        return _normalize_tokens(token) in self._frequent

    def find_rare_substrings(self, substrings: Iterable[str]) -> set[str]:
        """Return those `substrings` that fewer than MIN_SUPPORT independent pairs contain.

        A final line feed matches the end of a token. A single character is never rare, since a model needs them all.
        """
        frequent_text, rare_text = ("\n".join(["", *words, ""]) for words in (self._frequent, self._rare))
        rare = set()
        for substring in substrings:
            needle = _normalize_tokens(substring)
            if len(substring.replace(JOINER, "").rstrip("\n")) < 2 or needle in frequent_text:
                continue
            keys: list[PairKey] = []
            offset = 0
            while len(keys) < MIN_SUPPORT and (offset := rare_text.find(needle, offset + 1)) >= 0:
                word = rare_text[rare_text.rfind("\n", 0, offset) + 1 : rare_text.find("\n", offset)]
                for key in self._rare[word]:
                    _add_if_independent(keys, key)
            if len(keys) < MIN_SUPPORT:
                rare.add(substring)
        return rare
