"""Translates a run's dev and test sets with fairseq-generate, and the text processing of `tgtda translate`."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ..config.commands import ExecutionConfig
from ..config.flags import decode_stored_flags, serialize_flags
from ..config.run import Step
from ..inference.decoding import read_decoding
from ..inference.sentences import translate_lines
from ..text.lines import read_lines
from .batching import run_with_merged_calls
from .context import RunContext
from .progress import log_stage
from .steps import generate_hypotheses


@contextmanager
def _prefix_warnings_with_set_name() -> Iterator[None]:
    """A warning gives a line number. The set's name is that of the thread, by `run_with_merged_calls`."""

    def add_prefix(record: logging.LogRecord) -> bool:
        if threading.current_thread() is not threading.main_thread():
            record.msg, record.args = f"{record.threadName}: {record.getMessage()}", ()
        return True

    handlers = logging.root.handlers[:1]  # all handlers share the record
    for handler in handlers:
        handler.addFilter(add_prefix)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(add_prefix)


def translate_sets(context: RunContext, checkpoint: Path, set_names: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each of `set_names` with its translation by `checkpoint`. Sets with equal flags share the processes."""
    execution = ExecutionConfig(num_workers=0, cpu=context.config.force_cpu)
    base_flags = serialize_flags(execution) | context.resolve_flags(Step.GENERATE)
    jobs_by_flags: dict[tuple, dict] = defaultdict(dict)
    for name in set_names:
        processor = context.processors[name]
        decoding = read_decoding(context.directory.path, processor.languages)
        flags = base_flags | (decode_stored_flags(decoding.to_flags()) if context.manifest.tunes_decoding else {})
        sources = list(read_lines(processor.corpus.get_raw_paths(name)[0]))
        jobs_by_flags[tuple(flags.items())][name] = partial(translate_lines, processor, sources, decoding=decoding)
    for flag_items, jobs in jobs_by_flags.items():
        log_stage(f"Translating {', '.join(jobs)} with {checkpoint.name}")
        decode = partial(generate_hypotheses, context.directory, context.corpus, dict(flag_items), checkpoint)
        with _prefix_warnings_with_set_name():
            translations = run_with_merged_calls(jobs, decode)
        yield from translations.items()
