"""Translates subword sequences of any length with a decoder that has a length limit."""

import heapq
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from ..text.corpus import MAX_SUBWORDS
from ..text.processor import TextProcessor
from ..text.spacing import JOINER
from .engines import EXTRA_SUBWORDS, Hypotheses, Subwords, compute_output_limit, get_default_limits
from .loops import remove_loops
from .translation import Flag

logger = logging.getLogger(__name__)
Decode = Callable[[list[Subwords]], list[Hypotheses]]
_SENTENCE_TERMINALS = frozenset(".!?。！？؟।")
_MIN_SOURCE_LIMIT = 64


def _split_source(subwords: Subwords, max_length: int) -> Iterator[Subwords]:
    """Yield parts of at most `max_length` subwords. They end at a sentence terminal if possible, or else a word."""
    if len(subwords) <= max_length:
        yield from filter(None, [subwords])
        return
    start = 0
    while start < len(subwords):
        window = subwords[start : start + max_length]
        sentence_ends = (
            end for end, subword in enumerate(window, 1) if subword.lstrip(JOINER) in _SENTENCE_TERMINALS and end > 2
        )
        word_ends = (end for end, subword in enumerate(window, 1) if not subword.endswith("@@"))
        size = next(sentence_ends, max(word_ends, default=len(window)))
        yield window[:size]
        start += size


def _log_warning(message: str, line_numbers: list[int]) -> None:
    """Log one warning for all `line_numbers`, since text from another domain can have hundreds."""
    if line_numbers:
        first, *others = dict.fromkeys(line_numbers)
        logger.warning(message, first, f" (also lines {', '.join(map(str, others))})" if others else "")


def combine_candidates[T](parts: Sequence[list[tuple[T, float]]]) -> list[tuple[list[T], float]]:
    """Return the best combinations of one candidate from each of `parts`, by the mean of their scores."""
    best: list[tuple[list[T], float]] = [([], 0.0)]
    count = max(map(len, parts), default=1)
    for candidates in parts:
        extended = (([*items, item], total + score / len(parts)) for items, total in best for item, score in candidates)
        best = heapq.nlargest(count, extended, key=lambda combination: combination[1])
    return best


class ModelOutput(NamedTuple):
    hypotheses: Hypotheses
    flags: frozenset[Flag]  # of the best one


@dataclass(frozen=True)
class SubwordModel:
    processor: TextProcessor
    decode: Decode
    limits_to_training_length: bool  # or else only to what fits in the model
    removes_loops: bool

    @property
    def max_source_length(self) -> int:
        max_length = max(int((MAX_SUBWORDS - EXTRA_SUBWORDS) / self.processor.corpus.length_ratio), 1)
        if not self.limits_to_training_length:
            return max_length
        return min(max(self.processor.corpus.manifest["report"]["longest_source"], _MIN_SOURCE_LIMIT), max_length)

    def translate(self, sources: list[tuple[int | None, Subwords]]) -> list[ModelOutput]:
        """Return the hypotheses of each source, with at most one call of `decode`.

        Each source comes with its line number for warnings, or None for no warning.
        """
        max_length, limits = self.max_source_length, get_default_limits(self.processor.corpus)
        repetitions = self.processor.conventions["repetitions"] if self.removes_loops else {}
        part_lists = [list(_split_source(subwords, max_length)) for _, subwords in sources]
        batch = [self.processor.tags + part for part in chain.from_iterable(part_lists)]
        outputs = iter(self.decode(batch) if batch else [])
        results, split_lines, truncated_lines = [], [], []
        for (line_number, _), parts in zip(sources, part_lists, strict=True):
            part_hypotheses, flags = [], set()
            for part, hypotheses in zip(parts, outputs, strict=False):
                original_length = len(hypotheses[0][0])
                if self.removes_loops:
                    hypotheses = [(remove_loops(output, part, repetitions), score) for output, score in hypotheses]
                if len(hypotheses[0][0]) < original_length:
                    flags.add(Flag.LOOP_REMOVED)
                if len(hypotheses[0][0]) >= compute_output_limit(len(part), limits):
                    flags.add(Flag.TRUNCATED)
                part_hypotheses.append(hypotheses)
            if line_number is not None and Flag.TRUNCATED in flags:
                truncated_lines.append(line_number)
            if line_number is not None and len(parts) > 1:
                split_lines.append(line_number)
            combined = [(list(chain(*items)), score) for items, score in combine_candidates(part_hypotheses)]
            results.append(ModelOutput(combined, frozenset(flags)))
        _log_warning("line %d is longer than any training sentence, and was translated in parts%s", split_lines)
        _log_warning("line %d: the output reached the length limit, and may be truncated%s", truncated_lines)
        return results
