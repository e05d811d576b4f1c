"""Runs the three scripts in `recipes/steps`, each of which is one fairseq command."""

import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from subprocess import PIPE, STDOUT

from ..config.commands import PreprocessingConfig
from ..config.flags import Flags, format_arguments, serialize_flags
from ..config.run import Step
from ..errors import UserError
from ..inference.engines import Hypotheses, Subwords
from ..storage.events import EVENT_FILE_VARIABLE, Event, EventType, follow_events
from ..storage.run_directory import RunDirectory
from ..text.corpus import PreparedCorpus
from ..utils.files import write_atomically, write_lines
from ..utils.hardware import count_cores
from ..utils.processes import start_child_process
from .progress import log_notice
from .scripts import build_environment, build_recipe_command

_HYPOTHESIS_LINE = re.compile(r"H-(\d+)\t[^\t]*\t(.*)")
_ERROR_LINE = re.compile(r"(?:^|: )error: (.*)|^[\w.]*(?:Error|Exception)\b:? ?(.*)")  # of argparse or a traceback
_MIN_PAIRS_FOR_WORKERS = 50_000  # below this, starting a worker takes longer than binarizing
_DIVERGENCE_MESSAGE = "training diverged to NaN; run it again with a lower --lr, and it starts afresh"


def _select_root_cause(errors: Sequence[str]) -> str | None:
    """Return the most informative of `errors`: a refused checkpoint or a full disk causes whatever follows it."""
    if any("Weights only load failed" in error for error in errors):
        return "a checkpoint holds pickled objects that could run code; it was not loaded"
    disk_errors = [error for error in errors if "No space left" in error or "File too large" in error]
    return next(reversed(disk_errors or errors), None)


def run_step(
    run: RunDirectory,
    step: Step,
    flags: Flags,
    *extra_arguments: str,
    handle_event: Callable[[Event], None] = log_notice,
) -> None:
    """Run `step` in `run`, with its output appended to the step's log and its events given to `handle_event`.

    The script reads `flags` from a file, so that it can be rerun by hand. `extra_arguments` are not stored.
    """
    write_lines(
        run.get_flags_path(step), format_arguments({name: flags[name] for name in flags if name != "--user-dir"})
    )
    if "--user-dir" in flags:  # code is never named by a file of the run directory
        extra_arguments = (*extra_arguments, f"--user-dir={flags['--user-dir']}")
    event_path = run.events if step is Step.TRAIN else run.scratch / f"{step}.events.jsonl"
    errors, event_types = [], set()
    with (
        follow_events(event_path) as read_new_events,
        run.get_log_path(step).open("a", encoding="utf-8", buffering=1) as log,
    ):

        def dispatch_events() -> None:
            for event in read_new_events():
                event_types.add(event["event"])
                handle_event(event)

        with start_child_process(
            build_recipe_command(f"steps/{step}", run.path, *extra_arguments),
            env=build_environment(**{EVENT_FILE_VARIABLE: str(event_path)}),
            stdout=PIPE,
            stderr=STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                log.write(line)
                if match := _ERROR_LINE.search(line):
                    errors.append(match[1] or match[2])
                dispatch_events()
        dispatch_events()
    if process.returncode:
        cause = _DIVERGENCE_MESSAGE if EventType.DIVERGED in event_types else _select_root_cause(errors)
        cause = cause or f"it exited with status {process.returncode}"
        raise UserError(f"fairseq-{step} failed: {cause}. Its output is in {run.get_log_path(step)}")


def binarize_corpus(run: RunDirectory, corpus: PreparedCorpus) -> None:
    """Run fairseq-preprocess on `corpus`, the prepared text of `run`."""
    data = run.data.name
    config = PreprocessingConfig(
        source_lang=corpus.names[0],
        target_lang=corpus.names[1],
        trainpref=f"{data}/train",
        validpref=",".join(f"{data}/{name}" for name in corpus.list_sets("valid")),
        testpref=",".join(f"{data}/{name}" for name in corpus.list_sets("test")),
        srcdict=f"{data}/{corpus.get_dictionary_path(0).name}",
        tgtdict=f"{data}/{corpus.get_dictionary_path(1).name}",
        workers=count_cores() if corpus.manifest["report"]["pairs"] > _MIN_PAIRS_FOR_WORKERS else 1,
    )
    with write_atomically(run.binarized) as temporary_path:
        run_step(run, Step.PREPROCESS, serialize_flags(config), f"--destdir={temporary_path.relative_to(run.path)}")


def generate_hypotheses(
    run: RunDirectory, corpus: PreparedCorpus, flags: Flags, checkpoint: Path, sources: list[Subwords]
) -> list[Hypotheses]:
    """Return the best hypothesis of fairseq-generate for each of `sources`, in their order and with the score 0."""
    directory = run.scratch / Step.GENERATE
    run.clear_scratch(directory.name)
    write_lines(directory / f"test.{'-'.join(corpus.names)}.{corpus.names[0]}", map(" ".join, sources))
    for side in (0, 1):
        shutil.copy(corpus.get_dictionary_path(side), directory)
    data = str(directory.relative_to(run.path))
    model_arguments = [f"--path={checkpoint.relative_to(run.path)}", f"--results-path={data}", "--gen-subset=test"]
    run_step(run, Step.GENERATE, flags, data, "--dataset-impl=raw", *model_arguments)
    outputs: dict[int, Subwords] = {}  # fairseq-generate writes them in order of length
    with (directory / "generate-test.txt").open(encoding="utf-8", newline="\n") as file:
        for match in filter(None, map(_HYPOTHESIS_LINE.match, file)):
            outputs.setdefault(int(match[1]), match[2].split())
    if len(outputs) != len(sources):
        raise UserError(f"fairseq-generate translated {len(outputs)} of {len(sources)} sentences: see {directory}")
    return [[(outputs[index], 0.0)] for index in range(len(sources))]
