"""Optimizer steps that a CUDA graph can replay. They work on the state of fairseq's own optimizer, which is saved."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from fairseq.optim import FP16Optimizer
from fairseq.optim.adam import Adam
from torch import Tensor
from torch.optim.adamw import adamw

from ..muon import MuonWithAdamW, step_muon
from .parameters import FlatParameters

_STEP_WITHOUT_BIAS_CORRECTION = 1e12


class MasterWeight(NamedTuple):
    """The float32 copy of a model parameter. Under `--fp16`, one flat `owner` holds all of them."""

    owner: Tensor  # the tensor that the optimizer knows
    offset: int
    gradient: Tensor

    def get_part(self, tensor: Tensor) -> Tensor:
        """Return this weight's part of `tensor`, which has the shape of `owner`."""
        return tensor.detach().view(-1)[self.offset : self.offset + self.gradient.numel()].view_as(self.gradient)

    @property
    def value(self) -> Tensor:
        return self.get_part(self.owner)


def find_master_weights(optimizer: Any, parameters: FlatParameters) -> list[MasterWeight]:
    """Return the master weight of each of `parameters.parameters` in fairseq's `optimizer`."""
    locations: dict[Tensor, tuple[Tensor, int]] = {parameter: (parameter, 0) for parameter in parameters.parameters}
    if isinstance(optimizer, FP16Optimizer) and optimizer.has_flat_params:
        (owner,) = optimizer.fp32_params.values()
        offset = 0
        for parameter in optimizer.fp16_params:
            locations[parameter] = owner, offset
            offset += parameter.numel()
    elif isinstance(optimizer, FP16Optimizer):
        for parameter, owner in zip(optimizer.fp16_params, optimizer.fp32_params, strict=True):
            locations[parameter] = owner, 0
    return [
        MasterWeight(*locations[parameter], parameters.get_view(parameter).gradient)
        for parameter in parameters.parameters
    ]


class Update(ABC):
    """One kind of optimizer step, in two parts: `advance` runs on the host, and `apply` on the device."""

    is_capturable = True

    def __init__(self, optimizer: torch.optim.Optimizer, masters: list[MasterWeight]) -> None:
        self.optimizer, self.masters = optimizer, masters

    @abstractmethod
    def advance(self) -> list[float]:
        """Count a step, and return the scalars that change from step to step."""

    @abstractmethod
    def apply(self, scalars: Tensor) -> None:
        """Update the master weights. `scalars` holds the result of `advance` on the device."""

    def _step_adamw(self, masters: list[MasterWeight], steps: list[Tensor], group: Any, **options: Any) -> None:
        moments = [
            [master.get_part(self.optimizer.state[master.owner][name]) for master in masters]
            for name in ("exp_avg", "exp_avg_sq")
        ]
        weights, gradients = [master.value for master in masters], [master.gradient for master in masters]
        options |= {"beta1": group["betas"][0], "beta2": group["betas"][1], "eps": group["eps"]}
        adamw(
            weights, gradients, moments[0], moments[1], [], steps, fused=True, amsgrad=False, maximize=False, **options
        )

    def _initialize_moments(self, owner: Tensor, step: Any) -> dict[str, Any]:
        """Return Adam's state for `owner`, which begins at `step` if there is none."""
        state = self.optimizer.state[owner]
        if not state:
            state.update(step=step, exp_avg=torch.zeros_like(owner), exp_avg_sq=torch.zeros_like(owner))
        return state


class AdamUpdate(Update):
    """fairseq adds epsilon before the bias correction, and torch after. So the correction goes in the step size."""

    def __init__(self, optimizer: torch.optim.Optimizer, masters: list[MasterWeight]) -> None:
        super().__init__(optimizer, masters)
        owners = dict.fromkeys(master.owner for master in masters)
        self._states = [self._initialize_moments(owner, step=0) for owner in owners]
        self._steps = list(masters[0].gradient.new_full((len(masters),), _STEP_WITHOUT_BIAS_CORRECTION))

    def advance(self) -> list[float]:
        (group,) = self.optimizer.param_groups
        for state in self._states:
            state["step"] += 1
        (beta1, beta2), step = group["betas"], int(self._states[0]["step"])
        return [group["lr"] * math.sqrt(1 - beta2**step) / (1 - beta1**step), 1 - group["lr"] * group["weight_decay"]]

    def apply(self, scalars: Tensor) -> None:
        (group,), (step_size, decay) = self.optimizer.param_groups, scalars
        if group["weight_decay"]:
            torch._foreach_mul_([master.value for master in self.masters], decay)
        self._step_adamw(self.masters, self._steps, group, lr=step_size, weight_decay=0.0)


class MuonUpdate(Update):
    def __init__(self, optimizer: MuonWithAdamW, masters: list[MasterWeight]) -> None:
        super().__init__(optimizer, masters)
        muon_owners = set(optimizer.param_groups[0]["params"])
        self._matrices = [master for master in masters if master.owner in muon_owners]
        self._momenta = [optimizer.get_momentum(master.owner) for master in self._matrices]
        self._others = [master for master in masters if master.owner not in muon_owners]
        self._steps = [
            self._initialize_moments(master.owner, step=master.gradient.new_zeros(()))["step"]
            for master in self._others
        ]

    def advance(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def apply(self, scalars: Tensor) -> None:
        (muon_group, adamw_group), (muon_rate, adamw_rate) = self.optimizer.param_groups, scalars
        weights, gradients = [each.value for each in self._matrices], [each.gradient for each in self._matrices]
        step_muon(weights, gradients, self._momenta, muon_group, muon_rate)
        self._step_adamw(
            self._others, self._steps, adamw_group, lr=adamw_rate, weight_decay=adamw_group["weight_decay"]
        )


class EagerUpdate(Update):
    """Any other optimizer takes its own step."""

    is_capturable = False

    def advance(self) -> list[float]:
        return []

    def apply(self, scalars: Tensor) -> None:
        gradients: dict[Tensor, Tensor] = {}
        for master in self.masters:
            if master.owner not in gradients:
                master.owner.grad = gradients[master.owner] = torch.zeros_like(master.owner)
            master.get_part(gradients[master.owner]).copy_(master.gradient)
        self.optimizer.step()
        self.optimizer.zero_grad()


def build_update(optimizer: torch.optim.Optimizer, masters: list[MasterWeight]) -> Update:
    """Return the update for `optimizer`, the torch optimizer inside fairseq's."""
    if type(optimizer) is MuonWithAdamW:
        return MuonUpdate(optimizer, masters)
    return (AdamUpdate if type(optimizer) is Adam else EagerUpdate)(optimizer, masters)
