"""Matrix products by the library that suits the CPU. No kernel is chosen by timing, so a resume stays exact.

torch sends float32 products to MKL, which is slow on AMD processors. With AVX-512, oneDNN, which ships in the same
wheel, is twice as fast there. With AVX2 alone, numpy's OpenBLAS is a third faster.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from .hardware import check_on_avx512, is_amd_cpu

_MIN_LARGE_MULTIPLICATIONS = 1 << 21  # below this, another library's cost per call outweighs its gain
_MIN_RECOMPUTED_DIM = 256  # beside the products of so wide a matrix, computing it twice costs next to nothing


def _multiply_with_onednn(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


@cache
def uses_onednn() -> bool:
    """Return True if large float32 products go to oneDNN."""
    left, right, bias = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(4, 3), torch.arange(4.0)
    return check_on_avx512(lambda: _multiply_with_onednn(left, right, bias).equal(left @ right.T + bias))


@np.errstate(all="ignore")  # the trainer reports a divergence
def _multiply_with_openblas(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    product = left.new_empty(len(left), len(right))
    np.matmul(left.detach().numpy(), right.detach().numpy().T, out=product.numpy())
    return product if bias is None else product.add_(bias.detach())


@cache
def _enable_openblas() -> bool:
    """Return True if OpenBLAS is the faster library, and then limit it to one thread."""
    openblas = ThreadpoolController().select(internal_api="openblas")
    if not (is_amd_cpu() and torch.backends.mkl.is_available() and openblas.lib_controllers):
        return False
    openblas.limit(limits=1)
    return True


def matmul_transposed(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `left @ right.T + bias` for matrices, without gradient. `right` may be a transposed view at no cost."""
    is_large = len(left) * right.numel() >= _MIN_LARGE_MULTIPLICATIONS
    if left.is_cpu and left.dtype is torch.float32 and is_large:
        if uses_onednn():
            return _multiply_with_onednn(left, right, bias)
        if torch.get_num_threads() == 1 and _enable_openblas():  # two thread pools would compete for the cores
            return _multiply_with_openblas(left, right, bias)
    return nn.functional.linear(left, right, bias)


def compute_weight_gradient(output_gradient: Tensor, inputs: Tensor) -> Tensor:
    """Return `output_gradient.T @ inputs`. oneDNN copies a transposed left side, so the narrower matrix goes there."""
    if output_gradient.dtype is torch.float32 and output_gradient.size(1) > inputs.size(1) and uses_onednn():
        return matmul_transposed(inputs.T, output_gradient.T).T
    return matmul_transposed(output_gradient.T, inputs.T)


def mark_recomputable(compute: Callable[[], Tensor]) -> Tensor:
    """Return `compute()`. If it is wide, `apply_linear` computes it again in the backward pass and does not save it."""
    result = compute()
    if result.size(1) >= _MIN_RECOMPUTED_DIM:
        result.recompute = compute  # type: ignore[attr-defined]
    return result


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        weight = weight.to(inputs.dtype)
        ctx.recompute = getattr(inputs, "recompute", None)
        ctx.save_for_backward(None if ctx.recompute else inputs, weight)
        return matmul_transposed(inputs, weight, None if bias is None else bias.to(inputs.dtype))

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        if ctx.recompute:
            inputs, ctx.recompute = ctx.recompute(), None
        output_gradient = output_gradient.contiguous()
        needs_inputs, needs_weight, needs_bias = ctx.needs_input_grad
        return (
            matmul_transposed(output_gradient, weight.T) if needs_inputs else None,
            compute_weight_gradient(output_gradient, inputs) if needs_weight else None,
            output_gradient.sum(dim=0) if needs_bias else None,
        )


def apply_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return torch's `linear` of (rows, features) `inputs`, computed in their precision."""
    return _Linear.apply(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.is_cpu:
            return super().forward(inputs)
        return apply_linear(inputs.flatten(0, -2), self.weight, self.bias).unflatten(0, inputs.shape[:-1])
