"""Chooses the fastest backend that covers a training run."""

import logging

from .base import TrainingBackend, TrainingContext
from .cpu.backend import CpuBackend
from .cuda.backend import CudaBackend
from .loss import Batch
from .reference import ReferenceBackend

logger = logging.getLogger(__name__)
BACKENDS_BY_DEVICE: dict[str, type[TrainingBackend]] = {"cpu": CpuBackend, "cuda": CudaBackend}


def select_backend(context: TrainingContext, batch: Batch) -> TrainingBackend:
    """Return the backend for the model's device, or log why the reference backend is used. `batch` is the first."""
    device_type = next(context.model.parameters()).device.type
    backend_class = BACKENDS_BY_DEVICE.get(device_type)
    unsupported = backend_class.get_unsupported_reason(context) if backend_class else f"device {device_type}"
    if backend_class and not unsupported and (backend := backend_class.start(context, batch)):
        return backend
    reason = f"it does not cover {unsupported}" if unsupported else "it failed its check"
    logger.info("fast path off: %s; using fairseq's own forward pass", reason)
    return ReferenceBackend(context)
