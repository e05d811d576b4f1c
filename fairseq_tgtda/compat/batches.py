"""Patches how fairseq makes batches."""

import functools
import importlib
from types import SimpleNamespace
from typing import Any

import numpy as np


def patch_length_buckets() -> None:
    """`--num-batch-buckets` uses a keyword and a module that numpy has removed."""
    from fairseq.data import data_utils, language_pair_dataset

    language_pair_dataset.np = SimpleNamespace(**{**vars(np), "random": np.random, "compat": SimpleNamespace(long=int)})

    def get_buckets(sizes: np.ndarray, num_buckets: int) -> np.ndarray:
        return np.unique(np.percentile(sizes, np.linspace(0, 100, num_buckets + 1), method="lower")[1:])

    data_utils.get_buckets = get_buckets
    importlib.import_module("fairseq.data.bucket_pad_length_dataset").get_buckets = get_buckets  # type: ignore[attr-defined]


def patch_last_batch() -> None:
    """main drops a last batch whose size is not a multiple of 8, and with it test sentences, and logs nothing."""
    from fairseq.data import data_utils

    original = data_utils.batch_by_size

    def batch_by_size(indices: Any, *args: Any, **kwargs: Any) -> list[Any]:
        indices = indices if isinstance(indices, np.ndarray) else np.fromiter(indices, np.int64)
        batches = list(original(indices, *args, **kwargs))
        rest = indices[sum(map(len, batches)) :]
        return [*batches, rest] if len(rest) else batches

    data_utils.batch_by_size = batch_by_size


def patch_resumed_batching() -> None:
    """main seeds its one-off batching with the current epoch, so a resumed run would get other batches."""
    from fairseq.tasks import FairseqTask

    original = FairseqTask.get_batch_iterator

    @functools.wraps(original)
    def get_batch_iterator(self: Any, dataset: Any, *args: Any, **options: Any) -> Any:
        epoch, known = options.get("epoch", 1), dataset in self.dataset_to_epoch_iter
        rebuilt = options.get("disable_iterator_cache") or options.get("update_epoch_batch_itr")
        if epoch <= 1 or rebuilt or known or not self.can_reuse_epoch_itr(dataset):
            return original(self, dataset, *args, **options)
        iterator = original(self, dataset, *args, **{**options, "epoch": 1})
        iterator.epoch = epoch
        dataset.set_epoch(epoch)
        return iterator

    FairseqTask.get_batch_iterator = get_batch_iterator
