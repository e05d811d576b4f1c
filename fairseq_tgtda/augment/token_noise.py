"""The method of Liu, Li and Gong (2021): tokens in, noisy tokens out.

Every random choice is a hash of a sentence's key and a position in that sentence. So the noise does not depend on
batching, padding, workers or ranks, and uses no generator's state.
"""

from dataclasses import dataclass

import numpy as np

from .hashing import compute_hash, to_uniform
from .vocabulary import Vocabulary

_MAX_DRAW = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class TokenNoise:
    """Selects floor(prob * n + u) of a sentence's n ordinary tokens, u uniform in [0, 1), at most `max_tokens`.

    A selected token becomes the mask with probability `mask_prob`, a random token with `random_prob`, or stays.
    With `whole_words` the unit is the word, and all of its subwords are treated alike.
    """

    vocabulary: Vocabulary
    prob: float = 0.15
    max_tokens: int = 20
    mask_prob: float = 0.8
    random_prob: float = 0.1
    whole_words: bool = False

    def __call__(self, tokens: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a noisy copy of (batch, length) `tokens`, and the mask of those selected. `keys` is (batch,)."""
        vocabulary = self.vocabulary
        positions = np.cumsum(tokens != vocabulary.pad, axis=1)
        if self.whole_words:
            word_starts, eligible = vocabulary.find_words(tokens)
            draws = compute_hash(keys[:, None], np.maximum.accumulate(positions * word_starts, axis=1))
            units = word_starts & eligible
        else:
            draws = compute_hash(keys[:, None], positions)
            units = eligible = vocabulary.selectable[tokens]

        counts = (self.prob * units.sum(axis=1) + to_uniform(compute_hash(keys, 0))).astype(np.int64)
        counts = np.minimum(counts, self.max_tokens)
        # The units with the smallest draws are a uniform sample without replacement.
        thresholds = np.sort(np.where(units, draws, _MAX_DRAW), axis=1)[np.arange(len(tokens)), counts - 1]
        selected = eligible & (draws <= thresholds[:, None]) & (counts > 0)[:, None]

        originals, draws = tokens[selected], draws[selected]
        replacement_draws = to_uniform(compute_hash(draws, 0))
        random_tokens = vocabulary.draw_replacements(originals, to_uniform(compute_hash(draws, positions[selected])))
        unmasked = np.where(replacement_draws < self.mask_prob + self.random_prob, random_tokens, originals)
        noisy = tokens.copy()
        noisy[selected] = np.where(replacement_draws < self.mask_prob, vocabulary.mask, unmasked)
        return noisy, selected
