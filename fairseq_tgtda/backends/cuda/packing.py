"""Packs a padded batch into rows of one length, so that a few static shapes cover every batch.

Sentences lie end to end, and a pair's source and target lie in the same row. Attention is block-diagonal: each token
records the slots of its own pair. The views of a batch have the same layout, one after another.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ...augment.pairs import Side
from ..loss import Batch, get_input_states

SINGLE_ROW = 0
_MIN_SINGLE_ROW_STEP = 128
_SIZES_PER_OCTAVE = 8


class Field(IntEnum):
    """The first index of a packed (fields, views, rows, row_length) array. Add a `Side` to the first two."""

    TOKENS = 0
    POSITIONS = 2  # as fairseq numbers them: from the padding index + 1
    LABELS = 4
    INPUT_STATES = 5
    BOUNDS = 6  # eight fields: see get_bounds


FIELD_COUNT = Field.BOUNDS + 8


def get_bounds[Array: (np.ndarray, Tensor)](packed: Array, token_side: Side, sentence_side: Side) -> Array:
    """Return (2, views, rows, row_length): for each token on `token_side`, its pair's slots on `sentence_side`.

    They are the start and the exclusive end, counted over all views and rows. Both are 0 for padding.
    """
    first_field = Field.BOUNDS + 4 * token_side + 2 * sentence_side
    return packed[first_field : first_field + 2]


def round_up_size(size: int, min_step: int = 1) -> int:
    """Return the next static size, which is within an eighth of `size`, or else within `min_step`."""
    step = max((1 << size.bit_length() - 1) // _SIZES_PER_OCTAVE, min_step)
    return -(-size // step) * step


def assign_slots(lengths: np.ndarray, row_length: int) -> tuple[np.ndarray, int]:
    """Return each sentence's first slot, as (2, pairs) like `lengths`, and the number of rows that are used.

    Pairs fill the rows in order. No length may exceed `row_length`.
    """
    ends = lengths.cumsum(axis=1)
    starts = ends - lengths
    slots = np.empty_like(starts)
    first_pair = row_count = 0
    while first_pair < lengths.shape[1]:
        offsets = starts[:, first_pair]
        stop = min(np.searchsorted(ends[side], offsets[side] + row_length, side="right") for side in Side)
        slots[:, first_pair:stop] = starts[:, first_pair:stop] - offsets[:, None] + row_count * row_length
        first_pair, row_count = stop, row_count + 1
    return slots, row_count


class BatchPacker(NamedTuple):
    """`row_length` doubles until the longest sentence fits. With SINGLE_ROW, each view is one row."""

    padding_index: int
    ignore_prefix_size: int
    row_length: int

    def _choose_row_length(self, lengths: np.ndarray) -> int:
        if self.row_length == SINGLE_ROW:
            return round_up_size(int(lengths.sum(axis=1).max()), _MIN_SINGLE_ROW_STEP)
        return max(self.row_length, 1 << int(lengths.max() - 1).bit_length())

    def __call__(self, batch: Batch) -> Batch:
        """Return the counts of `batch`, whose tensors are on the CPU, with its tokens as the array `packed`.

        The result holds arrays and not tensors, because a loader worker sends each tensor through a file of its own.
        """
        view_count, inputs = batch.get("views", 1), batch["net_input"]
        tokens = inputs["src_tokens"].numpy(), inputs["prev_output_tokens"].numpy()
        masks = [side_tokens[::view_count] != self.padding_index for side_tokens in tokens]  # (pairs, length)
        lengths = np.stack([mask.sum(axis=1) for mask in masks])
        row_length = self._choose_row_length(lengths)
        first_slots, row_count = assign_slots(lengths, row_length)
        slot_count = round_up_size(row_count) * row_length

        packed = np.zeros((FIELD_COUNT, view_count, slot_count), np.int32)
        packed[: Field.INPUT_STATES] = self.padding_index
        view_offsets = slot_count * np.arange(view_count)[:, None]
        token_slots = []
        for side in Side:
            pair_indices = np.repeat(np.arange(lengths.shape[1]), lengths[side])
            positions = np.arange(len(pair_indices)) - (lengths[side].cumsum() - lengths[side])[pair_indices]
            slots = first_slots[side, pair_indices] + positions
            token_slots.append(slots)
            packed[Field.POSITIONS + side][:, slots] = positions + self.padding_index + 1
            for sentence_side in Side:
                starts, ends = get_bounds(packed, side, sentence_side)
                sentence_starts = first_slots[sentence_side, pair_indices] + view_offsets
                starts[:, slots], ends[:, slots] = (
                    sentence_starts,
                    sentence_starts + lengths[sentence_side, pair_indices],
                )

        def copy_values(destination: np.ndarray, padded: np.ndarray, side: Side) -> None:
            for view in range(view_count):
                destination[view, token_slots[side]] = padded[view::view_count][masks[side]]

        for side in Side:
            copy_values(packed[Field.TOKENS + side], tokens[side], side)
        copy_values(packed[Field.LABELS], batch["target"].numpy(), Side.TARGET)
        input_states = get_input_states(batch, self.padding_index, self.ignore_prefix_size)
        copy_values(packed[Field.INPUT_STATES], input_states.numpy(), Side.TARGET)

        result = {
            "packed": packed.reshape(FIELD_COUNT, view_count, -1, row_length),
            "ntokens": batch["ntokens"],
            "nsentences": lengths.shape[1],
            "views": view_count,
            "noise": {key: count for key, count in batch.get("noise", {}).items() if key != "changed"},
        }
        if "embedding_noise" in batch:
            padded_noise = batch["embedding_noise"].float().numpy()
            result["packed_noise"] = np.zeros((view_count, slot_count, padded_noise.shape[2]), np.float32)
            copy_values(result["packed_noise"], padded_noise, Side.TARGET)
        return result
