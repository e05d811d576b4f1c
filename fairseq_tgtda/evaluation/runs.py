"""Reads the outputs of a finished run."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..storage.run_directory import RunDirectory
from ..text.corpus import Direction, PreparedCorpus
from ..utils.files import compute_sha256
from .contamination import read_contamination
from .outputs import EvaluationTask, SystemOutput, average_metrics, compute_checksum, get_signatures, sanitize_label
from .score import METRICS, Scorer, read_columns

_NUMERIC_KEYS = (*METRICS, "dev_bleu", "train_seconds", "updates")


def _get_set_names(corpus: PreparedCorpus, direction: Direction, role: str) -> list[str]:
    return [name for name in corpus.list_sets(role) if corpus.get_set_direction(name) == direction]


def _concatenate_sets(sets: Sequence[Sequence[Sequence[str]]]) -> list[list[str]]:
    """Return the columns that all `sets` have, each with the lines of one set after another."""
    return [[line for lines in column for line in lines] for column in zip(*sets, strict=False)]


def _read_task(corpus: PreparedCorpus, direction: Direction, scores: dict[str, Any]) -> EvaluationTask:
    """Return the task of `direction`. Synthetic text and text processing belong to a system, not to a task."""
    test_names = _get_set_names(corpus, direction, "test")
    sets = [read_columns(corpus.get_raw_paths(name)) for name in test_names]
    sources, *references = _concatenate_sets(sets)
    training_files, limit = corpus.manifest["inputs"]["train"], corpus.settings["limit"]
    description = f"{'-'.join(direction)}, {training_files[0]['name']}"
    if limit:
        description += f", first {limit} pairs"
    # Each direction of a run has a table of its own, named as in "americas-es-bzd".
    corpus_name = "-".join([scores["corpus"], *direction]) if len(corpus.directions) > 1 else scores["corpus"]
    origins = dict.fromkeys(corpus.manifest["report"]["sets"][name]["from"] for name in test_names)
    return EvaluationTask(
        corpus=sanitize_label(corpus_name),
        model=sanitize_label(scores["model"]),
        data_checksum=compute_checksum(sorted(file["sha256"] for file in training_files), limit, sources, references),
        data_description=sanitize_label(description),
        origin=sanitize_label("; ".join(origins)),
        scorer=Scorer(**scores["scorer"] | {"language": direction[1]}),
        sources=sources,
        references=references,
        set_sizes=[len(columns[0]) for columns in sets],
    )


def _read_direction(run: RunDirectory, corpus: PreparedCorpus, direction: Direction) -> SystemOutput:
    scores = json.loads(run.scores.read_text(encoding="utf-8"))
    (dev_name,), test_names = _get_set_names(corpus, direction, "valid"), _get_set_names(corpus, direction, "test")
    dev_scores, test_scores = scores["sets"][dev_name], [scores["sets"][name] for name in test_names]
    task = _read_task(corpus, direction, scores)
    test_paths = [[run.get_hypothesis_path(name), *corpus.get_raw_paths(name)] for name in test_names]
    hypotheses = [line for paths in test_paths for line in read_columns(paths[:2])[0]]
    signed_scores = test_scores[0]
    if not METRICS.keys() <= scores.keys():  # all are computed again, so that they come from one scorer
        signed_scores = task.score_hypotheses(hypotheses)
        dev_hypotheses, *dev_references = read_columns(
            [run.get_hypothesis_path(dev_name), *corpus.get_raw_paths(dev_name)[1:]]
        )
        scores |= signed_scores | {"dev_bleu": task.scorer(dev_hypotheses, dev_references)["bleu"]}
    elif len(corpus.directions) > 1:
        scores |= average_metrics(test_scores) | {"dev_bleu": dev_scores["bleu"]}
    subword_paths = [
        get_path(side) for get_path in (corpus.get_codes_path, corpus.get_dictionary_path) for side in (0, 1)
    ]
    return SystemOutput(
        path=run.path,
        task=task,
        system=sanitize_label(scores["system"]),
        seed=int(scores["seed"]),
        hypotheses=hypotheses,
        metrics={key: scores[key] + 0 for key in _NUMERIC_KEYS if scores.get(key) is not None},  # + 0 rejects a string
        signatures=get_signatures(signed_scores),
        input_paths=[
            run.scores,
            run.events,
            run.get_log_path("train"),
            *(path for paths in test_paths for path in paths),
        ],
        test_contamination=read_contamination(test_scores),
        dev_contamination=read_contamination([dev_scores]),
        subword_checksums=frozenset(map(compute_sha256, subword_paths)),
        parent_checksums=frozenset(file["sha256"] for file in corpus.manifest["inputs"].get("from", ())),
    )


def read_run(run_directory: Path) -> list[SystemOutput]:
    """Return one output for each direction of the finished run in `run_directory`."""
    run = RunDirectory(run_directory)
    try:
        corpus = PreparedCorpus(run.path)
        return [_read_direction(run, corpus, direction) for direction in corpus.directions]
    except ValueError, LookupError, TypeError:
        raise UserError(f"{run.scores} is damaged: delete it and run the recipe again") from None
