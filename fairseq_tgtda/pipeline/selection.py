"""Selects the checkpoint that becomes a run's model."""

import filecmp
import logging
from pathlib import Path

from ..config.presets import CheckpointSelection
from ..config.run import Step
from ..storage import checkpoints
from ..storage.run_directory import RunDirectory, is_valid_checkpoint
from ..text.lines import read_lines
from ..utils.files import write_lines
from .context import RunContext
from .generation import translate_sets
from .progress import log_detail
from .results import score_hypotheses

logger = logging.getLogger(__name__)


def _list_distinct_checkpoints(run: RunDirectory) -> list[Path]:
    """Return the valid checkpoints without duplicates: the best and the last are usually copies of another."""
    distinct: list[Path] = []
    for path in filter(is_valid_checkpoint, run.list_checkpoints()):
        if not any(filecmp.cmp(path, other, shallow=False) for other in distinct):
            distinct.append(path)
    return distinct


def _write_model(checkpoint: Path, output_path: Path) -> None:
    checkpoints.save_model(checkpoints.use_ema_weights(checkpoints.load_checkpoint(checkpoint)), output_path)


def _select_by_dev_bleu(context: RunContext) -> Path:
    """Return the checkpoint with the highest BLEU on the first dev set, and keep its translation of that set."""
    run, dev_set = context.directory, context.corpus.list_sets("valid")[0]
    hypothesis_paths = {path: run.scratch / f"{path.stem}.hyp" for path in _list_distinct_checkpoints(run)}
    bleu = {}
    for checkpoint, hypothesis_path in hypothesis_paths.items():
        if not hypothesis_path.exists():
            model_path = run.scratch / checkpoint.name
            _write_model(checkpoint, model_path)
            write_lines(hypothesis_path, dict(translate_sets(context, model_path, [dev_set]))[dev_set])
            model_path.unlink()
        bleu[checkpoint] = score_hypotheses(context, dev_set, hypothesis_path)["bleu"]
        log_detail(f"{checkpoint.stem}: dev BLEU {bleu[checkpoint]:.2f}")
    best = max(bleu, key=bleu.__getitem__)
    write_lines(run.get_hypothesis_path(dev_set), read_lines(hypothesis_paths[best]))
    return best


def write_final_model(context: RunContext) -> None:
    """Write model.pt from the checkpoint that the run's flags or its preset select."""
    run, manifest = context.directory, context.manifest
    selected = run.last_checkpoint
    if manifest.uses_best_checkpoint:
        if is_valid_checkpoint(run.best_checkpoint):
            selected = run.best_checkpoint
        else:
            logger.warning("%s is missing or damaged, so the last checkpoint is used", run.best_checkpoint)
    elif manifest.checkpoint_selection is CheckpointSelection.DEV_BLEU:
        selected = _select_by_dev_bleu(context)
    _write_model(selected, run.model)
    uses_ema = "--store-ema" in manifest.flags[Step.TRAIN]
    log_detail(f"the model is the moving average in {selected.name}" if uses_ema else f"the model is {selected.name}")
