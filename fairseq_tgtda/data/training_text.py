"""Writes a corpus's training, dev and test text as subwords."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..text.conventions import SAMPLE_PAIRS, create_empty_conventions, learn_conventions, merge_conventions
from ..text.corpus import MAX_SUBWORDS, Direction, PreparedCorpus, format_raw_paths
from ..text.languages import get_base_language, strip_subtags
from ..text.placeholders import PLACEHOLDERS
from ..text.processor import TextProcessor
from ..text.profile import PROFILE_FILE, TextProfile
from ..text.redaction import build_word_filter
from ..text.statistics import (
    SourceStatistics,
    filter_source_statistics,
    learn_source_statistics,
    merge_source_statistics,
)
from ..text.support import MIN_SUPPORT, WordSupport
from ..text.tags import format_direction_tags
from ..text.words import learn_spelling
from ..utils.files import write_lines
from .passes import CorpusStats, build_segmentation_pass, build_tokenization_pass, run_pass
from .readers.base import Row
from .subwords import build_codes, build_dictionary

_SPELLING_SAMPLE_PAIRS = 20_000


def compute_repeats(pair_counts: Sequence[int]) -> list[float]:
    """Return how often an epoch reads each direction, so that its fraction follows the square root of its size."""
    return [round(math.sqrt(max(pair_counts) / count), 2) for count in pair_counts]


def _sum_counts(counters: Iterable[Counter[str]], weights: Iterable[float] = repeat(1)) -> Counter[str]:
    total: Counter[str] = Counter()
    for counts, weight in zip(counters, weights, strict=False):
        total.update(counts if weight == 1 else {token: round(count * weight) for token, count in counts.items()})
    return total


def _sum_side_counts(all_stats: Sequence[CorpusStats]) -> list[Counter[str]]:
    return [_sum_counts(stats.token_counts[side] for stats in all_stats) for side in (0, 1)]


def _inherit_profile(parent: PreparedCorpus) -> TextProfile:
    """Return a copy of the parent's profile that records the Moses rules of each of its languages."""
    profile = deepcopy(parent.profile)
    for language in chain.from_iterable(parent.directions):
        profile.moses_languages.setdefault(language, strip_subtags(language))
    return profile


class TrainingText:
    """Writes the training pairs of all directions, and what is learned from them, into `directory`."""

    def __init__(
        self, directory: Path, settings: dict[str, Any], parent: PreparedCorpus | None, drop_counts: Counter[str]
    ) -> None:
        self._directory, self._settings, self._parent, self._drop_counts = directory, settings, parent, drop_counts
        self._names = settings["source"], settings["target"]
        self._output_paths = [directory / f"train.{name}" for name in self._names]
        self._profile = _inherit_profile(parent) if parent else TextProfile()
        self._support = WordSupport()
        self._word_stats: dict[Direction, CorpusStats] = {}

    def _record_drops(self, stats: CorpusStats, direction: Direction) -> CorpusStats:
        """Return `stats`, or raise UserError if it has no pairs."""
        self._drop_counts.update(stats.drop_counts)
        if not stats.pair_count:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self._drop_counts.items())
            scope = "" if direction == self._names else f" for {'-'.join(direction)}"
            raise UserError(f"no training pair is left{scope} ({reasons or 'the files are empty'})")
        return stats

    def _get_token_paths(self, direction: Direction) -> list[Path]:
        return [self._directory / f"tokens.{'-'.join(direction)}.{side}" for side in (0, 1)]

    def _read_tokenized_pairs(self, direction: Direction) -> Iterator[tuple[str, str]]:
        source_path, target_path = self._get_token_paths(direction)
        with source_path.open(encoding="utf-8") as sources, target_path.open(encoding="utf-8") as targets:
            yield from zip(sources, targets, strict=True)

    def add(self, direction: Direction, rows: Iterator[Row]) -> None:
        """Filter and tokenize the `rows` of one direction."""
        sample, profile = list(islice(rows, SAMPLE_PAIRS)), self._profile
        for side, language in enumerate(direction):
            if language not in profile.spellings:
                profile.spellings[language] = learn_spelling(row[side] for row in sample[:_SPELLING_SAMPLE_PAIRS])
            profile.moses_languages.setdefault(language, get_base_language(language))
        arguments, paths = (self._settings, direction, profile), self._get_token_paths(direction)
        stats = run_pass("tokenizing", build_tokenization_pass, arguments, chain(sample, rows), paths)
        self._word_stats[direction] = self._record_drops(stats, direction)
        for source, target in self._read_tokenized_pairs(direction):
            self._support.add_pair(source, target)
        name = "-".join(direction)
        inherited = profile.conventions.get(name, create_empty_conventions())
        profile.conventions[name] = merge_conventions(inherited, learn_conventions(sample))

    def _learn_statistics(self, stats: CorpusStats) -> SourceStatistics:
        statistics = learn_source_statistics(stats.token_counts[0], stats.initial_token_counts)
        return filter_source_statistics(statistics, self._support.is_frequent)

    def _write_profile(self) -> None:
        habits = self._profile.habits
        if self._parent and not self._profile.min_support:
            is_public = build_word_filter(self._support, self._parent.dictionaries[0])
            habits = {name: filter_source_statistics(statistics, is_public) for name, statistics in habits.items()}
        for direction, stats in self._word_stats.items():
            name, statistics = "-".join(direction), self._learn_statistics(stats)
            habits[name] = merge_source_statistics(habits[name], statistics) if name in habits else statistics
        replace(self._profile, habits=habits, min_support=MIN_SUPPORT).write(self._directory / PROFILE_FILE)

    def _segment_direction(self, direction: Direction, codes: list[str], repeats: float) -> CorpusStats:
        tags = format_direction_tags(*direction) if self._settings.get("directions") else []
        arguments, pairs = ([codes[0], codes[-1]], tags, repeats), self._read_tokenized_pairs(direction)
        stats = run_pass("segmenting", build_segmentation_pass, arguments, pairs, self._output_paths)
        return self._record_drops(stats, direction)

    def _write_dictionaries(self, subword_counts: list[Counter[str]]) -> None:
        symbols = list(PLACEHOLDERS) if self._settings["tokenizer"] == "unicode" else []
        # Each language has both tags, since training may reverse a pair.
        for language in chain.from_iterable(self._settings.get("directions") or ()):
            symbols += format_direction_tags(language, language)
        for side in (0, 1):
            counts = subword_counts[side] if self._settings["separate_bpe"] else subword_counts[0] + subword_counts[1]
            entries = build_dictionary(counts, symbols, self._parent.dictionaries[side] if self._parent else {})
            self._write_dictionary(side, entries)

    def _write_dictionary(self, side: int, entries: dict[str, int]) -> None:
        path = self._directory / f"dict.{self._names[side]}.txt"
        write_lines(path, (f"{entry} {count}" for entry, count in entries.items()))

    def _write_subwords(self, repeats: list[float]) -> tuple[list[CorpusStats], dict[str, Any]]:
        """Write the codes, subwords and dictionaries. Return each direction's statistics, and entries of the report."""
        directions, word_stats = list(self._word_stats), list(self._word_stats.values())
        word_counts = [_sum_counts((stats.token_counts[side] for stats in word_stats), repeats) for side in (0, 1)]
        codes = build_codes(word_counts, self._support, directions, self._settings, self._parent)
        for name, text in zip(self._names, codes, strict=False):
            write_lines(self._directory / (f"codes.{name}" if len(codes) > 1 else "codes"), [text.rstrip("\n")])
        subword_stats = [
            self._segment_direction(direction, codes, count)
            for direction, count in zip(directions, repeats, strict=True)
        ]
        self._write_dictionaries(_sum_side_counts(subword_stats))
        return subword_stats, {"merges": [text.count("\n") - 1 for text in codes]}

    def finish(self) -> dict[str, Any]:
        """Write the subwords and the profile. Return the figures for the corpus's report."""
        repeats = compute_repeats([stats.pair_count for stats in self._word_stats.values()])
        subword_stats, subword_report = self._write_subwords(repeats)
        self._write_profile()
        for path in chain.from_iterable(map(self._get_token_paths, self._word_stats)):
            path.unlink()
        return {
            "pairs": sum(stats.pair_count for stats in subword_stats),
            "pieces": [counts.total() for counts in _sum_side_counts(subword_stats)],
            "longest_source": max(stats.max_source_length for stats in subword_stats),
            **subword_report,
            "directions": [
                {"pairs": stats.pair_count, "repeats": count, "pieces": [side.total() for side in stats.token_counts]}
                for stats, count in zip(subword_stats, repeats, strict=True)
            ],
        }


def write_evaluation_set(name: str, rows: list[Row], processor: TextProcessor) -> list[str]:
    """Write one dev or test set, raw and as subwords. Return the file name and number of each truncated line."""
    corpus, truncated_lines = processor.corpus, []
    paths = format_raw_paths(corpus.directory, name, processor.languages, len(rows[0]) - 1)
    columns = zip(paths, zip(*rows, strict=True), strict=True)
    for side, (path, column) in enumerate(columns):
        write_lines(path, column)
        if side < 2:
            lines, file_name = [processor.encode(line, side).split() for line in column], f"{name}.{corpus.names[side]}"
            write_lines(corpus.directory / file_name, (" ".join(line[:MAX_SUBWORDS]) for line in lines))
            numbers = (number for number, line in enumerate(lines, 1) if len(line) > MAX_SUBWORDS)
            truncated_lines += [f"{file_name} line {number}" for number in numbers]
    return truncated_lines
