"""Starts, resumes or skips fairseq-train, depending on what the run directory holds."""

import logging
import shutil
from functools import partial

from ..config.commands import ExecutionConfig
from ..config.flags import serialize_flags
from ..config.run import Step
from ..errors import UserError
from ..storage.checkpoints import TrainingProgress, find_newest_checkpoint, read_progress
from ..storage.events import EventType, create_event_file, read_events
from ..storage.run_directory import RunDirectory, is_valid_checkpoint
from ..utils.files import write_atomically
from ..utils.hardware import count_gpus
from .context import RunContext
from .dev_scores import format_last_checkpoint_scores
from .progress import log_stage, monitor_training
from .steps import run_step

logger = logging.getLogger(__name__)


def has_diverged(run: RunDirectory) -> bool:
    """Return True if training diverged after the last checkpoint of `run` was saved."""
    if run.training_finished.exists() or run.scores.exists():
        return False
    outcomes = [e["event"] for e in read_events(run) if e["event"] in (EventType.DIVERGED, EventType.CHECKPOINT_SAVED)]
    return outcomes[-1:] == [EventType.DIVERGED]


def archive_diverged_run(run: RunDirectory) -> None:
    """Move the checkpoints and training logs of `run` into a new subdirectory."""
    archive = run.find_unused_archive_path()
    log_stage(f"Training diverged, so it starts again with the new settings. The old checkpoints are in {archive}")
    run.checkpoints.rename(archive)
    for path in filter(lambda path: path.exists(), (run.model, run.get_log_path(Step.TRAIN), run.events)):
        path.rename(archive / path.name)


def _repair_last_checkpoint(run: RunDirectory) -> None:
    if is_valid_checkpoint(run.last_checkpoint):
        return
    run.training_finished.unlink(missing_ok=True)
    if newest := find_newest_checkpoint(run):
        with write_atomically(run.last_checkpoint) as temporary_path:
            shutil.copyfile(newest, temporary_path)
    elif run.last_checkpoint.exists():
        logger.warning("no checkpoint in %s is valid, so training starts again", run.checkpoints)
        run.last_checkpoint.unlink()


def _configure_execution(context: RunContext) -> ExecutionConfig:
    """Return the defaults of fairseq-train that depend on this machine, and so are not stored."""
    if not context.config.force_cpu and count_gpus():
        num_workers = 2  # a GPU would otherwise wait for the augmentation of each batch
    elif "--total-num-update" in context.manifest.flags[Step.TRAIN]:
        num_workers = 0  # the low-resource preset: workers would only take cores from training
    else:
        num_workers = None
    return ExecutionConfig(num_workers=num_workers, log_interval=min(max(context.manifest.max_update // 200, 1), 20))


def _run_trainer(context: RunContext, progress: TrainingProgress) -> bool:
    """Run fairseq-train from `progress`. Return False if --stop-time-hours paused it."""
    run, manifest, flags = context.directory, context.manifest, context.resolve_flags(Step.TRAIN)
    max_update = manifest.max_update
    execution = _configure_execution(context)
    try:
        hours = float(str(flags.pop("--stop-time-hours", 0)))
    except ValueError:
        raise UserError("--stop-time-hours takes a number") from None
    # fairseq's limit includes the time of all earlier processes.
    time_limit = [f"--stop-time-hours={hours + progress.seconds / 3600}"] if hours > 0 else []
    length = f", {max_update:,} updates" if max_update else ""
    log_stage(f"Training {manifest.label}, {manifest.model_name}{length}")
    run.clear_scratch()  # it may hold translations by checkpoints that are about to be replaced
    create_event_file(run)
    with monitor_training(progress.updates, max_update, partial(format_last_checkpoint_scores, context)) as monitor:
        run_step(run, Step.TRAIN, serialize_flags(execution) | flags, *time_limit, handle_event=monitor.handle_event)
    return not monitor.is_paused


def train_model(context: RunContext) -> bool:
    """Train until the run ends or pauses. Return True if it has ended."""
    run = context.directory
    _repair_last_checkpoint(run)
    if run.training_finished.exists():
        return True
    progress = read_progress(run.last_checkpoint) if run.last_checkpoint.exists() else TrainingProgress(0, 0)
    is_complete = 0 < context.manifest.max_update <= progress.updates  # fairseq would still take one more update
    if not (is_complete or _run_trainer(context, progress)):
        return False
    run.training_finished.touch()
    return True
