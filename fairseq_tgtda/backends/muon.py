"""Muon for the layers' matrices with AdamW for the rest. Matrices of one shape are orthogonalized in one batch."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..utils.hardware import has_bfloat16

_ADAMW_UPDATE_RMS = 0.2  # torch's "match_rms_adamw"


def orthogonalize_matrices(matrices: Tensor, group: dict[str, Any]) -> Tensor:
    """Return (count, rows, columns) `matrices` with all singular values near 1, by Newton-Schulz iteration."""
    is_tall = matrices.size(1) > matrices.size(2)
    result = matrices.mT.contiguous() if is_tall else matrices
    result = result / torch.linalg.vector_norm(result, dim=(1, 2), keepdim=True).clamp(min=group["eps"])
    linear, cubic, quintic = group["ns_coefficients"]
    for _ in range(group["ns_steps"]):
        gram = result @ result.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.baddbmm(result, polynomial, result, beta=linear)
    return result.mT if is_tall else result


@torch.no_grad()
def step_muon(
    weights: Sequence[Tensor],
    gradients: Sequence[Tensor],
    momenta: Sequence[Tensor],
    group: dict[str, Any],
    learning_rate: float | Tensor,
) -> None:
    """Update `weights` and `momenta` as torch's Muon does with Nesterov momentum, under the settings of `group`.

    A CUDA graph passes `learning_rate` as a tensor on the device.
    """
    # Emulated bfloat16 is many times slower than float32.
    dtype = torch.bfloat16 if has_bfloat16(weights[0].device) else torch.float32
    by_shape = defaultdict(list)
    for tensors in zip(weights, gradients, momenta, strict=True):
        by_shape[tensors[0].shape].append(tensors)
    for shape, rows in by_shape.items():
        weights, gradients, momenta = map(list, zip(*rows, strict=True))
        torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
        directions = torch.stack(torch._foreach_lerp(gradients, momenta, group["momentum"]))
        updates = orthogonalize_matrices(directions.to(dtype), group)
        step_size = -learning_rate * (_ADAMW_UPDATE_RMS * max(shape) ** 0.5)
        torch._foreach_mul_(weights, 1 - learning_rate * group["weight_decay"])
        if isinstance(step_size, Tensor):
            torch._foreach_add_(weights, directions.copy_(updates).mul_(step_size).unbind())
        else:
            torch._foreach_add_(weights, updates.unbind(), alpha=step_size)


class MuonWithAdamW(torch.optim.Optimizer):
    """Two parameter groups with one state, so that fairseq schedules, saves and loads them as a single optimizer."""

    def __init__(self, muon: torch.optim.Optimizer, adamw: torch.optim.Optimizer) -> None:
        super().__init__([*muon.param_groups, *adamw.param_groups], {})
        self._adamw = adamw

    def get_momentum(self, weight: Tensor) -> Tensor:
        """Return Muon's momentum buffer for `weight`, which starts at zero."""
        if "momentum_buffer" not in self.state[weight]:
            self.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        return self.state[weight]["momentum_buffer"]

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        muon_group, adamw_group = self.param_groups
        weights = [weight for weight in muon_group["params"] if weight.grad is not None]
        gradients = [weight.grad for weight in weights]
        step_muon(weights, gradients, list(map(self.get_momentum, weights)), muon_group, muon_group["lr"])
        self._adamw.param_groups, self._adamw.state = [adamw_group], self.state  # loading a checkpoint replaces both
        self._adamw.step()
