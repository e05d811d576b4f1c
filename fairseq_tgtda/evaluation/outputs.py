"""What `compare` compares: one system's translations of a test set, from a finished run or from a plain file."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from ..text.lines import clean_line
from .contamination import Contamination
from .score import METRICS, Scorer, get_signature_key, read_columns, restore_subwords

_JOIN_CONTROLS = "\u200c\u200d"  # not printable, but part of Persian and Indic spelling


@dataclass(frozen=True)
class EvaluationTask:
    """A test set, and what is known of its training data. Several test sets are concatenated."""

    corpus: str
    model: str
    data_checksum: str
    data_description: str
    origin: str  # the test set's file, or what it was held out from
    scorer: Scorer
    sources: Sequence[str]
    references: Sequence[Sequence[str]]
    set_sizes: Sequence[int]

    @property
    def key(self) -> tuple[str, str, str]:
        """Outputs with equal keys share a table."""
        return self.corpus, self.model, self.data_checksum

    @property
    def line_count(self) -> int:
        return sum(self.set_sizes)

    def score_hypotheses(self, hypotheses: Sequence[str]) -> dict[str, Any]:
        """Return each metric's mean over the test sets, with the first set's signatures."""
        set_scores, start = [], 0
        for size in self.set_sizes:
            end = start + size
            set_scores.append(self.scorer(hypotheses[start:end], [lines[start:end] for lines in self.references]))
            start = end
        return set_scores[0] | average_metrics(set_scores)


@dataclass(frozen=True)
class SystemOutput:
    path: Path
    task: EvaluationTask
    system: str
    seed: int | None  # None for a plain file
    hypotheses: Sequence[str]
    metrics: dict[str, float]
    signatures: dict[str, str]
    input_paths: Sequence[Path]
    test_contamination: Contamination | None = None
    dev_contamination: Contamination | None = None
    subword_checksums: frozenset[str] = frozenset()  # of the run's codes and dictionaries
    parent_checksums: frozenset[str] = frozenset()  # those of the model that --from named
    ancestor_task: EvaluationTask | None = None  # set if the run is shown in an ancestor's table

    @property
    def table_task(self) -> EvaluationTask:
        return self.ancestor_task or self.task


def average_metrics(set_scores: Sequence[dict[str, Any]]) -> dict[str, float]:
    return {key: round(mean(scores[key] for scores in set_scores), 2) for key in METRICS}


def compute_checksum(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:8]


def sanitize_label(value: object) -> str:
    """Return `value`, from a run directory or a file name, as one line without terminal control characters."""
    return "".join(char for char in clean_line(str(value)) if char.isprintable() or char in _JOIN_CONTROLS)


def get_signatures(scores: dict[str, Any]) -> dict[str, str]:
    return {key: sanitize_label(scores[get_signature_key(key)]) for key in METRICS}


def read_reference_task(paths: Sequence[Path], scorer: Scorer, encoding: str) -> EvaluationTask:
    """Return the task whose references are the files `paths`."""
    references = [list(lines) for lines in read_columns(paths, encoding)]
    name = sanitize_label(paths[0].name)
    return EvaluationTask(
        corpus=name,
        model="",
        data_checksum=compute_checksum(references),
        data_description=name,
        origin=name,
        scorer=scorer,
        sources=[],
        references=references,
        set_sizes=[len(references[0])],
    )


def build_file_output(path: Path, name: str, lines: Sequence[str], task: EvaluationTask) -> SystemOutput:
    """Return the scored output of the file `path`. Its `lines` may have blank ones past the test set's end."""
    hypotheses, scheme = restore_subwords(task.scorer, lines[: task.line_count], task.references)
    scores = task.score_hypotheses(hypotheses)
    system = sanitize_label(f"{name} (restored from {scheme})" if scheme else name)
    metrics = {key: scores[key] for key in METRICS}
    return SystemOutput(path, task, system, None, hypotheses, metrics, get_signatures(scores), [path])
