"""The interface between the task and an implementation of the training step."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fairseq.distributed import LegacyDistributedDataParallel, ModuleProxyWrapper
from torch.nn.parallel import DistributedDataParallel

from .cuda.packing import BatchPacker
from .loss import Batch, LossOptions, StepOutput


@dataclass(frozen=True)
class TrainingContext:
    """What fairseq's trainer passes to the task at the first update, and the criterion's settings."""

    wrapped_model: Any
    criterion: Any
    optimizer: Any
    stock_train_step: Callable[..., StepOutput]  # the parent task's train_step
    loss_options: LossOptions = LossOptions()
    mixed_precision: bool = False

    @property
    def ddp_wrapper(self) -> Any:
        """torch's or fairseq's DistributedDataParallel, or None on one rank or under another wrapper."""
        wrapper = self.wrapped_model.module if isinstance(self.wrapped_model, ModuleProxyWrapper) else None
        return wrapper if isinstance(wrapper, DistributedDataParallel | LegacyDistributedDataParallel) else None

    @property
    def model(self) -> Any:
        """The model without `ddp_wrapper`."""
        return self.wrapped_model if self.ddp_wrapper is None else self.ddp_wrapper.module


class TrainingBackend(ABC):
    """Computes the loss, gradient and update of a stock fairseq model, on that model's own parameters."""

    packer: BatchPacker | None = None  # if the backend reads packed batches, the data loader's workers make them

    def __init__(self, context: TrainingContext) -> None:
        self.context = context

    @classmethod
    def get_unsupported_reason(cls, context: TrainingContext) -> str | None:
        """Return the model, option or device of `context` that this backend does not cover, or None."""
        return None

    @classmethod
    def start(cls, context: TrainingContext, batch: Batch) -> TrainingBackend | None:
        """Return a backend that is ready to train, or None if it fails a check on `batch`, the first batch."""
        return cls(context)

    @abstractmethod
    def compute_loss(self, model: Any, batch: Batch) -> StepOutput:
        """Return the loss of a padded `batch`, as a fairseq criterion does. Validation calls this."""

    @abstractmethod
    def forward_backward(self, batch: Batch, update_num: int, ignore_grad: bool) -> StepOutput:
        """Add the gradient of `batch`'s loss to the update's gradient, unless `ignore_grad`, and return the loss."""

    @abstractmethod
    def step_optimizer(self) -> None:
        """Update the parameters from the accumulated gradient."""
