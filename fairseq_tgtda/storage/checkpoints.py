"""Reads and writes checkpoints with torch's safe loader, and decides which one is a run's final model."""

import logging
import operator
import pickle
import re
from argparse import Namespace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

lazy import torch

from ..errors import UserError
from ..utils.files import write_atomically
from .run_directory import RunDirectory, is_valid_checkpoint
from .run_manifest import read_run_manifest
lazy from ..compat.checkpoints import ENCODER_COPIES, allow_checkpoint_types
lazy from ..compat.settings import refuse_interpolations

logger = logging.getLogger(__name__)
Checkpoint = dict[str, Any]


def load_checkpoint(path: Path) -> Checkpoint:
    """Return the fairseq checkpoint at `path`, on the CPU."""
    allow_checkpoint_types()
    with path.open("rb") as file:
        try:
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise UserError(
                f"{path} holds pickled objects that could run code, or is damaged; it was not loaded"
            ) from None
        except RuntimeError, EOFError, OSError, LookupError, ValueError:
            raise UserError(f"{path} is damaged or cut short") from None
    if not (isinstance(checkpoint, dict) and "model" in checkpoint and checkpoint.get("cfg")):
        raise UserError(f"{path} is not a fairseq checkpoint")
    refuse_interpolations([checkpoint["cfg"], checkpoint.get("args")])
    return checkpoint


def get_model_weights(checkpoint: Checkpoint) -> dict[str, torch.Tensor]:
    """Return the state dictionary of `checkpoint`, without the unused copies in fairseq 0.12.2's encoder layers."""
    unused_copy = re.compile(rf"encoder\.layers\.\d+\.({'|'.join(ENCODER_COPIES)})")
    return {name: value for name, value in checkpoint["model"].items() if not unused_copy.fullmatch(name)}


def get_model_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    """Return the model configuration of `checkpoint` as a dictionary that has the key "arch"."""
    config = checkpoint["cfg"]["model"]
    settings = dict(vars(config) if isinstance(config, Namespace) else config)
    return settings | {"arch": settings.get("arch") or settings["_name"]}


def save_model(checkpoint: Checkpoint, path: Path) -> None:
    """Write `checkpoint` to `path` without its optimizer state, which decoding and fine-tuning do not need."""
    stripped = {**checkpoint, "model": get_model_weights(checkpoint)}
    stripped.pop("last_optimizer_state", None)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        try:
            torch.save(stripped, file)
        except RuntimeError:
            raise UserError(f"could not write {path}: is the disk full?") from None


def use_ema_weights(checkpoint: Checkpoint) -> Checkpoint:
    """Return `checkpoint` with the moving average of --store-ema as its model, if it has one."""
    extra_state = dict(checkpoint.get("extra_state") or {})
    extra_state.pop("ema_fp32_params", None)
    return {**checkpoint, "model": extra_state.pop("ema", checkpoint["model"]), "extra_state": extra_state}


class TrainingProgress(NamedTuple):
    updates: int
    seconds: float


def read_progress(path: Path) -> TrainingProgress:
    """Return the update count and the training time of the checkpoint at `path`."""
    checkpoint = load_checkpoint(path)
    try:
        updates = checkpoint["optimizer_history"][-1]["num_updates"]
        seconds = checkpoint["extra_state"]["previous_training_time"]  # a tensor after distributed training
        return TrainingProgress(operator.index(updates), float(seconds))
    except LookupError, TypeError, ValueError:
        raise UserError(f"{path} is damaged: its update count or its training time is not a number") from None


def find_newest_checkpoint(run: RunDirectory) -> Path | None:
    """Return the valid checkpoint of `run` that has the most updates, or None."""
    last = run.last_checkpoint
    if is_valid_checkpoint(last):
        return last
    newest = max(filter(is_valid_checkpoint, run.list_checkpoints()), key=read_progress, default=None)
    if newest and last.exists():
        logger.warning("%s is damaged or cut short: using %s, the newest valid checkpoint", last, newest.name)
    return newest


class ModelStatus(Enum):
    """The state of a directory's model.pt."""

    MISSING = auto()
    DAMAGED = auto()
    PROVISIONAL = auto()  # `tgtda average` of an unfinished run, or selected but not yet scored: the recipe replaces it
    FINAL = auto()


def get_model_status(run: RunDirectory) -> ModelStatus:
    """Return the status of the model.pt in `run`, which is a run directory or a fairseq export."""
    if not run.model.exists():
        return ModelStatus.MISSING
    if not is_valid_checkpoint(run.model):
        return ModelStatus.DAMAGED
    if run.scores.exists():
        return ModelStatus.FINAL
    if run.list_checkpoints():
        return ModelStatus.PROVISIONAL
    # The checkpoints were deleted, or this is an export, which has no manifest.
    is_final = (
        not run.manifest.exists()
        or run.get_hypothesis_path("valid").exists()
        or read_progress(run.model).updates >= read_run_manifest(run).max_update
    )
    return ModelStatus.FINAL if is_final else ModelStatus.PROVISIONAL


def find_usable_model(directory: Path) -> Path:
    """Return the final model in `directory`, or else its newest weights, with a warning."""
    run = RunDirectory(directory)
    status = get_model_status(run)
    if status is ModelStatus.FINAL:
        return run.model
    newest = find_newest_checkpoint(run)
    if status is ModelStatus.PROVISIONAL and (
        newest is None
        or run.training_finished.exists()
        or read_progress(run.model).updates >= read_progress(newest).updates
    ):
        newest = run.model
    if status is ModelStatus.DAMAGED:
        problem = f"{run.model} is damaged or cut short"
    elif run.scores.exists():
        problem = f"{directory} has no {run.model.name}"
    else:
        problem = f"{directory} is unfinished"
    if newest is None:
        if status is ModelStatus.DAMAGED:
            return run.model  # loading it reports the precise cause
        raise UserError(f"{directory} has no model and no whole checkpoint yet: run its recipe again to train")
    logger.warning("%s: using %s, from update %d", problem, newest.name, read_progress(newest).updates)
    return newest
