"""Concatenates a batch's pairs (Nguyen et al. 2021), so that a model learns to continue past a short sentence.

The batch keeps its pairs and does not grow, so an epoch keeps its batches.
"""

from collections.abc import Hashable, Sequence
from itertools import batched

import numpy as np

from .pairs import Pair

_MAX_CHAINED_LENGTH = 60


def group_pairs(
    lengths: np.ndarray, directions: Sequence[Hashable], keys: np.ndarray, *, max_group_size: int, max_length: int
) -> list[list[int]]:
    """Return the indices of the pairs in each row: pairs of one direction, in the order of their `keys`.

    `lengths` is (pairs, 2), the tokens of each side. A row keeps one end-of-sentence token. Groups are smaller than
    `max_group_size` if the padded batch would otherwise grow, or a row be over `max_length`.
    """
    by_direction: dict[Hashable, list[int]] = {}
    for index in np.argsort(keys).tolist():
        by_direction.setdefault(directions[index], []).append(index)
    for group_size in range(max_group_size, 1, -1):
        groups = [
            list(group) for indices in by_direction.values() for group in batched(indices, group_size, strict=False)
        ]
        longest = max(int(lengths[group].sum(axis=0).max()) - len(group) + 1 for group in groups)
        if longest <= max_length and longest * len(groups) <= lengths.max() * len(lengths):
            return groups
    return [[index] for index in range(len(lengths))]


def chain_pairs(
    lengths: Sequence[int], directions: Sequence[Hashable], appends: Sequence[bool], max_length: int
) -> list[list[int]]:
    """Return the indices of the pairs in each row, for pairs that are already in random order.

    A pair whose entry of `appends` is true follows the last row of its direction, if that row has fewer than
    `_MAX_CHAINED_LENGTH` tokens and stays within `max_length`. `lengths` is of each pair's longer side.
    """
    rows: list[list[int]] = []
    last_rows: dict[Hashable, tuple[list[int], int]] = {}  # with their lengths
    for index, (length, direction, is_appended) in enumerate(zip(lengths, directions, appends, strict=True)):
        row, row_length = last_rows.get(direction, ([], 0))
        if not (is_appended and 0 < row_length < _MAX_CHAINED_LENGTH and row_length + length <= max_length):
            row, row_length = [], 0
            rows.append(row)
        row.append(index)
        last_rows[direction] = row, row_length + length
    return rows


def concatenate_pairs(pairs: Sequence[Pair], tag_count: int) -> Pair:
    """Return one pair with the id of the first, its `tag_count` leading source tags, and one end-of-sentence token."""
    first = pairs[0]
    if len(pairs) == 1:
        return first
    source = [first.source[:tag_count], *(pair.source[tag_count:-1] for pair in pairs), first.source[-1:]]
    target = [*(pair.target[:-1] for pair in pairs), first.target[-1:]]
    return Pair(first.id, np.concatenate(source), np.concatenate(target))
