"""Selects dev and test pairs from a stream, in bounded memory."""

import hashlib
import heapq
from collections.abc import Container, Iterable, Iterator

from ..errors import UserError
from .fingerprints import compute_fingerprint
from .readers.base import Row

MAX_SET_SIZE = 1000
CORPUS_TO_SET_RATIO = 20  # a set takes at most one pair in this many
_CANDIDATES_PER_PAIR = 8  # a margin for candidates that repeat a sentence


def hold_out_sets(rows: Iterable[Row], set_count: int, seed: int, trained: Container[int] = ()) -> list[list[Row]]:
    """Return `set_count` lists of `rows` in which no sentence repeats, whatever the line order or the direction.

    `trained` holds the fingerprints of a parent's training text. A pair is never selected if both of its sentences are
    among them, and last if one is.
    """
    usable_count = 0

    def rank_rows() -> Iterator[tuple[int, bytes, Row]]:
        nonlocal usable_count
        for row in rows:
            pair = row[:2]
            if all(pair):
                usable_count += 1
                trained_count = sum(compute_fingerprint(sentence) in trained for sentence in pair) if trained else 0
                if trained_count < 2:
                    seeded_text = "\n".join([str(seed), *sorted(pair)])
                    yield trained_count, hashlib.blake2b(seeded_text.encode(), digest_size=8).digest(), pair

    candidates: list[Row] = []
    seen_sentences: set[tuple[int, str]] = set()
    for _, _, row in heapq.nsmallest(_CANDIDATES_PER_PAIR * set_count * MAX_SET_SIZE, rank_rows()):
        sentences = set(enumerate(map(str.casefold, row)))
        if seen_sentences.isdisjoint(sentences):
            seen_sentences |= sentences
            candidates.append(row)
    if len(candidates) <= set_count:
        kind = "pairs that the parent has not trained on" if trained else "distinct pairs"
        raise UserError(f"{len(candidates)} {kind} are too few to hold out dev and test sets: give --valid and --test")
    # At least as many candidates as one set has are left for training.
    size = max(min(MAX_SET_SIZE, usable_count // CORPUS_TO_SET_RATIO, len(candidates) // (set_count + 1)), 1)
    return [candidates[index * size : (index + 1) * size] for index in range(set_count)]
