"""Dropout from raw random bits, several times faster than torch's on a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

_LEVELS = 1 << 16  # so a rate is accurate to 1e-5


class _MaskAndAdd(torch.autograd.Function):
    """residual + inputs * keep_mask * scale. It saves the mask as bytes, a quarter of what autograd would keep."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, residual: Tensor | None, keep_mask: Tensor, scale: float) -> Tensor:
        ctx.keep_mask, ctx.scale, ctx.has_residual = keep_mask, scale, residual is not None
        mask = keep_mask.to(inputs.dtype)
        if residual is None:
            return mask.mul_(scale).mul_(inputs)
        return torch.addcmul(residual, inputs, mask, value=scale, out=mask)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        mask = ctx.keep_mask.to(gradient.dtype)
        return mask.mul_(ctx.scale).mul_(gradient), gradient if ctx.has_residual else None, None, None


class Dropout:
    """The dropout of one forward pass. It is seeded from torch's generator, which fairseq seeds at every update."""

    def __init__(self, training: bool) -> None:
        self._generator = np.random.SFC64(int(torch.randint(1 << 62, ()))) if training else None

    def __call__(self, inputs: Tensor, rate: float, residual: Tensor | None = None) -> Tensor:
        """Return `inputs` after dropout, plus `residual` if there is one."""
        threshold = round(rate * _LEVELS)
        if self._generator is None or threshold == 0:
            return inputs if residual is None else residual + inputs
        draws = self._generator.random_raw(-(-inputs.numel() // 4)).view(np.uint16)[: inputs.numel()]
        keep_mask = torch.from_numpy((draws >= threshold).view(np.uint8)).view(inputs.shape)
        return _MaskAndAdd.apply(inputs, residual, keep_mask, _LEVELS / max(_LEVELS - threshold, 1))
