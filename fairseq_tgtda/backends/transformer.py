"""The forward pass of fairseq's Transformer, written once for all backends.

Every activation is a (tokens, features) matrix in which sentences lie end to end. A backend's `Kernels` supply the
layout of those tokens and the arithmetic.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..augment.pairs import Side


class Kernels(ABC):
    """The operations of one forward pass over one batch. Modules are passed for their parameters and settings."""

    dtype: torch.dtype

    @abstractmethod
    def embed_tokens(self, stack: Any, side: Side) -> Tensor:
        """Return the scaled (tokens, embed_dim) token embeddings of `stack`, the encoder or the decoder."""

    @abstractmethod
    def embed_positions(self, stack: Any, side: Side) -> Tensor:
        """Return the (tokens, embed_dim) positional embeddings."""

    @abstractmethod
    def apply_linear(self, layer: nn.Linear, inputs: Tensor) -> Tensor:
        """Return `layer(inputs)`."""

    @abstractmethod
    def apply_dropout(self, inputs: Tensor, rate: float) -> Tensor:
        """Return `inputs` after dropout, or unchanged in validation."""

    @abstractmethod
    def add_and_normalize(
        self, inputs: Tensor, residual: Tensor | None, dropout_rate: float, norm: nn.LayerNorm | None
    ) -> tuple[Tensor, Tensor]:
        """Return `residual + dropout(inputs)`, and `norm` of that sum. None stands for zero and for the identity."""

    @abstractmethod
    def compute_attention(self, module: Any, side: Side, inputs: Tensor, memory: Tensor | None) -> Tensor:
        """Return attention's output before `module.out_proj`, for the queries of `inputs`, which are on `side`.

        Keys and values come from `memory`, the encoder's output. Without it this is self-attention, which is causal
        on the target side.
        """


class _Sublayer(NamedTuple):
    compute: Callable[[Tensor], Tensor]
    norm: nn.LayerNorm
    dropout_rate: float


def _compute_attention(kernels: Kernels, module: Any, side: Side, memory: Tensor | None, inputs: Tensor) -> Tensor:
    return kernels.apply_linear(module.out_proj, kernels.compute_attention(module, side, inputs, memory))


def _compute_feed_forward(kernels: Kernels, layer: Any, inputs: Tensor) -> Tensor:
    hidden = kernels.apply_linear(layer.fc1, inputs)
    hidden = hidden.relu_() if layer.activation_fn is nn.functional.relu else layer.activation_fn(hidden)
    return kernels.apply_linear(layer.fc2, kernels.apply_dropout(hidden, layer.activation_dropout_module.p))


def _list_sublayers(kernels: Kernels, stack: Any, side: Side, memory: Tensor | None) -> Iterator[_Sublayer]:
    for layer in stack.layers:
        rate = layer.dropout_module.p
        self_attention = partial(_compute_attention, kernels, layer.self_attn, side, None)
        yield _Sublayer(self_attention, layer.self_attn_layer_norm, rate)
        if memory is not None:
            cross_attention = partial(_compute_attention, kernels, layer.encoder_attn, side, memory)
            yield _Sublayer(cross_attention, layer.encoder_attn_layer_norm, rate)
        yield _Sublayer(partial(_compute_feed_forward, kernels, layer), layer.final_layer_norm, rate)


def _embed_inputs(kernels: Kernels, stack: Any, side: Side) -> Tensor:
    embedded = kernels.embed_tokens(stack, side)
    if getattr(stack, "project_in_dim", None) is not None:
        embedded = kernels.apply_linear(stack.project_in_dim, embedded)
    if stack.embed_positions is not None:
        embedded = embedded + kernels.embed_positions(stack, side)
    return kernels.add_and_normalize(embedded.to(kernels.dtype), None, 0, stack.layernorm_embedding)[1]


def _compute_stack(kernels: Kernels, stack: Any, side: Side, memory: Tensor | None) -> Tensor:
    sublayers = list(_list_sublayers(kernels, stack, side, memory))
    is_pre_norm = stack.layers[0].normalize_before
    # A norm follows each residual sum: under post-norm the sublayer's own, and under pre-norm the next sublayer's.
    norms = [sublayer.norm for sublayer in sublayers]
    first_norm, *following_norms = [*norms, stack.layer_norm] if is_pre_norm else [None, *norms]

    embedded = _embed_inputs(kernels, stack, side)
    residual, hidden = kernels.add_and_normalize(embedded, None, stack.dropout_module.p, first_norm)
    for sublayer, norm in zip(sublayers, following_norms, strict=True):
        residual = residual if is_pre_norm else hidden
        residual, hidden = kernels.add_and_normalize(sublayer.compute(hidden), residual, sublayer.dropout_rate, norm)
    return hidden


def compute_features(model: Any, kernels: Kernels) -> Tensor:
    """Return the decoder's (tokens, output_dim) output, which is the input of its output projection."""
    memory = _compute_stack(kernels, model.encoder, Side.SOURCE, None)
    features = _compute_stack(kernels, model.decoder, Side.TARGET, memory)
    projection = model.decoder.project_out_dim
    return features if projection is None else kernels.apply_linear(projection, features)
