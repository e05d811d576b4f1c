"""Prints example translations and the scores of a finished run."""

from typing import Any

from ..evaluation.score import METRICS, read_columns
from .context import RunContext
from .pretrained import read_untuned_scores
from .results import read_scores

_MAX_EXAMPLE_CHARS = 200


def _print_examples(context: RunContext) -> None:
    """Print three examples from the first test set, or one for each direction of a multilingual model."""
    if len(context.corpus.directions) > 1:
        set_names, example_count = context.corpus.list_sets("test-"), 1
    else:
        set_names, example_count = context.corpus.list_sets("test")[:1], 3
    for name in set_names:
        paths = [*context.corpus.get_raw_paths(name)[:2], context.directory.get_hypothesis_path(name)]
        rows = [row for row in zip(*read_columns(paths), strict=True) if 0 < len(row[0]) < _MAX_EXAMPLE_CHARS]
        for source, reference, translation in rows[:example_count]:
            print(f"\n  source       {source}\n  reference    {reference}\n  translation  {translation}")


def describe_set(origin: str, scores: dict[str, Any]) -> str:
    """Return `origin`, followed by what the set's `scores` record of its overlap with training text."""
    parts = [origin]
    if count := scores.get("lines_in_training"):
        parts.append(f"{count:,} of {scores['lines']:,} lines are in the training text")
    if not scores.get("training_text_known", True):
        parts.append("part of the training text is unknown")
    return "; ".join(parts)


def print_summary(context: RunContext) -> None:
    _print_examples(context)
    scores, manifest, config = read_scores(context.directory), context.manifest, context.config
    print(f"\n{scores['corpus']}, {scores['system']}, seed {scores['seed']}: trained in {scores['train_seconds']:,} s")
    set_reports = context.corpus.manifest["report"]["sets"]
    rows = [
        (name, metrics, describe_set(set_reports[name]["from"], metrics)) for name, metrics in scores["sets"].items()
    ]
    last_set = rows[-1][1]
    if len(rows) > 2:
        rows.append(("mean", scores, "of the test sets"))
    if context.directory.untuned_scores.exists():
        rows.append(("start", read_untuned_scores(context.directory), "valid, before fine-tuning"))
    if published_bleu := config.published_bleu.get((manifest.model_name, manifest.system_name or config.system.name)):
        rows.append(("paper", {"bleu": float(published_bleu)}, "at full size"))
    name_width = max(6, *map(len, scores["sets"]))
    for name, metrics, description in rows:
        columns = (f"{title} {metrics[key]:6.2f}" for key, title in METRICS.items() if key in metrics)
        print(f"  {name:<{name_width}} {'  '.join(columns)}  ({description})")
    print(f"  BLEU: {last_set['signature']}\n  chrF: {last_set['chrf_signature']}")
    print(f"  The run is in {context.directory.path}")
