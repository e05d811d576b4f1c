"""Removes work that fairseq's trainer repeats at each update, and that takes longer than a step on a GPU."""

from types import MethodType
from typing import Any

import torch

_GRADIENT_METHODS = ("zero_grad", "all_reduce_grads", "multiply_grads", "clip_grad_norm")


def redirect_gradient_methods(optimizer: Any, replacement: Any) -> None:
    """Send the trainer's calls on `optimizer` to `replacement`. Saving and scheduling still use `optimizer`."""
    for name in _GRADIENT_METHODS:
        setattr(optimizer, name, getattr(replacement, name))


def _train_if_changed(model: Any, mode: bool = True) -> Any:
    return model if model.training == mode else type(model).train(model, mode)


def skip_repeated_train_calls(model: Any) -> None:
    """Make `model.train()` return at once if `model` is in training mode."""
    model.train = MethodType(_train_if_changed, model)


def _seed_cpu_and_cuda(trainer: Any) -> None:
    seed = trainer.cfg.common.seed + trainer.get_num_updates()
    torch.default_generator.manual_seed(seed)
    if trainer.cuda:
        torch.cuda.manual_seed_all(seed)


def patch_update_seed() -> None:
    """`torch.manual_seed` formats a stack trace for each kind of device that is not in use, which takes 0.8 ms."""
    from fairseq.trainer import Trainer

    Trainer._set_seed = _seed_cpu_and_cuda
