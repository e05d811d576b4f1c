"""The Transformer's operations with Triton kernels for attention, the residual connections and the loss."""

from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from ....augment.pairs import Side
from ...loss import LossOptions, LossTerms
from ..kernels import TorchKernels
from ..packing import SINGLE_ROW, get_bounds
lazy from . import attention, loss, normalization

_MIN_COMPUTE_CAPABILITY = (8, 0)  # Triton's
_SEEDS_PER_DRAW = 256


class FusedKernels(TorchKernels):
    name = "Triton"
    row_length = SINGLE_ROW
    max_chunk_logits = 1 << 26

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._seeds: list[Tensor] = []

    @classmethod
    def is_available(cls, model: Any, device: torch.device) -> bool:
        return (
            device.type == "cuda"
            and torch.cuda.get_device_capability(device) >= _MIN_COMPUTE_CAPABILITY
            and find_spec("triton") is not None
            and all(getattr(module, "head_dim", 0) <= attention.MAX_HEAD_DIM for module in model.modules())
        )

    def _draw_seed(self) -> Tensor:
        """Return a scalar on the device from torch's generator, which each replay of a graph advances."""
        if not self._seeds:
            seeds = torch.empty(_SEEDS_PER_DRAW, dtype=torch.int32, device=self.packed.device)
            self._seeds = list(seeds.random_() if self.use_dropout else seeds)
        return self._seeds.pop()

    def add_and_normalize(
        self, inputs: Tensor, residual: Tensor | None, dropout_rate: float, norm: nn.LayerNorm | None
    ) -> tuple[Tensor, Tensor]:
        if residual is None or norm is None:
            return super().add_and_normalize(inputs, residual, dropout_rate, norm)
        weight, bias = map(self.parameters.get_view, (norm.weight, norm.bias))
        rate = float(dropout_rate) if self.use_dropout else 0.0
        return normalization.AddAndNormalize.apply(
            inputs, residual, weight, bias, norm.eps, rate, self._draw_seed(), self.stream
        )

    def attend_to_keys(
        self, projections: list[Tensor], query_side: Side, key_side: Side, head_dim: int, dropout_rate: float
    ) -> Tensor:
        pattern = attention.AttentionPattern(
            key_bounds=get_bounds(self.packed, query_side, key_side),
            query_bounds=get_bounds(self.packed, key_side, query_side),
            is_causal=key_side is Side.TARGET,
        )
        return attention.Attention.apply(pattern, head_dim, float(dropout_rate), self._draw_seed(), *projections)

    @staticmethod
    def differentiate_logits(
        logits: Tensor, labels: Tensor, label_mask: Tensor, loss_scale: Tensor, options: LossOptions
    ) -> LossTerms:
        return loss.differentiate_logits(logits, labels, label_mask, loss_scale, options)
