"""Removes the degenerate repetitions of a model's output."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil

from ..text.conventions import WORD
from ..text.spacing import JOINER

_MAX_UNIT_SUBWORDS = 40
_MIN_PHRASE_SUBWORDS = 4  # a shorter unit may occur twice
_MAX_WORD_SUBWORDS = 12  # a longer "word" is a phrase of a script without spaces, or a loop of digits


def _find_runs(subwords: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Yield the start, unit size and end of each range in which a unit occurs at least twice, shortest units first."""
    for size in range(1, min(len(subwords) // 2, _MAX_UNIT_SUBWORDS) + 1):
        start = 0
        for end in range(size, len(subwords) + 1):
            if end == len(subwords) or subwords[end] != subwords[end - size]:
                if end - start >= 2 * size:
                    yield start, size, end
                start = end - size + 1


def _is_loop(run: Sequence[str], unit_size: int) -> bool:
    """Return False for reduplication, the zeros of 1000000 and the three letters of Schifffahrt."""
    unit, count = run[:unit_size], len(run) // unit_size
    text = "".join(unit)
    word_count = sum(not subword.endswith("@@") for subword in unit)
    if word_count == 0:
        if not any(map(str.isalpha, text)):
            return len(run) > _MAX_WORD_SUBWORDS
        if len(text.removesuffix("@@")) == 1:
            return count > 3
    may_be_doubled = unit_size < _MIN_PHRASE_SUBWORDS or word_count <= 1 and unit_size <= _MAX_WORD_SUBWORDS
    return count > (2 if may_be_doubled else 1)


def _count_source_repeats(source: Sequence[str]) -> int:
    """Return the largest count of a unit in `source`. A partial unit counts, and a double letter does not."""
    subwords = [subword.lower() for subword in source]
    runs = ((subwords[start:end], size) for start, size, end in _find_runs(subwords))
    return max((ceil(len(run) / size) for run, size in runs if len(run) > 2 or not run[0].endswith("@@")), default=1)


def _count_corpus_repeats(unit: Sequence[str], repetitions: Mapping[str, int]) -> int:
    """Return how often the target corpus repeats `unit`, or a rotation of it."""
    text = "".join(WORD.findall("".join(unit).replace(JOINER, "").casefold()))
    return max((repetitions.get(text[index:] + text[:index], 1) for index in range(len(text))), default=1)


def remove_loops(output: list[str], source: Sequence[str], repetitions: Mapping[str, int]) -> list[str]:
    """Return `output` with each loop reduced to as many units as `source` repeats, or the corpus's `repetitions`.

    A loop is a word that occurs three times in a row, or a phrase that occurs twice.
    """
    source_count = 0
    while True:
        for start, size, end in _find_runs(output):
            if _is_loop(output[start:end], size):
                source_count = source_count or _count_source_repeats(source)
                max_count = max(source_count, _count_corpus_repeats(output[start : start + size], repetitions))
                if (end - start) // size > max_count:
                    break
        else:
            return output
        # A partial unit at the end of the output was truncated by the length limit, and is removed too.
        resume = end if end == len(output) else end - (end - start) % size
        output = output[: start + size * max_count] + output[resume:]
