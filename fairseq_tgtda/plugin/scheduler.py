"""The learning-rate schedule `tgtda_trapezoid`: a linear warm-up, a constant rate, and a linear decay to zero."""

from dataclasses import dataclass
from typing import Any, List  # noqa: UP035 - fairseq knows only this spelling

from fairseq.dataclass import FairseqDataclass
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from omegaconf import II

from .options import OptionError, check_range, define_option


@dataclass
class TrapezoidConfig(FairseqDataclass):
    warmup_updates: int = define_option(0, "updates over which the learning rate rises from zero")
    decay_fraction: float = define_option(
        0.5, "fraction of --max-update, at its end, over which the rate falls to zero"
    )
    max_update: int = II("optimization.max_update")
    lr: List[float] = II("optimization.lr")  # noqa: UP006


@register_lr_scheduler("tgtda_trapezoid", dataclass=TrapezoidConfig)
class TrapezoidSchedule(FairseqLRScheduler):
    def __init__(self, cfg: TrapezoidConfig, optimizer: Any) -> None:
        super().__init__(cfg, optimizer)
        check_range(cfg, "decay_fraction", 0, 1)
        if cfg.max_update < 1:
            raise OptionError("lr_scheduler", "tgtda_trapezoid", "needs --max-update")
        self._peak_rate, self._warmup_updates, self._max_update = cfg.lr[0], cfg.warmup_updates, cfg.max_update
        self._decay_updates = max(cfg.decay_fraction * cfg.max_update, 1)

    def step_update(self, num_updates: int) -> float:
        """Set and return the rate of the update that follows `num_updates` others."""
        rising = (num_updates + 1) / max(self._warmup_updates, 1)
        falling = max(self._max_update - num_updates, 0) / self._decay_updates
        self.optimizer.set_lr(self._peak_rate * min(rising, 1, falling))
        return self.optimizer.get_lr()
