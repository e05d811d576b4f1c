"""Finds a corpus, or a part of one, whose sides are swapped relative to the other text. It needs no language model.

A block of pairs has a contrast vector: its targets' character bigram profile minus its sources'. Names and numbers
that both sides share cancel out, so blocks of one language pair point the same way, and swapped blocks the opposite.
"""

from collections.abc import Sequence
from typing import NamedTuple

lazy import numpy as np

from .readers.base import Row

BLOCK_ROWS = 20
MAX_BLOCKS = 32
SWAPPED_COSINE = -0.25
_MIN_BLOCK_CHARS = 200
_MAX_SENTENCE_CHARS = 300
_BUCKET_COUNT = 8191


class Block(NamedTuple):
    start: int  # the number of its first record, from 1
    rows: list[Row]


class BlockSampler:
    """Keeps at most MAX_BLOCKS evenly spaced blocks of consecutive rows from a stream of unknown length."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._stride = BLOCK_ROWS
        self._row_count = 0

    def add_row(self, number: int, row: Row) -> None:
        """Offer `row`, which is record `number` of its corpus."""
        offset = self._row_count % self._stride
        self._row_count += 1
        if offset == 0:
            if len(self.blocks) == MAX_BLOCKS:
                self.blocks, self._stride = self.blocks[::2], 2 * self._stride
            self.blocks.append(Block(number, []))
        if offset < BLOCK_ROWS:
            self.blocks[-1].rows.append((row[0][:_MAX_SENTENCE_CHARS], row[1][:_MAX_SENTENCE_CHARS]))


class SwappedText(NamedTuple):
    corpus_index: int
    start: int | None  # the number of the first swapped record, or None if the whole corpus is swapped
    reference_index: int  # a corpus with the opposite orientation, which may be the same one


def _normalize_vector(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)


def _compute_contrast(rows: Sequence[Row]) -> np.ndarray:
    """Return the unit contrast vector of `rows`, of shape (_BUCKET_COUNT,). It is zero if they have too little text."""
    texts = [" ".join(row[side] for row in rows).casefold() for side in (0, 1)]
    if sum(map(len, texts)) < _MIN_BLOCK_CHARS:
        return np.zeros(_BUCKET_COUNT)
    profiles = []
    for text in texts:
        codes = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.int64)
        counts = np.bincount((codes[:-1] * 257 + codes[1:]) % _BUCKET_COUNT, minlength=_BUCKET_COUNT)
        profiles.append(_normalize_vector(np.sqrt(counts)))
    return _normalize_vector(profiles[1] - profiles[0])


def compute_agreement(corpora: Sequence[Sequence[Block]]) -> list[np.ndarray]:
    """Return for each corpus the cosine of each block with the consensus of all other blocks, of shape (blocks,).

    The consensus has the orientation of most corpora, or on a tie that of the first block.
    """
    contrasts = np.array([_compute_contrast(block.rows) for blocks in corpora for block in blocks])
    gram = contrasts @ contrasts.T
    # The principal eigenvector splits the blocks into the two orientations.
    signs = np.sign(np.linalg.eigh(gram).eigenvectors[:, -1])
    others = signs[:, None] * (1 - np.eye(len(signs)))  # column j: the signed blocks other than j
    norms = np.sqrt(np.maximum((others * (gram @ others)).sum(axis=0), 1e-9))
    cosines = (gram * others).sum(axis=0) / norms
    by_corpus = np.split(cosines, np.cumsum([len(blocks) for blocks in corpora])[:-1])
    votes = sum(np.sign(np.sign(values).sum()) for values in by_corpus)
    return [-values for values in by_corpus] if (votes or cosines[0]) < 0 else by_corpus


def find_swapped_text(corpora: Sequence[Sequence[Block]]) -> SwappedText | None:
    """Return the first swapped text among `corpora`, each a list of sampled blocks, or None if they agree.

    Within a corpus it takes two consecutive blocks, since one may be a stray page of a web crawl.
    """
    if sum(map(len, corpora)) < 2:
        return None
    agreement = compute_agreement(corpora)
    agreeing = [index for index, cosines in enumerate(agreement) if (cosines > -SWAPPED_COSINE).any()]
    for index, cosines in enumerate(agreement if agreeing else ()):
        is_swapped = cosines < SWAPPED_COSINE
        if index not in agreeing and 2 * is_swapped.sum() >= len(cosines) > 0:
            return SwappedText(index, None, agreeing[0])
        consecutive = is_swapped[:-1] & is_swapped[1:]
        if consecutive.any():
            return SwappedText(index, corpora[index][int(consecutive.argmax())].start, agreeing[0])
    return None
