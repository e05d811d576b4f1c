"""What fairseq's trainer does between the backward pass and the next batch, done on the flat gradient buffer."""

from typing import Any

import torch
from fairseq.optim.dynamic_loss_scaler import DynamicLossScaler
from torch import Tensor

from .graphs import GraphedFunction
from .parameters import FlatParameters
from .updates import build_update, find_master_weights

_INITIAL_LOSS_SCALE = 2.0**7  # fairseq's --fp16-init-scale
_CLIP_EPSILON = 1e-6


class FlatOptimizer:
    """Takes over the gradient methods of fairseq's `optimizer`, whose names these are, and its step.

    Scaling and clipping only change a factor on the host, which the step applies.
    """

    def __init__(self, optimizer: Any, parameters: FlatParameters, process_group: Any, *, use_graphs: bool) -> None:
        self._parameters, self._process_group = parameters, process_group
        self._scaler = None
        if parameters.dtype == torch.float16:  # --fp16 has a scaler, whose scale is saved in checkpoints
            scaler = getattr(optimizer, "scaler", None)
            self._scaler = scaler if isinstance(scaler, DynamicLossScaler) else DynamicLossScaler(_INITIAL_LOSS_SCALE)
        for owner in optimizer.params:
            owner.grad = None
        masters = find_master_weights(optimizer, parameters)
        self._master_values = [master.value for master in masters]
        self._update = build_update(optimizer.optimizer, masters)
        use_graphs = use_graphs and self._update.is_capturable
        self._step = GraphedFunction(self._apply_update, parameters.gradients.device, use_graphs=use_graphs)
        self._factor = 1 / self.loss_scale
        self._norm = 0.0  # of the buffer, before `_factor`
        self._is_zero = True

    @property
    def loss_scale(self) -> float:
        return self._scaler.loss_scale if self._scaler else 1.0

    def begin_backward(self) -> None:
        """Note that the buffer is about to change."""
        self._is_zero = False

    def end_backward(self, norm: float) -> None:
        """Record the buffer's `norm`, which the backward pass has computed."""
        self._norm = norm

    def zero_grad(self) -> None:
        if not self._is_zero:
            self._parameters.gradients.zero_()
        self._factor, self._norm, self._is_zero = 1 / self.loss_scale, 0.0, True

    def all_reduce_grads(self, module: Any) -> None:
        if self._process_group is not None:
            self._is_zero = False
            torch.distributed.all_reduce(self._parameters.gradients, group=self._process_group)
            self._factor /= torch.distributed.get_world_size(self._process_group)
            self._norm = float(torch.linalg.vector_norm(self._parameters.gradients))

    def multiply_grads(self, factor: float | Tensor) -> None:
        self._factor *= float(factor)

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: Any = None) -> Tensor:
        """Return the norm before clipping. In float16, an overflow raises OverflowError, and the batch is skipped."""
        norm = self._norm * self._factor
        if self._scaler:
            self._scaler.check_overflow(norm)
        if 0 < max_norm < norm + _CLIP_EPSILON:
            self._factor *= max_norm / (norm + _CLIP_EPSILON)
        if not norm < torch.inf:  # under --amp the trainer would take this for an overflow, and step
            raise FloatingPointError("gradients are Nan/Inf")
        return torch.tensor(norm)

    def step(self) -> None:
        self._step(torch.tensor([self._factor, *self._update.advance()]))
        self._is_zero = True
        if self._scaler:
            self._scaler.update()

    @torch.no_grad()
    def _apply_update(self, scalars: Tensor) -> None:
        parameters = self._parameters
        parameters.gradients.mul_(scalars[0])
        self._update.apply(scalars[1:])
        if parameters.dtype != torch.float32:
            values = [parameters.get_view(parameter).value for parameter in parameters.parameters]
            torch._foreach_copy_(values, self._master_values)
        parameters.gradients.zero_()
