"""Turns the task's options into what is done to whole pairs before they are collated."""

import numpy as np
from fairseq import utils
from fairseq.data import LanguagePairDataset

from ..augment.concatenation import chain_pairs, concatenate_pairs, group_pairs
from ..augment.hashing import compute_sentence_keys
from ..augment.pairs import Pair
from ..augment.placeholders import PlaceholderAugmenter
from ..augment.reversal import PairReverser
from ..text.placeholders import PLACEHOLDERS
from .augmentation import is_phase_active
from .collation import read_pairs
from .options import OptionError, TgtDAConfig

_COPY_STREAM, _JOIN_STREAM, _BATCH_STREAM = range(1 << 16, (1 << 16) + 3)  # far from those of the noise
_MAX_JOINED_PAIRS = 4
_LEXICON_PAIRS = 20_000  # at least, from all parts of the corpus


def _build_placeholder_augmenter(dataset: LanguagePairDataset, copy_prob: float) -> PlaceholderAugmenter:
    symbols = dataset.src_dict.symbols, dataset.tgt_dict.symbols
    if not all(name in side for name in PLACEHOLDERS for side in symbols):
        problem = f"needs {' '.join(PLACEHOLDERS)} in the dictionaries, as tgtda prepare writes them"
        raise OptionError("copy_prob", copy_prob, problem)
    pairs = read_pairs(dataset, range(0, len(dataset), len(dataset) // _LEXICON_PAIRS or 1))
    return PlaceholderAugmenter(*symbols, ((pair.source, pair.target) for pair in pairs))


class PairAugmentation:
    """It copies its values from `cfg`, which cannot be pickled for loader workers that are spawned."""

    def __init__(self, cfg: TgtDAConfig, dataset: LanguagePairDataset) -> None:
        self.both_directions_epochs = cfg.both_directions_epochs
        self._seed, self._copy_prob, self._join_prob = cfg.seed, cfg.copy_prob, cfg.join_prob
        self._concat_prob = cfg.concat_prob
        self._shard_count = len(utils.split_paths(cfg.data))
        self._reverser = PairReverser(dataset.src_dict.symbols)
        self._max_length = min(cfg.max_source_positions, cfg.max_target_positions) - self._reverser.tag_count
        self._add_placeholders = _build_placeholder_augmenter(dataset, cfg.copy_prob) if cfg.copy_prob else None

    def _compute_keys(self, pairs: list[Pair], epoch: int, stream: int) -> np.ndarray:
        return compute_sentence_keys(np.array([pair.id for pair in pairs]), seed=self._seed, epoch=epoch, stream=stream)

    def _concatenate_pairs(self, pairs: list[Pair], epoch: int, reversed_ids: set[int]) -> list[Pair]:
        tag_count, keys = self._reverser.tag_count, self._compute_keys(pairs, epoch, _JOIN_STREAM)
        lengths = np.array([(len(pair.source), len(pair.target)) for pair in pairs])
        directions = [(pair.id in reversed_ids, *pair.source[:tag_count].tolist()) for pair in pairs]
        if self._concat_prob:
            appends = (keys / 2.0**64 < self._concat_prob).tolist()
            groups = chain_pairs(lengths.max(axis=1).tolist(), directions, appends, self._max_length)
        else:  # a batch of equal lengths is joined whole or not at all, since one long row would pad all the others
            draw = np.bitwise_xor.reduce(self._compute_keys(pairs, epoch, _BATCH_STREAM)) / 2.0**64
            if draw >= self._join_prob:
                return pairs
            max_group_size = 2 + int(draw / self._join_prob * (_MAX_JOINED_PAIRS - 1))
            groups = group_pairs(lengths, directions, keys, max_group_size=max_group_size, max_length=self._max_length)
        return [concatenate_pairs([pairs[index] for index in group], tag_count) for group in groups]

    def __call__(self, pairs: list[Pair], epoch: int, epoch_progress: float) -> list[Pair]:
        """Return `pairs` after concatenation, placeholders and reversal."""
        reversed_ids = set()
        if is_phase_active(self.both_directions_epochs, epoch, epoch_progress):
            visit = (epoch - 1) // self._shard_count + 1  # each pair changes direction every time that it is read
            reversed_ids = {pair.id for pair in pairs if (pair.id + visit) % 2}
        pairs = list(pairs)
        if self._join_prob or self._concat_prob:
            pairs = self._concatenate_pairs(pairs, epoch, reversed_ids)
        if self._add_placeholders:
            keys = self._compute_keys(pairs, epoch, _COPY_STREAM)
            for index in np.flatnonzero(keys / 2.0**64 < self._copy_prob):
                pairs[index] = self._add_placeholders(pairs[index], int(keys[index]))
        return [self._reverser.reverse_pair(pair) if pair.id in reversed_ids else pair for pair in pairs]
