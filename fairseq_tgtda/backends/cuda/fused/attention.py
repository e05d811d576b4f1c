"""Block-diagonal attention with an online softmax. A block of tokens visits only the slots of its own sentences.

So the cost does not depend on the row length, and a whole batch fits one row with next to no padding. Each gradient
is written by one program, without atomics, so the result is deterministic.
"""

import math
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from .random import is_kept

MAX_HEAD_DIM = 128
_OUTER_BLOCK, _INNER_BLOCK = 64, 32  # tokens that a program owns, and tokens of the other kind in each iteration
_LOG2_E = tl.constexpr(math.log2(math.e))
_DROPOUT_STRIDE = tl.constexpr(4099)  # between the dropout indices of two heads or queries


class AttentionPattern(NamedTuple):
    key_bounds: Tensor  # (2, ...): the first key and the exclusive last key of each query
    query_bounds: Tensor  # the same for the queries of each key
    is_causal: bool


@triton.jit
def _locate_head(tokens: tl.tensor, stride: tl.tensor, HEAD_DIM: tl.constexpr, BLOCK_DIM: tl.constexpr) -> Any:
    """Return the (tokens, BLOCK_DIM) offsets of this program's head, and which columns exist."""
    columns = tl.arange(0, BLOCK_DIM)[None, :]
    return tokens[:, None] * stride + tl.program_id(1) * HEAD_DIM + columns, columns < HEAD_DIM


@triton.jit
def _load_bounds(bounds_pointer: tl.tensor, tokens: tl.tensor, token_count: tl.tensor) -> Any:
    """Return each token's start and end as columns, then the range that covers them all."""
    starts, ends = tl.load(bounds_pointer + tokens), tl.load(bounds_pointer + token_count + tokens)
    return starts[:, None], ends[:, None], tl.min(tl.where(ends > 0, starts, token_count)), tl.max(ends)


@triton.jit
def _apply_dropout(weights: tl.tensor, queries: tl.tensor, keys: tl.tensor, seed: tl.tensor, rate: tl.tensor) -> Any:
    indices = (queries * tl.num_programs(1) + tl.program_id(1)) * _DROPOUT_STRIDE + keys
    return tl.where(is_kept(seed, indices, rate), weights / (1 - rate), 0.0)


@triton.jit(do_not_specialize=["seed_pointer", "lookahead"])
def _compute_forward(
    query_pointer: tl.tensor,
    key_pointer: tl.tensor,
    value_pointer: tl.tensor,
    output_pointer: tl.tensor,
    normalizer_pointer: tl.tensor,
    key_bounds_pointer: tl.tensor,
    seed_pointer: tl.tensor,
    query_stride: tl.tensor,
    key_stride: tl.tensor,
    token_count: tl.tensor,
    lookahead: tl.tensor,
    scale: tl.tensor,
    rate: tl.tensor,
    HEAD_DIM: tl.constexpr,
    BLOCK_DIM: tl.constexpr,
    OUTER: tl.constexpr,
    INNER: tl.constexpr,
) -> None:
    queries = tl.program_id(0) * OUTER + tl.arange(0, OUTER)
    starts, ends, first_key, end_key = _load_bounds(key_bounds_pointer, queries, token_count)
    offsets, in_head = _locate_head(queries, query_stride, HEAD_DIM, BLOCK_DIM)
    query_block, seed = tl.load(query_pointer + offsets, in_head, 0.0), tl.load(seed_pointer)
    maximum = tl.full((OUTER,), -1e30, tl.float32)
    denominator, output = tl.zeros((OUTER,), tl.float32), tl.zeros((OUTER, BLOCK_DIM), tl.float32)
    for block_start in range(first_key, end_key, INNER):
        keys = block_start + tl.arange(0, INNER)
        key_offsets, _ = _locate_head(keys, key_stride, HEAD_DIM, BLOCK_DIM)
        exists = in_head & (keys[:, None] < end_key)
        key_block = tl.load(key_pointer + key_offsets, exists, 0.0)
        value_block = tl.load(value_pointer + key_offsets, exists, 0.0)
        scores = tl.dot(query_block, tl.trans(key_block), input_precision="ieee") * (scale * _LOG2_E)
        is_visible = (starts <= keys[None, :]) & (keys[None, :] < tl.minimum(ends, queries[:, None] + lookahead))
        scores = tl.where(is_visible, scores, -float("inf"))
        new_maximum = tl.maximum(maximum, tl.max(scores, axis=1))
        correction, weights = tl.exp2(maximum - new_maximum), tl.exp2(scores - new_maximum[:, None])
        maximum, denominator = new_maximum, denominator * correction + tl.sum(weights, axis=1)
        weights = _apply_dropout(weights, queries[:, None], keys[None, :], seed, rate).to(value_block.dtype)
        output = tl.dot(weights, value_block, output * correction[:, None], input_precision="ieee")
    denominator = tl.maximum(denominator, 1.0)  # less only for padding, which has no keys
    output_offsets, _ = _locate_head(queries, tl.num_programs(1) * HEAD_DIM, HEAD_DIM, BLOCK_DIM)
    tl.store(output_pointer + output_offsets, output / denominator[:, None], in_head)
    tl.store(normalizer_pointer + tl.program_id(1) * token_count + queries, maximum + tl.log2(denominator))


@triton.jit(do_not_specialize=["seed_pointer", "lookahead"])
def _compute_backward(
    query_pointer: tl.tensor,
    key_pointer: tl.tensor,
    value_pointer: tl.tensor,
    output_pointer: tl.tensor,
    normalizer_pointer: tl.tensor,
    key_bounds_pointer: tl.tensor,
    query_bounds_pointer: tl.tensor,
    output_gradient_pointer: tl.tensor,
    query_gradient_pointer: tl.tensor,
    key_gradient_pointer: tl.tensor,
    value_gradient_pointer: tl.tensor,
    seed_pointer: tl.tensor,
    query_stride: tl.tensor,
    key_stride: tl.tensor,
    token_count: tl.tensor,
    lookahead: tl.tensor,
    scale: tl.tensor,
    rate: tl.tensor,
    HEAD_DIM: tl.constexpr,
    BLOCK_DIM: tl.constexpr,
    OUTER: tl.constexpr,
    INNER: tl.constexpr,
) -> None:
    """Programs with the third index 0 compute the gradient of their queries, and the others of keys and values."""
    tokens, seed = tl.program_id(0) * OUTER + tl.arange(0, OUTER), tl.load(seed_pointer)
    output_stride = tl.num_programs(1) * HEAD_DIM
    normalizers = normalizer_pointer + tl.program_id(1) * token_count
    if tl.program_id(2) == 0:
        starts, ends, first, end = _load_bounds(key_bounds_pointer, tokens, token_count)
        offsets, in_head = _locate_head(tokens, query_stride, HEAD_DIM, BLOCK_DIM)
        output_offsets, _ = _locate_head(tokens, output_stride, HEAD_DIM, BLOCK_DIM)
        own_queries = tl.load(query_pointer + offsets, in_head, 0.0)
        own_gradient = tl.load(output_gradient_pointer + output_offsets, in_head, 0.0)
        own_output = tl.load(output_pointer + output_offsets, in_head, 0.0)
        own_baseline = tl.sum(own_gradient.to(tl.float32) * own_output.to(tl.float32), axis=1)[:, None]
        own_normalizer = tl.load(normalizers + tokens)[:, None]
        query_gradient = tl.zeros((OUTER, BLOCK_DIM), tl.float32)
        for block_start in range(first, end, INNER):
            keys = block_start + tl.arange(0, INNER)
            key_offsets, _ = _locate_head(keys, key_stride, HEAD_DIM, BLOCK_DIM)
            exists = in_head & (keys[:, None] < end)
            key_block = tl.load(key_pointer + key_offsets, exists, 0.0)
            value_block = tl.load(value_pointer + key_offsets, exists, 0.0)
            scores = tl.dot(own_queries, tl.trans(key_block), input_precision="ieee") * (scale * _LOG2_E)
            is_visible = (starts <= keys[None, :]) & (keys[None, :] < tl.minimum(ends, tokens[:, None] + lookahead))
            weights = tl.exp2(tl.where(is_visible, scores - own_normalizer, -float("inf")))
            weight_gradient = tl.dot(own_gradient, tl.trans(value_block), input_precision="ieee")
            weight_gradient = _apply_dropout(weight_gradient, tokens[:, None], keys[None, :], seed, rate)
            score_gradient = (weights * (weight_gradient - own_baseline)).to(key_block.dtype)
            query_gradient = tl.dot(score_gradient, key_block, query_gradient, input_precision="ieee")
        tl.store(query_gradient_pointer + offsets, query_gradient * scale, in_head)
    else:  # the same with all score matrices transposed
        starts, ends, first, end = _load_bounds(query_bounds_pointer, tokens, token_count)
        offsets, in_head = _locate_head(tokens, key_stride, HEAD_DIM, BLOCK_DIM)
        own_keys = tl.load(key_pointer + offsets, in_head, 0.0)
        own_values = tl.load(value_pointer + offsets, in_head, 0.0)
        key_gradient = tl.zeros((OUTER, BLOCK_DIM), tl.float32)
        value_gradient = tl.zeros((OUTER, BLOCK_DIM), tl.float32)
        for block_start in range(first, end, INNER):
            queries = block_start + tl.arange(0, INNER)
            query_offsets, _ = _locate_head(queries, query_stride, HEAD_DIM, BLOCK_DIM)
            block_offsets, _ = _locate_head(queries, output_stride, HEAD_DIM, BLOCK_DIM)
            exists = in_head & (queries[:, None] < end)
            query_block = tl.load(query_pointer + query_offsets, exists, 0.0)
            gradient_block = tl.load(output_gradient_pointer + block_offsets, exists, 0.0)
            output_block = tl.load(output_pointer + block_offsets, exists, 0.0)
            baseline = tl.sum(gradient_block.to(tl.float32) * output_block.to(tl.float32), axis=1)[None, :]
            normalizer = tl.load(normalizers + queries, queries < end, 0.0)[None, :]
            scores = tl.dot(own_keys, tl.trans(query_block), input_precision="ieee") * (scale * _LOG2_E)
            is_visible = (tl.maximum(starts, tokens[:, None] - lookahead + 1) <= queries[None, :]) & (
                queries[None, :] < ends
            )
            weights = tl.exp2(tl.where(is_visible, scores - normalizer, -float("inf")))
            kept_weights = _apply_dropout(weights, queries[None, :], tokens[:, None], seed, rate)
            value_gradient = tl.dot(
                kept_weights.to(gradient_block.dtype), gradient_block, value_gradient, input_precision="ieee"
            )
            weight_gradient = tl.dot(own_values, tl.trans(gradient_block), input_precision="ieee")
            score_gradient = (kept_weights * weight_gradient - weights * baseline).to(query_block.dtype)
            key_gradient = tl.dot(score_gradient, query_block, key_gradient, input_precision="ieee")
        tl.store(key_gradient_pointer + offsets, key_gradient * scale, in_head)
        tl.store(value_gradient_pointer + offsets, value_gradient, in_head)


def _split_projections(projections: Any) -> list[Tensor]:
    """Return views of the queries, keys and values."""
    embed_dim = sum(projection.size(1) for projection in projections) // 3
    return [part for projection in projections for part in projection.split(embed_dim, dim=1)]


class Attention(torch.autograd.Function):
    """`projections` hold the queries, keys and values along dimension 1. `seed` is a scalar on the device."""

    @staticmethod
    def forward(
        ctx: Any, pattern: AttentionPattern, head_dim: int, rate: float, seed: Tensor, *projections: Tensor
    ) -> Tensor:
        queries, keys, values = _split_projections(projections)
        token_count, head_count = len(queries), queries.size(1) // head_dim
        output = queries.new_empty(queries.shape)
        normalizers = queries.new_empty((head_count, token_count), dtype=torch.float32)
        # A query sees keys below its own slot plus the lookahead.
        lookahead = 1 if pattern.is_causal else token_count
        ctx.grid, ctx.pattern = (token_count // _OUTER_BLOCK, head_count), pattern
        ctx.scalars = seed, queries.stride(0), keys.stride(0), token_count, lookahead, head_dim**-0.5, rate
        ctx.options = {
            "HEAD_DIM": head_dim,
            "BLOCK_DIM": max(triton.next_power_of_2(head_dim), 16),
            "OUTER": _OUTER_BLOCK,
            "INNER": _INNER_BLOCK,
            "num_stages": 2,
        }
        tensors = queries, keys, values, output, normalizers, pattern.key_bounds
        _compute_forward[ctx.grid](*tensors, *ctx.scalars, **ctx.options)
        ctx.save_for_backward(output, normalizers, *projections)
        return output

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        output, normalizers, *projections = ctx.saved_tensors
        gradients = [torch.empty_like(projection) for projection in projections]
        _compute_backward[*ctx.grid, 2](
            *(*_split_projections(projections), output, normalizers, ctx.pattern.key_bounds, ctx.pattern.query_bounds),
            *(output_gradient.contiguous(), *_split_projections(gradients), *ctx.scalars),
            **ctx.options,
        )
        return None, None, None, None, *gradients
