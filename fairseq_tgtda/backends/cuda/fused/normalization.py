"""Dropout, the residual sum and layer normalization as one kernel in each direction."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..parameters import ParameterView
from ..streams import GradientStream
from .random import is_kept

_TILE_SIZE = 4096  # elements a program


@triton.jit
def _locate_tile(DIM: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_DIM: tl.constexpr) -> Any:
    rows = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    columns = tl.arange(0, BLOCK_DIM)[None, :]
    return rows, columns, rows * DIM + columns, (columns < DIM) & (rows >= 0)


@triton.jit(do_not_specialize=["seed_pointer"])
def _compute_forward(
    input_pointer: tl.tensor,
    residual_pointer: tl.tensor,
    weight_pointer: tl.tensor,
    bias_pointer: tl.tensor,
    total_pointer: tl.tensor,
    output_pointer: tl.tensor,
    statistics_pointer: tl.tensor,
    seed_pointer: tl.tensor,
    rate: tl.tensor,
    epsilon: tl.tensor,
    DIM: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_DIM: tl.constexpr,
) -> None:
    rows, columns, offsets, mask = _locate_tile(DIM, BLOCK_ROWS, BLOCK_DIM)
    inputs = tl.load(input_pointer + offsets, mask, 0.0).to(tl.float32)
    total = tl.where(is_kept(tl.load(seed_pointer), offsets, rate), inputs / (1 - rate), 0.0)
    total += tl.load(residual_pointer + offsets, mask, 0.0).to(tl.float32)
    total = total.to(total_pointer.dtype.element_ty)  # the backward pass reads the rounded sum
    tl.store(total_pointer + offsets, total, mask)

    mean = tl.sum(total.to(tl.float32), axis=1)[:, None] / DIM
    centered = tl.where(mask, total.to(tl.float32) - mean, 0.0)
    inverse_std = tl.rsqrt(tl.sum(centered * centered, axis=1)[:, None] / DIM + epsilon)
    weight = tl.load(weight_pointer + columns, columns < DIM, 0.0).to(tl.float32)
    bias = tl.load(bias_pointer + columns, columns < DIM, 0.0).to(tl.float32)
    tl.store(output_pointer + offsets, centered * inverse_std * weight + bias, mask)
    tl.store(statistics_pointer + 2 * rows, mean)
    tl.store(statistics_pointer + 2 * rows + 1, inverse_std)


@triton.jit(do_not_specialize=["seed_pointer"])
def _compute_backward(
    output_gradient_pointer: tl.tensor,
    total_gradient_pointer: tl.tensor,
    total_pointer: tl.tensor,
    weight_pointer: tl.tensor,
    statistics_pointer: tl.tensor,
    input_gradient_pointer: tl.tensor,
    residual_gradient_pointer: tl.tensor,
    partial_sums_pointer: tl.tensor,
    seed_pointer: tl.tensor,
    rate: tl.tensor,
    DIM: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_DIM: tl.constexpr,
) -> None:
    rows, columns, offsets, mask = _locate_tile(DIM, BLOCK_ROWS, BLOCK_DIM)
    mean, inverse_std = tl.load(statistics_pointer + 2 * rows), tl.load(statistics_pointer + 2 * rows + 1)
    normalized = (tl.load(total_pointer + offsets, mask, 0.0).to(tl.float32) - mean) * inverse_std
    output_gradient = tl.load(output_gradient_pointer + offsets, mask, 0.0).to(tl.float32)
    partial_sums = partial_sums_pointer + tl.program_id(0) * 2 * DIM + columns
    tl.store(partial_sums, tl.sum(output_gradient * normalized, axis=0)[None, :], columns < DIM)
    tl.store(partial_sums + DIM, tl.sum(output_gradient, axis=0)[None, :], columns < DIM)

    weighted = output_gradient * tl.load(weight_pointer + columns, columns < DIM, 0.0).to(tl.float32)
    projection = normalized * tl.sum(weighted * normalized, axis=1)[:, None] + tl.sum(weighted, axis=1)[:, None]
    gradient = (weighted - projection / DIM) * inverse_std
    if total_gradient_pointer is not None:
        gradient += tl.load(total_gradient_pointer + offsets, mask, 0.0).to(tl.float32)
    tl.store(residual_gradient_pointer + offsets, gradient, mask)
    input_gradient = tl.where(is_kept(tl.load(seed_pointer), offsets, rate), gradient / (1 - rate), 0.0)
    tl.store(input_gradient_pointer + offsets, input_gradient, mask)


def _choose_tiling(tensor: Tensor) -> tuple[int, dict[str, int]]:
    """Return the number of programs and the block sizes for (tokens, dim) `tensor`. tokens is a multiple of 128."""
    token_count, dim = tensor.shape
    block_dim = triton.next_power_of_2(dim)
    block_rows = min(max(_TILE_SIZE // block_dim, 1), 16)
    return token_count // block_rows, {"DIM": dim, "BLOCK_ROWS": block_rows, "BLOCK_DIM": block_dim}


class AddAndNormalize(torch.autograd.Function):
    """Returns `residual + dropout(inputs)` and its layer norm. `seed` is a scalar on the device."""

    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        residual: Tensor,
        weight: ParameterView,
        bias: ParameterView,
        epsilon: float,
        rate: float,
        seed: Tensor,
        stream: GradientStream,
    ) -> tuple[Tensor, Tensor]:
        total, output = torch.empty_like(inputs), torch.empty_like(inputs)
        statistics = inputs.new_empty((len(inputs), 2), dtype=torch.float32)
        program_count, blocks = _choose_tiling(inputs)
        _compute_forward[program_count,](
            inputs, residual, weight.value, bias.value, total, output, statistics, seed, rate, epsilon, **blocks
        )
        ctx.save_for_backward(total, statistics)
        ctx.arguments = weight, bias, rate, seed, stream
        ctx.set_materialize_grads(False)
        return total, output

    @staticmethod
    def backward(ctx: Any, total_gradient: Tensor | None, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        (total, statistics), (weight, bias, rate, seed, stream) = ctx.saved_tensors, ctx.arguments
        input_gradient, residual_gradient = torch.empty_like(total), torch.empty_like(total)
        program_count, blocks = _choose_tiling(total)
        partial_sums = statistics.new_empty((program_count, 2, total.size(1)))  # atomics would not be deterministic
        _compute_backward[program_count,](
            *(output_gradient.contiguous(), total_gradient, total, weight.value, statistics),
            *(input_gradient, residual_gradient, partial_sums, seed, rate),
            **blocks,
        )
        stream.submit(lambda: torch._foreach_add_([weight.gradient, bias.gradient], partial_sums.sum(dim=0).unbind()))
        return input_gradient, residual_gradient, *(None,) * 6
