"""Wraps the training set, so that each batch is augmented as it is loaded."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from fairseq.data import BaseWrapperDataset, LanguagePairDataset

from ..augment.pairs import Pair
from ..augment.random_batches import RandomBatches
from ..backends.cuda.packing import BatchPacker
from ..backends.loss import Batch
from .augmentation import Augmentation, is_phase_active
from .collation import collate_pairs, read_pairs
from .options import OptionError
from .pair_augmentation import PairAugmentation


class NoisyDataset(BaseWrapperDataset):
    """Loader workers outlive an epoch, and calls reach only the parent. So all that changes is in shared memory."""

    def __init__(
        self, dataset: LanguagePairDataset, augment_pairs: PairAugmentation, augment_batch: Augmentation
    ) -> None:
        super().__init__(dataset)
        self._augment_pairs, self._augment_batch = augment_pairs, augment_batch
        self._epoch = torch.ones((), dtype=torch.int64).share_memory_()
        self._packer_fields = torch.full((3,), -1).share_memory_()

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._epoch.fill_(epoch)

    def set_packer(self, packer: BatchPacker) -> None:
        """Have the loader's workers pack all later batches."""
        for index, value in reversed(list(enumerate(packer))):  # workers test the first, so it is written last
            self._packer_fields[index] = value

    def __getitems__(self, indices: Sequence[Any]) -> list[Pair]:
        """torch's data loader calls this in place of `__getitem__`."""
        return read_pairs(self.dataset, indices)

    def collater(self, samples: list[Any], epoch_progress: float = 0, **options: Any) -> Batch:
        """Return the augmented batch of `samples`, which come from `__getitems__` or `__getitem__`."""
        if not samples:
            return {}
        pairs = samples if isinstance(samples[0], Pair) else self.__getitems__([item["id"] for item in samples])
        epoch = int(self._epoch)
        clean = collate_pairs(self.dataset, self._augment_pairs(pairs, epoch, epoch_progress), **options)
        batch = self._augment_batch(clean, epoch, epoch_progress)
        if self._packer_fields[0] >= 0:
            batch = BatchPacker(*self._packer_fields.tolist())(batch)
        return batch | {"pair_ids": np.array([pair.id for pair in pairs])}

    def has_phase_ended(self, epoch_progress: float) -> bool:
        """Return True if a phase of training has ended inside this epoch, which loader workers cannot know."""
        epoch = int(self._epoch)
        phases = self._augment_pairs.both_directions_epochs, self._augment_batch.noise_epochs
        return any(is_phase_active(end, epoch, 0) != is_phase_active(end, epoch, epoch_progress) for end in phases)

    def rebuild_batch(self, batch: Batch, epoch_progress: float) -> Batch:
        """Return the pairs of `batch`, augmented as is right after `epoch_progress` epochs."""
        return self.collater(read_pairs(self.dataset, batch["pair_ids"]), epoch_progress)

    def build_clean_batch(self, batch: Batch) -> Batch:
        """Return the pairs of `batch` as the wrapped dataset gives them."""
        return collate_pairs(self.dataset, read_pairs(self.dataset, batch["pair_ids"]))

    # BaseWrapperDataset does not forward these, and its own would batch differently from stock fairseq.
    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return self.dataset.num_tokens_vec(indices)

    def get_batch_shapes(self) -> Any:
        return self.dataset.get_batch_shapes()

    def filter_indices_by_size(self, indices: np.ndarray, max_sizes: Any) -> Any:
        return self.dataset.filter_indices_by_size(indices, max_sizes)


class RandomBatchDataset(NoisyDataset):
    """fairseq fixes an epoch's batches once. So here its batch is one index, (batch index, batch count)."""

    _batches: RandomBatches | None = None

    def batch_by_size(
        self, indices: np.ndarray, max_tokens: int | None = None, max_sentences: int | None = None, **unused: Any
    ) -> list[list[tuple[int, int]]]:
        lengths = self.num_tokens_vec(indices)
        if max_sentences or not max_tokens or max_tokens < 2 * lengths.max(initial=0):  # or a batch could be empty
            problem = (
                f"needs no --batch-size, and --max-tokens of twice the longest sentence: {2 * lengths.max()} or more"
            )
            raise OptionError("random_batches", True, problem)
        self._batches = self._batches or RandomBatches(indices, lengths, self._augment_batch.seed)
        batch_count = self._batches.count_batches(max_tokens)
        return [[(batch_index, batch_count)] for batch_index in range(batch_count)]

    def __getitem__(self, index: Any) -> Batch:
        return {"id": index}

    def __getitems__(self, indices: Sequence[Any]) -> list[Pair]:
        if not (indices and self._batches):  # a rank's last batch may be empty
            return []
        return read_pairs(self.dataset, self._batches.get_batch(int(self._epoch), *indices[0]).tolist())
