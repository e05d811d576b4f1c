"""Draws each epoch's batches from the whole corpus, with sentences of any length in one batch."""

import numpy as np

from .hashing import compute_sentence_keys

_ORDER_STREAM = 1 << 17  # far from those of the augmentations


class RandomBatches:
    """Every epoch has the same number of batches, of nearly equal size, which hold each of `ids` once.

    `lengths` is the token count of each of `ids`, on its longer side.
    """

    def __init__(self, ids: np.ndarray, lengths: np.ndarray, seed: int) -> None:
        self._ids, self._lengths, self._seed = ids, lengths.astype(np.int64), seed
        self._epoch = 0
        self._shuffled_ids = self._token_offsets = np.empty(0, np.int64)

    def count_batches(self, max_tokens: int) -> int:
        """Return the fewest batches for which none exceeds `max_tokens`, whatever the order of the pairs."""
        total, longest = int(self._lengths.sum()), int(self._lengths.max(initial=0))
        return min(total, 1) if total <= max_tokens else -(-total // (max_tokens - longest + 1))

    def get_batch(self, epoch: int, batch_index: int, batch_count: int) -> np.ndarray:
        """Return the ids of the pairs that start within this batch's part of the epoch's tokens."""
        if epoch != self._epoch:
            order = np.argsort(compute_sentence_keys(self._ids, seed=self._seed, epoch=epoch, stream=_ORDER_STREAM))
            self._epoch, self._shuffled_ids = epoch, self._ids[order]
            self._token_offsets = np.concatenate([[0], self._lengths[order].cumsum()])
        limits = self._token_offsets[-1] * np.array([batch_index, batch_index + 1]) // batch_count
        start, end = np.searchsorted(self._token_offsets, limits)
        return self._shuffled_ids[start:end]
