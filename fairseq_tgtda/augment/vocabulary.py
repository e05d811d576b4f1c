"""What the noise must know of a dictionary: which tokens it may select, what may replace them, where words start."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ..text.placeholders import is_special_token


class Vocabulary:
    """Lookup tables over token indices. `ordinary` and `selectable` are (vocabulary,) masks.

    The first `special_count` symbols, fillers, placeholders and `tags` are not ordinary.
    A protected token is neither selected nor drawn: drawing "not" reverses a sense as surely as masking it.
    With `classes`, a replacement comes from the replaced token's class; tokens without one form a class together.
    """

    def __init__(
        self,
        symbols: Sequence[str],
        *,
        special_count: int = 4,
        mask: int = 0,
        pad: int = 1,
        tags: Collection[str] = (),
        protected: Collection[str] = (),
        protect_numbers: bool = False,
        classes: Mapping[str, str] | None = None,
    ) -> None:
        self.mask, self.pad = mask, pad
        self.ordinary = np.array([not (is_special_token(symbol) or symbol in tags) for symbol in symbols])
        self.ordinary[:special_count] = False
        is_protected = [
            symbol in protected or (protect_numbers and any(map(str.isdigit, symbol))) for symbol in symbols
        ]
        self.selectable = self.ordinary & ~np.array(is_protected)

        class_names = [(classes or {}).get(symbol, "") for symbol in symbols]
        _, self._class_indices = np.unique(class_names, return_inverse=True)  # (vocabulary,)
        candidates = np.flatnonzero(self.selectable)
        self._candidates = candidates[np.argsort(self._class_indices[candidates], kind="stable")]  # ordered by class
        self._class_sizes = np.bincount(self._class_indices[candidates], minlength=self._class_indices.max() + 1)
        self._class_starts = np.cumsum(self._class_sizes) - self._class_sizes

        # subword-nmt marks a subword that is continued; SentencePiece marks one that begins a word.
        self._is_continued = np.array([symbol.endswith("@@") for symbol in symbols])
        has_start_mark = np.array([symbol.startswith("▁") for symbol in symbols])
        uses_start_marks = has_start_mark.any() and not self._is_continued.any()
        self._may_start_word = has_start_mark | ~self.ordinary | (not uses_start_marks)

    def draw_replacements(self, tokens: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """Return a token of the same class for each of (n,) selectable `tokens`, from (n,) numbers in [0, 1)."""
        classes = self._class_indices[tokens]
        return self._candidates[self._class_starts[classes] + (uniform * self._class_sizes[classes]).astype(np.int64)]

    def find_words(self, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return two masks over (batch, length) `tokens`: word starts, and words whose subwords are all selectable."""
        ordinary = self.ordinary[tokens]
        starts = self._may_start_word[tokens]
        starts[:, 1:] &= ~self._is_continued[tokens[:, :-1]]
        starts[:, 1:] |= ~ordinary[:, :-1]
        starts[:, 0] = True
        starts |= ~ordinary
        word_indices = np.cumsum(starts).reshape(tokens.shape)
        unselectable_counts = np.bincount(word_indices.ravel(), weights=~self.selectable[tokens].ravel())
        return starts, unselectable_counts[word_indices] == 0
