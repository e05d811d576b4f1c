"""The Transformer's operations on a CPU, with the padding taken out."""

from typing import Any

import torch
from torch import Tensor, nn

from ...augment.pairs import Side
from ...utils.matmul import apply_linear, mark_recomputable
from ..transformer import Kernels
from .attention import AttentionPattern, choose_group_sizes, pad_to_blocks
from .dropout import Dropout


class CpuKernels(Kernels):
    """Activations have a row for each token of padded `source` or `previous`, in reading order, then spare rows."""

    def __init__(self, model: Any, source: Tensor, previous: Tensor, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self._dropout = Dropout(model.training)
        self._tokens = source, previous
        masks = [tokens != model.decoder.padding_idx for tokens in self._tokens]
        group_sizes = choose_group_sizes(masks[Side.SOURCE].sum(dim=1))
        self._lengths = [mask.sum(dim=1).split(group_sizes) for mask in masks]
        self._token_indices = [pad_to_blocks(mask.flatten().nonzero()[:, 0]) for mask in masks]
        self._patterns: dict[tuple[Side, Side], AttentionPattern] = {}

    def _embed_without_padding(self, embedding: nn.Module, side: Side) -> Tensor:
        return embedding(self._tokens[side]).flatten(0, 1).index_select(0, self._token_indices[side])

    def embed_tokens(self, stack: Any, side: Side) -> Tensor:
        return stack.embed_scale * self._embed_without_padding(stack.embed_tokens, side)

    def embed_positions(self, stack: Any, side: Side) -> Tensor:
        return self._embed_without_padding(stack.embed_positions, side)

    def apply_linear(self, layer: nn.Linear, inputs: Tensor) -> Tensor:
        return apply_linear(inputs, layer.weight, layer.bias)

    def apply_dropout(self, inputs: Tensor, rate: float) -> Tensor:
        return self._dropout(inputs, rate)

    def add_and_normalize(
        self, inputs: Tensor, residual: Tensor | None, dropout_rate: float, norm: nn.LayerNorm | None
    ) -> tuple[Tensor, Tensor]:
        total = self._dropout(inputs, dropout_rate, residual)
        if norm is None:
            return total, total
        arguments = total, total.shape[1:], norm.weight, norm.bias, norm.eps
        return total, mark_recomputable(lambda: nn.functional.layer_norm(*arguments))

    def compute_attention(self, module: Any, side: Side, inputs: Tensor, memory: Tensor | None) -> Tensor:
        key_side, memory = (side, inputs) if memory is None else (Side.SOURCE, memory)
        if (side, key_side) not in self._patterns:
            self._patterns[side, key_side] = AttentionPattern(
                self._lengths[side], self._lengths[key_side], module.num_heads, is_causal=key_side is Side.TARGET
            )
        queries = apply_linear(inputs, module.q_proj.weight * module.scaling, module.q_proj.bias * module.scaling)
        keys, values = self.apply_linear(module.k_proj, memory), self.apply_linear(module.v_proj, memory)
        return self._patterns[side, key_side](queries, keys, values, self._dropout, module.dropout_module.p)
