"""Attention over sentences that lie end to end in one matrix. Only here is padding added back.

A packed matrix is (tokens, heads * head_dim): a row for each token of the batch, and then spare rows.
A padded tensor is (sentences * heads, max_length, head_dim). Where lengths differ widely, each group of similar
lengths has its own.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...utils.matmul import mark_recomputable
from .dropout import Dropout

_MIN_KEY_LENGTH = 16  # torch's softmax is ten times slower on rows shorter than one vector register
_BLOCK_ROWS = 64
_MIN_SPLIT_LENGTH = 24  # shorter sentences are not worth a group of their own
_GROUP_LENGTH_RATIO = 0.7


def pad_to_blocks(indices: Tensor, indices_per_row: int = 1) -> Tensor:
    """Return `indices` extended by spare rows, which get no gradient. oneDNN compiles a kernel for each new shape."""
    return torch.nn.functional.pad(indices, (0, -len(indices) % (_BLOCK_ROWS * indices_per_row)))


class _GatherRows(torch.autograd.Function):
    """Selects rows. The gradient is gathered too, by the inverse indices, which is far cheaper than a scatter."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, indices: Tensor, inverse_indices: Tensor, unused_rows: Tensor) -> Tensor:
        """Return (m, dim) from (n, dim) `rows` and (m,) `indices`. `inverse_indices` is (n,)."""
        ctx.inverse_indices, ctx.unused_rows = inverse_indices, unused_rows
        return rows.index_select(0, indices)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return gradient.index_select(0, ctx.inverse_indices).index_fill_(0, ctx.unused_rows, 0), None, None, None


def choose_group_sizes(lengths: Tensor) -> list[int]:
    """Return the sizes of consecutive groups of similar `lengths`, which descend. Little padding gives one group."""
    if len(lengths) * lengths.max() <= 2 * lengths.sum():
        return [len(lengths)]
    sizes: list[int] = []
    longest = 0
    for length in lengths.tolist():
        if not sizes or (longest > _MIN_SPLIT_LENGTH and length < _GROUP_LENGTH_RATIO * longest):
            sizes.append(0)
            longest = length
        sizes[-1] += 1
    return sizes


class PaddingIndex:
    """Maps a packed matrix to one right-padded tensor for each of `group_lengths`, and back."""

    def __init__(self, group_lengths: Sequence[Tensor], head_count: int, min_length: int = 1) -> None:
        self.head_count = head_count
        self.non_padding_masks = []  # (sentences, max_length) for each group
        packed_rows, token_slots, padding_slots = [], [], []
        token_count = slot_count = 0
        for lengths in group_lengths:
            positions = torch.arange(max(int(lengths.max()), min_length))
            mask = positions < lengths[:, None]
            self.non_padding_masks.append(mask)
            # Padding repeats the sentence's last token, and attention's masks hide it.
            starts = token_count + lengths.cumsum(0) - lengths
            tokens = starts[:, None] + torch.minimum(positions, lengths[:, None] - 1)
            # For each padded slot, its row in the (tokens * heads, head_dim) view of a packed matrix; then the inverse.
            packed_rows.append((tokens[:, None] * head_count + torch.arange(head_count)[:, None]).flatten())
            slots = (slot_count + torch.arange(len(packed_rows[-1]))).view(-1, head_count, len(positions)).mT
            token_slots.append(slots[mask].flatten())
            padding_slots.append(slots[~mask].flatten())
            token_count, slot_count = token_count + int(lengths.sum()), slot_count + slots.numel()
        self._group_slot_counts = list(map(len, packed_rows))
        self._packed_rows, self._padding_slots = torch.cat(packed_rows), torch.cat(padding_slots)
        self._token_slots = pad_to_blocks(torch.cat(token_slots), head_count)
        self._spare_rows = torch.arange(token_count * head_count, len(self._token_slots))

    def add_padding(self, packed: Tensor) -> list[Tensor]:
        head_dim = packed.size(1) // self.head_count
        rows = _GatherRows.apply(packed.view(-1, head_dim), self._packed_rows, self._token_slots, self._spare_rows)
        groups = rows.split(self._group_slot_counts) if len(self.non_padding_masks) > 1 else [rows]
        return [
            group.view(-1, mask.size(1), head_dim) for group, mask in zip(groups, self.non_padding_masks, strict=True)
        ]

    def remove_padding(self, padded: list[Tensor]) -> Tensor:
        groups = [group.flatten(0, 1) for group in padded]
        rows = torch.cat(groups) if len(groups) > 1 else groups[0]
        rows = _GatherRows.apply(rows, self._token_slots, self._packed_rows, self._padding_slots)
        return rows.view(-1, self.head_count * rows.size(1))


class AttentionPattern:
    """Which queries see which keys. It is built once for a batch, and used by every layer."""

    def __init__(
        self, query_lengths: Sequence[Tensor], key_lengths: Sequence[Tensor], head_count: int, *, is_causal: bool
    ) -> None:
        self._queries = PaddingIndex(query_lengths, head_count)
        self._keys = PaddingIndex(key_lengths, head_count, _MIN_KEY_LENGTH)
        self._biases = []
        for query_mask, key_mask in zip(self._queries.non_padding_masks, self._keys.non_padding_masks, strict=True):
            if is_causal:  # (query length, key length); padding lies to the right, where no token's query looks
                self._biases.append(torch.full((query_mask.size(1), key_mask.size(1)), -torch.inf).triu(1))
            else:  # (sentences * heads, 1, key length)
                self._biases.append(
                    torch.where(key_mask, 0.0, -torch.inf).repeat_interleave(head_count, dim=0)[:, None]
                )

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor, dropout: Dropout, rate: float) -> Tensor:
        """Return a packed matrix with the rows of `queries`, which are already scaled. All three are packed."""
        groups = zip(self._queries.add_padding(queries), self._keys.add_padding(keys), self._biases, strict=True)
        weights = [
            dropout(torch.bmm(group_queries, group_keys.mT).float().add_(bias).softmax(dim=2).to(values.dtype), rate)
            for group_queries, group_keys, bias in groups
        ]
        padded_values = self._keys.add_padding(values)
        return mark_recomputable(
            lambda: self._queries.remove_padding(list(map(torch.bmm, weights, padded_values, strict=True)))
        )
