"""Reads and pads pairs with a few numpy calls a batch. fairseq takes ten torch calls a pair, more than a GPU's step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from fairseq.data import LanguagePairDataset
from fairseq.data.indexed_dataset import MMapIndexedDataset

from ..augment.pairs import Pair
from ..backends.loss import Batch


def _read_sentences(dataset: Any, indices: Sequence[int]) -> list[np.ndarray]:
    """Return views of the sentences of an MMapIndexedDataset."""
    index = dataset._index
    tokens = np.frombuffer(dataset._bin_buffer, index.dtype)
    starts = index._pointers[indices] // tokens.itemsize
    return [
        tokens[start:end] for start, end in zip(starts.tolist(), (starts + index.sizes[indices]).tolist(), strict=True)
    ]


def read_pairs(dataset: LanguagePairDataset, indices: Sequence[int]) -> list[Pair]:
    """Return the pairs that `dataset[index]` gives."""
    indices = list(map(int, indices))
    edits_items = dataset.append_eos_to_target or dataset.append_bos or dataset.remove_eos_from_source
    if type(dataset.src) is type(dataset.tgt) is MMapIndexedDataset and not edits_items:
        sources, targets = _read_sentences(dataset.src, indices), _read_sentences(dataset.tgt, indices)
        return list(map(Pair, indices, sources, targets, strict=True))
    items = map(dataset.__getitem__, indices)
    return [Pair(item["id"], item["source"].numpy(), item["target"].numpy()) for item in items]


def _pad_sentences(tokens: np.ndarray, lengths: np.ndarray, pad: int, left_pad: bool) -> np.ndarray:
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.full(mask.shape, pad, np.int64)
    padded[mask[:, ::-1] if left_pad else mask] = tokens
    return padded


def collate_pairs(dataset: LanguagePairDataset, pairs: Sequence[Pair], **options: Any) -> Batch:
    """Return the batch that `dataset.collater` makes of `pairs`."""
    has_extras = any(extra is not None for extra in (dataset.align_dataset, dataset.src_lang_id, dataset.tgt_lang_id))
    if options or has_extras or dataset.buckets or dataset.pad_to_multiple != 1:
        items = [
            dataset[pair.id] | {"source": torch.tensor(pair.source).long(), "target": torch.tensor(pair.target).long()}
            for pair in pairs
        ]
        return dataset.collater(items, **options)

    source_lengths, order = torch.tensor([len(pair.source) for pair in pairs]).sort(descending=True)
    ids, sources, targets = zip(*(pairs[index] for index in order.tolist()), strict=True)
    target_lengths = np.fromiter(map(len, targets), np.int64)
    labels = np.concatenate(targets)
    previous = np.roll(labels, 1)
    previous[target_lengths.cumsum() - target_lengths] = dataset.eos
    pad = dataset.src_dict.pad()
    source = _pad_sentences(np.concatenate(sources), source_lengths.numpy(), pad, dataset.left_pad_source)
    labels, previous = (
        _pad_sentences(each, target_lengths, pad, dataset.left_pad_target) for each in (labels, previous)
    )
    return {
        "id": torch.tensor(ids),
        "nsentences": len(pairs),
        "ntokens": int(target_lengths.sum()),
        "net_input": {
            "src_tokens": torch.from_numpy(source),
            "src_lengths": source_lengths,
            "prev_output_tokens": torch.from_numpy(previous),
        },
        "target": torch.from_numpy(labels),
    }
