"""The last stage of a recipe: translates the dev and test sets, and writes their scores."""

import dataclasses
import json
from pathlib import Path
from statistics import mean
from typing import Any

from ..errors import UserError
from ..evaluation.score import METRICS, read_columns
from ..storage.checkpoints import read_progress
from ..storage.run_directory import RunDirectory, is_valid_checkpoint
from ..text.corpus import PreparedCorpus
from ..utils.files import write_json, write_lines
from .context import RunContext
from .generation import translate_sets
from .tuning import tune_decoding


def score_hypotheses(context: RunContext, set_name: str, hypothesis_path: Path) -> dict[str, Any]:
    """Return the scores of the file `hypothesis_path` as a translation of the set `set_name`."""
    processor = context.processors[set_name]
    hypotheses, *references = read_columns([hypothesis_path, *processor.corpus.get_raw_paths(set_name)[1:]])
    return context.build_scorer(processor.languages)(hypotheses, references)


def delete_results(run: RunDirectory, corpus: PreparedCorpus) -> None:
    """Delete the outputs of an earlier model.pt, or of other decoding flags."""
    for path in (run.scores, run.decoding, *map(run.get_hypothesis_path, corpus.list_sets())):
        path.unlink(missing_ok=True)


def _compute_scores(context: RunContext) -> dict[str, Any]:
    run, corpus = context.directory, context.corpus
    sets = {
        name: score_hypotheses(context, name, run.get_hypothesis_path(name)) | contamination.to_json()
        for name, contamination in context.contamination.items()
    }
    progress = read_progress(run.last_checkpoint if is_valid_checkpoint(run.last_checkpoint) else run.model)
    return {
        **context.manifest.labels,
        **{metric: round(mean(sets[name][metric] for name in corpus.list_sets("test")), 2) for metric in METRICS},
        "dev_bleu": round(mean(sets[name]["bleu"] for name in corpus.list_sets("valid")), 2),
        "train_seconds": round(progress.seconds),
        "updates": progress.updates,
        "scorer": dataclasses.asdict(context.build_scorer(corpus.directions[0])),
        "sets": sets,
    }


def read_scores(run: RunDirectory) -> dict[str, Any]:
    """Return the content of scores.json."""
    try:
        return json.loads(run.scores.read_text(encoding="utf-8"))
    except ValueError:
        raise UserError(f"{run.scores} is damaged: delete it and run the recipe again") from None


def evaluate_model(context: RunContext) -> None:
    """Write whichever of decoding.json, the hypothesis files and scores.json are missing."""
    run, labels = context.directory, context.manifest.labels
    if context.manifest.tunes_decoding and not run.decoding.exists():
        delete_results(run, context.corpus)
        tune_decoding(context)
    untranslated = [name for name in context.corpus.list_sets() if not run.get_hypothesis_path(name).exists()]
    if untranslated:
        for name, hypotheses in translate_sets(context, run.model, untranslated):
            write_lines(run.get_hypothesis_path(name), hypotheses)
    if not run.scores.exists():
        write_json(run.scores, _compute_scores(context))
    elif not labels.items() <= (scores := read_scores(run)).items():
        write_json(run.scores, scores | labels)  # a finished run may be given a new --name or --label
