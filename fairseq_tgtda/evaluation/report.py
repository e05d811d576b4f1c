"""Systems side by side: in the terminal, as CSV and as a page."""

import logging
import textwrap
from collections.abc import Sequence
from csv import writer
from pathlib import Path

from tabulate import tabulate

from ..errors import UserError
from ..storage.run_directory import is_inside_run
from ..utils.files import open_output, write_lines
from .comparison import Comparison, compare_outputs
from .inputs import read_outputs
from .outputs import SystemOutput
from .page import render_learning_curves, render_page
from .score import Scorer

_CSV_COLUMNS = (
    *("corpus", "system", "seed", "bleu", "chrf", "train_seconds", "model", "updates", "dev_bleu", "chrfpp", "data"),
    *("test_lines_in_training", "dev_lines_in_training", "training_text_known"),
)


def _escape_formula(cell: object) -> object:
    """Return `cell` with an apostrophe in front if a spreadsheet would evaluate it."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell


def _build_csv_row(output: SystemOutput) -> list[object]:
    task = output.task
    cells: dict[str, object] = {"corpus": task.corpus, "model": task.model, "data": task.data_checksum}
    cells |= {"system": output.system, "seed": output.seed, **output.metrics}
    if output.test_contamination and output.dev_contamination:
        cells["test_lines_in_training"] = output.test_contamination.lines_in_training
        cells["dev_lines_in_training"] = output.dev_contamination.lines_in_training
        cells["training_text_known"] = output.test_contamination.training_text_known
    return [_escape_formula(cells.get(name)) for name in _CSV_COLUMNS]


def _write_csv(path: Path, comparisons: Sequence[Comparison]) -> None:
    outputs = [output for comparison in comparisons for system in comparison.systems for output in system.outputs]
    with open_output(path) as file:
        writer(file, lineterminator="\n").writerows([_CSV_COLUMNS, *map(_build_csv_row, outputs)])


def _check_report_paths(paths_by_flag: dict[str, Path], input_paths: Sequence[Path]) -> None:
    """Raise UserError if a report would replace other data. No file of a run ends in .csv, .html or .svg."""
    for flag, path in paths_by_flag.items():
        resolved = path.resolve()
        if path.is_dir():
            raise UserError(f"{flag} {path} is a directory: name a file")
        if path.exists() and any(other.exists() and path.samefile(other) for other in input_paths):
            raise UserError(f"{flag} {path} is one of the inputs: name another file")
        extension = "." + flag.removeprefix("--")
        if is_inside_run(path) and resolved.suffix.lower() != extension:
            raise UserError(f"{flag} {path} could replace a run's own file: there, end the name in {extension}")
        if not resolved.is_char_device() and sum(other.resolve() == resolved for other in paths_by_flag.values()) > 1:
            raise UserError(f"{flag} {path} is named for two reports: give each its own file")


def _print_comparison(comparison: Comparison) -> None:
    rows = [[cell.replace("|", "\\|") for cell in row] for row in comparison.build_table()]
    table = tabulate(rows, headers="firstrow", tablefmt="github", disable_numparse=True)
    print(comparison.title, table, textwrap.fill(comparison.format_note(), 110) + "\n", sep="\n\n")


def write_report(
    paths: Sequence[Path],
    *,
    baseline: str | None = None,
    csv: Path | None = None,
    html: Path | None = None,
    svg: Path | None = None,
    metric: str = "bleu",
    references: Sequence[Path] = (),
    scorer: Scorer | None = None,
    encoding: str = "utf-8",
) -> None:
    """Print a table for each task. `paths` are finished runs, directories of them, or hypothesis files.

    `references`, `scorer` and `encoding` concern the files. Beside runs, they take the runs' test set and scoring.
    """
    logging.getLogger("sacrebleu").setLevel(logging.ERROR)
    outputs = read_outputs(paths, references, scorer or Scorer(""), encoding)
    paths_by_flag = {flag: path for flag, path in (("--csv", csv), ("--html", html), ("--svg", svg)) if path}
    _check_report_paths(paths_by_flag, [*references, *(file for output in outputs for file in output.input_paths)])
    names_by_file = {output.path: output.system for output in outputs if output.seed is None}
    comparisons = compare_outputs(outputs, names_by_file.get(Path(baseline or ""), baseline), metric)
    curves = render_learning_curves(comparisons[0]) if svg else ""
    if svg and not curves:
        raise UserError(f"--svg {svg}: no run of {comparisons[0].title} has a learning curve")
    for comparison in comparisons:
        _print_comparison(comparison)
    if csv:
        _write_csv(csv, comparisons)
    if html:
        write_lines(html, [render_page(comparisons)])
    if svg:
        write_lines(svg, [curves])
