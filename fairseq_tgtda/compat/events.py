"""Reports the milestones of fairseq-train to an observer. fairseq has no callbacks, so its functions are wrapped."""

import math
from collections.abc import Mapping
from typing import Any, Protocol


class TrainingObserver(Protocol):
    """Is called on the first rank only, except for `on_divergence`."""

    def on_start(self, update: int, rank_count: int) -> None: ...
    def on_progress(self, update: int, metrics: Mapping[str, Any]) -> None: ...
    def on_validation(self, epoch: int, update: int, metrics: Mapping[str, Any]) -> None: ...
    def on_checkpoint_saved(self, update: int) -> None: ...
    def on_pause(self, update: int) -> None: ...
    def on_early_stop(self, update: int, patience: int) -> None: ...
    def on_divergence(self, update: int) -> None: ...


def _is_first_rank() -> bool:
    from fairseq.distributed import utils

    return utils.get_global_rank() == 0


def _observe_checkpoints(observer: TrainingObserver) -> None:
    from fairseq import checkpoint_utils

    original_load, original_save = checkpoint_utils.load_checkpoint, checkpoint_utils.save_checkpoint

    def load_checkpoint(cfg: Any, trainer: Any, **kwargs: Any) -> Any:
        result = original_load(cfg, trainer, **kwargs)
        if _is_first_rank():
            observer.on_start(trainer.get_num_updates(), trainer.data_parallel_world_size)
        return result

    def save_checkpoint(cfg: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        result = original_save(cfg, trainer, *args, **kwargs)
        if _is_first_rank() and not cfg.no_save:
            observer.on_checkpoint_saved(trainer.get_num_updates())
        return result

    checkpoint_utils.load_checkpoint, checkpoint_utils.save_checkpoint = load_checkpoint, save_checkpoint


def _observe_metrics(observer: TrainingObserver) -> None:
    from fairseq.logging import progress_bar
    from fairseq_cli import train

    original_progress_bar, original_get_valid_stats = progress_bar.progress_bar, train.get_valid_stats
    epoch = 0

    def build_progress_bar(*args: Any, **kwargs: Any) -> Any:
        nonlocal epoch
        epoch = kwargs.get("epoch") or epoch
        bar = original_progress_bar(*args, **kwargs)
        original_log = bar.log

        def log(stats: Any, tag: str | None = None, step: int = 0) -> None:
            if tag == "train_inner" and _is_first_rank():
                observer.on_progress(step, stats)
            original_log(stats, tag=tag, step=step)

        bar.log = log
        return bar

    def get_valid_stats(cfg: Any, trainer: Any, stats: Any, tracking_best: bool) -> Any:
        if tracking_best and _is_first_rank():  # the first of --valid-subset
            observer.on_validation(epoch, trainer.get_num_updates(), stats)
        return original_get_valid_stats(cfg, trainer, stats, tracking_best)

    progress_bar.progress_bar, train.get_valid_stats = build_progress_bar, get_valid_stats


def _observe_stopping(observer: TrainingObserver) -> None:
    from fairseq.trainer import Trainer
    from fairseq_cli import train

    original_validate_and_save, original_train_step = train.validate_and_save, Trainer.train_step

    def validate_and_save(cfg: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        valid_losses, should_stop = original_validate_and_save(cfg, trainer, *args, **kwargs)
        update = trainer.get_num_updates()
        if should_stop and _is_first_rank() and update < (cfg.optimization.max_update or math.inf):
            if 0 < cfg.checkpoint.patience <= getattr(train.should_stop_early, "num_runs", 0):
                observer.on_early_stop(update, cfg.checkpoint.patience)
            else:  # the only other cause is --stop-time-hours
                observer.on_pause(update)
        return valid_losses, should_stop

    def train_step(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original_train_step(self, *args, **kwargs)
        except FloatingPointError:
            observer.on_divergence(self.get_num_updates())
            raise

    train.validate_and_save, Trainer.train_step = validate_and_save, train_step


def observe_training(observer: TrainingObserver) -> None:
    """Make fairseq-train call `observer` in this process."""
    _observe_checkpoints(observer)
    _observe_metrics(observer)
    _observe_stopping(observer)
