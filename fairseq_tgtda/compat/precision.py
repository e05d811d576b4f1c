"""Patches `--amp`, `--bf16` and `--fp16`."""

import functools
from importlib.util import find_spec
from typing import Any


def patch_amp_unscaling() -> None:
    """fairseq unscales one optimizer and steps its wrapper, so the scaler takes them for two and unscales again."""
    from fairseq.optim.amp_optimizer import AMPOptimizer

    def step(self: Any) -> None:
        self.scaler.step(self.optimizer)
        self.scaler.update()

    AMPOptimizer.step = step


def patch_bf16_flag() -> None:
    """`--bf16` switches TPU mode on, which fails on any other device."""
    from fairseq import options

    original = options.parse_args_and_arch

    @functools.wraps(original)
    def parse_args_and_arch(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        namespace = result[0] if isinstance(result, tuple) else result
        if getattr(namespace, "bf16", False) and find_spec("torch_xla") is None:
            namespace.tpu = False
        return result

    options.parse_args_and_arch = parse_args_and_arch


def patch_master_weights() -> None:
    """`--fp16` gives an optimizer one flat tensor. One that needs the matrices gets them, with their attributes."""
    from fairseq.optim import OPTIMIZER_REGISTRY, FP16Optimizer, build_optimizer

    original = FP16Optimizer.build_optimizer.__func__

    def build(cls: Any, cfg: Any, params: Any, **kwargs: Any) -> Any:
        optimizer_class = OPTIMIZER_REGISTRY.get(getattr(cfg.optimizer, "_name", None))
        if not getattr(optimizer_class, "needs_separate_parameters", False):
            return original(cls, cfg, params, **kwargs)
        master_weights = cls.build_fp32_params(cfg.optimizer, params, flatten=False)
        for master_weight, parameter in zip(master_weights, params, strict=True):
            vars(master_weight).update(vars(parameter))
        return cls(cfg, params, build_optimizer(cfg.optimizer, master_weights), master_weights, **kwargs)

    FP16Optimizer.build_optimizer = classmethod(build)
