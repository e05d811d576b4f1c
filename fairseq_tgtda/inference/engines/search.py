"""What both engines share: their interface, the length limit, the batch size and the choice of the best hypotheses."""

import re
from collections.abc import Iterable
from typing import Any, Protocol

from ...errors import UserError
from ...text.corpus import MAX_SUBWORDS, PreparedCorpus
from ...text.length import compute_length_limit

Subwords = list[str]
Hypotheses = list[tuple[Subwords, float]]  # with their scores
EXTRA_SUBWORDS = 20  # the default --max-len-b
DEFAULT_BEAM = 5


class Engine(Protocol):
    def __call__(self, sources: list[Subwords], options: dict[str, Any]) -> list[Hypotheses]:
        """Return the whole beam, or all samples, for each of `sources`. `options` are those of fairseq-generate."""


def parse_device(device: str) -> tuple[str, int]:
    """Return the type and the index of `device`."""
    if not (match := re.fullmatch(r"(cpu)|(cuda)(?::([0-9]{1,4}))?", device)):
        raise UserError(f"device {device}: must be cpu, cuda or cuda:N")
    return match[1] or match[2], int(match[3] or 0)


def scale_batch_tokens(token_count: int, options: dict[str, Any]) -> int:
    """Return `token_count`, reduced for a beam wider than the default so that a batch needs no more memory."""
    beam = DEFAULT_BEAM if options.get("mbr") else options.get("beam", DEFAULT_BEAM)
    return max(token_count * DEFAULT_BEAM // max(beam, DEFAULT_BEAM), 1)


def get_default_limits(corpus: PreparedCorpus) -> dict[str, Any]:
    """Return the length options for `corpus`'s corpus."""
    return {"max_len_a": corpus.length_ratio, "max_len_b": EXTRA_SUBWORDS}


def compute_output_limit(source_length: int, options: dict[str, Any]) -> int:
    """Return the maximum number of subwords in the translation of a source of `source_length` subwords."""
    return compute_length_limit(
        source_length,
        max_len_a=options["max_len_a"],
        max_len_b=options["max_len_b"],
        min_len=options.get("min_len", 1),
        max_len=MAX_SUBWORDS,
    )


def select_distinct[T](scored: Iterable[tuple[T, float]], count: int) -> list[tuple[T, float]]:
    """Return the `count` distinct items of `scored` with the highest scores, the best first."""
    selected: list[tuple[T, float]] = []
    for item, score in sorted(scored, key=lambda pair: -pair[1]):
        if len(selected) < count and all(item != other for other, _ in selected):
            selected.append((item, score))
    return selected


def search_hypotheses(
    engine: Engine, corpus: PreparedCorpus, options: dict[str, Any], sources: list[Subwords]
) -> list[Hypotheses]:
    """Return all hypotheses for each of `sources`, under `options` and `corpus`'s default length limit."""
    return engine(sources, get_default_limits(corpus) | options)


def decode_sources(
    engine: Engine, corpus: PreparedCorpus, options: dict[str, Any], count: int, sources: list[Subwords]
) -> list[Hypotheses]:
    """Return the best `count` distinct hypotheses for each of `sources`."""
    return [select_distinct(hypotheses, count) for hypotheses in search_hypotheses(engine, corpus, options, sources)]
