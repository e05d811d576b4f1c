"""Turns the paths given to `compare` into outputs, each with its test set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import UserError
from ..storage.run_directory import RunDirectory
from ..text.lines import read_lines
from .lineage import attach_children
from .outputs import EvaluationTask, SystemOutput, build_file_output, read_reference_task
from .runs import read_run
from .score import Scorer


def _find_run_directories(path: Path) -> list[Path]:
    """Return `path` if it is a finished run, or else the finished runs directly inside it."""
    candidates = [path] if RunDirectory(path).scores.exists() else sorted(path.iterdir())
    directories = [candidate.resolve() for candidate in candidates if RunDirectory(candidate).scores.exists()]
    if not directories:
        raise UserError(f"{path} is neither a finished run nor a directory of them")
    return directories


def _find_tasks(
    runs: Sequence[SystemOutput], reference_paths: Sequence[Path], scorer: Scorer, encoding: str
) -> list[EvaluationTask]:
    """Return the tasks that a plain file may be a translation of."""
    if not runs:
        if not (reference_paths and scorer.language):
            raise UserError("with no run to take a test set from, hypothesis files need --ref FILE and -t LANG")
        return [read_reference_task(reference_paths, scorer, encoding)]
    tasks = list({run.table_task.key: run.table_task for run in runs}.values())
    if reference_paths:
        references = read_reference_task(reference_paths, tasks[0].scorer, encoding).references
        tasks = [task for task in tasks if task.references == references]
        if not tasks:
            raise UserError(f"--ref {reference_paths[0]} is not the test set of any of these runs")
    has_scorer_flags = scorer != Scorer(scorer.language)
    if has_scorer_flags and any(replace(task.scorer, language=scorer.language) != scorer for task in tasks):
        raise UserError(
            "runs, and files beside them, keep the runs' scoring: leave out --multi-bleu, --lowercase and --moses"
        )
    return tasks


def _read_file(path: Path, name: str, tasks: Sequence[EvaluationTask], encoding: str) -> list[SystemOutput]:
    """Return the hypothesis file `path` as an output of each of `tasks` that has its line count."""
    lines = list(read_lines(path, encoding))
    matching = [task for task in tasks if task.line_count <= len(lines) and not any(lines[task.line_count :])]
    if not matching:
        expected = " or ".join(sorted({f"{task.line_count:,}" for task in tasks}))
        raise UserError(f"line counts differ: {path} has {len(lines):,}, and the test set has {expected}")
    if any(task.references != matching[0].references for task in matching):
        raise UserError(f"{path} has as many lines as several test sets: name its references with --ref")
    return [build_file_output(path, name, lines, task) for task in matching]


def read_outputs(
    paths: Sequence[Path], reference_paths: Sequence[Path], scorer: Scorer, encoding: str
) -> list[SystemOutput]:
    """Return the runs among `paths`, then each plain file once for every table that has its test set."""
    if missing := next((path for path in paths if not path.exists()), None):
        raise UserError(f"{missing} is neither a finished run, a directory of them nor a file")
    directories = dict.fromkeys(found for path in paths if path.is_dir() for found in _find_run_directories(path))
    outputs = attach_children([output for directory in directories for output in read_run(directory)])
    files = list(dict.fromkeys(path for path in paths if not path.is_dir()))
    tasks = _find_tasks(outputs, reference_paths, scorer, encoding)
    system_names, file_names = {run.system for run in outputs}, [path.name for path in files]
    for path in files:
        name = path.name if file_names.count(path.name) == 1 else str(path)
        outputs += _read_file(path, f"{name} (file)" if name in system_names else name, tasks, encoding)
    return outputs
