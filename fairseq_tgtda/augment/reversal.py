"""Trains a pair in the reverse direction."""

from collections.abc import Sequence

import numpy as np

from ..text.tags import TAG
from .pairs import Pair


class PairReverser:
    """`symbols` is the dictionary that both sides share. With several directions, each source begins with two tags."""

    def __init__(self, symbols: Sequence[str]) -> None:
        tags = {match.groups(): index for index, match in enumerate(map(TAG.fullmatch, symbols)) if match}
        self._opposite_tags = {
            index: tags["to" if role == "from" else "from", language] for (role, language), index in tags.items()
        }
        self.tag_count = 2 if tags else 0

    def reverse_pair(self, pair: Pair) -> Pair:
        """Return `pair` with its sides exchanged, under the tags of the reverse direction."""
        if not self.tag_count:
            return Pair(pair.id, pair.target, pair.source)
        tags = [self._opposite_tags[tag] for tag in reversed(pair.source[: self.tag_count].tolist())]
        return Pair(pair.id, np.concatenate([tags, pair.target]), pair.source[self.tag_count :])
