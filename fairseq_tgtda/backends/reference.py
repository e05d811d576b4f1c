"""The backend that leaves the whole step to fairseq. It covers any model, criterion, optimizer and device."""

from typing import Any

from .base import TrainingBackend
from .loss import Batch, StepOutput


class ReferenceBackend(TrainingBackend):
    def compute_loss(self, model: Any, batch: Batch) -> StepOutput:
        return self.context.criterion(model, batch)

    def forward_backward(self, batch: Batch, update_num: int, ignore_grad: bool) -> StepOutput:
        context = self.context
        return context.stock_train_step(
            batch, context.wrapped_model, self.compute_loss, context.optimizer, update_num, ignore_grad
        )

    def step_optimizer(self) -> None:
        self.context.optimizer.step()
