"""Scores a model on a sample of a dev set, in this process."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from statistics import mean

lazy import torch

from ..evaluation.score import read_columns
from ..inference.decoding import read_decoding
from ..inference.engines import FairseqEngine, decode_sources
from ..inference.sentences import translate_lines
from .context import RunContext

_TRAINING_SAMPLE_LINES = 200


def sample_lines(columns: Sequence[Sequence[str]], max_lines: int) -> list[Sequence[str]]:
    """Return at most `max_lines` evenly spaced lines of each of the aligned, non-empty `columns`."""
    return [column[:: math.ceil(len(column) / max_lines)] for column in columns]


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Hide the truncation warnings that an undertrained model or a poor search setting causes."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def format_last_checkpoint_scores(context: RunContext) -> str:
    """Return approximate dev scores of the last checkpoint, computed on one core while training continues."""
    run, set_names, scores = context.directory, context.corpus.list_sets("valid"), []
    torch.set_num_threads(1)
    try:
        greedy = read_decoding(run.path).override(beam=1)
        engine = FairseqEngine([run.last_checkpoint], context.corpus, "cpu")
        for name in set_names:
            processor, max_lines = context.processors[name], math.ceil(_TRAINING_SAMPLE_LINES / len(set_names))
            sources, *references = sample_lines(read_columns(processor.corpus.get_raw_paths(name)), max_lines)
            decode = partial(decode_sources, engine, context.corpus, greedy.options, 1)
            with suppress_warnings():
                scores.append(
                    context.build_scorer(processor.languages)(
                        translate_lines(processor, sources, decode, greedy), references
                    )
                )
    except Exception as error:  # informational scores must never end hours of training
        return f"no dev scores: {error}"
    chrf, bleu = (mean(set_scores[key] for set_scores in scores) for key in ("chrf", "bleu"))
    line_count = sum(set_scores["lines"] for set_scores in scores)
    return f"dev chrF {chrf:.1f}, BLEU {bleu:.1f} (greedy, on {line_count} lines)"
