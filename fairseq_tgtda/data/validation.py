"""Detects mistakes that leave the files readable and the model useless, while the text is read for other purposes."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..errors import UserError
from ..text.lines import LineCountError
from .languages import are_scripts_swapped
from .orientation import BlockSampler, find_swapped_text
from .readers.base import Row, SkippedRecord
from .sources import Corpus
lazy from .alignment import find_misalignment

MIN_EVIDENCE_PAIRS = 20
MAX_IDENTICAL_FRACTION = 0.9
# More identical pairs than this fraction belong to the task, as between two orthographies of one language.
MAX_UNTRANSLATED_FRACTION = 0.2
MIN_UNTRANSLATED_CHARS = 20  # a shorter copy may be a name


def _is_copy(source: str, target: str) -> bool:
    """Return True if the sides are equal except for spacing and punctuation, since one side is often tokenized."""
    if source[0] != target[:1]:  # decides nearly every pair at no cost
        return False
    return re.sub(r"[\s.,:;]", "", source) == re.sub(r"[\s.,:;]", "", target)


@dataclass
class CorpusStats:
    corpus: Corpus
    sampler: BlockSampler
    lengths: tuple[array[int], array[int]] = field(default_factory=lambda: (array("I"), array("I")))
    pair_count: int = 0  # rows with text on both sides
    identical_count: int = 0
    row_count: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # records, by reason

    def describe_misalignment(self) -> str | None:
        source_lengths, target_lengths = self.lengths[::-1] if self.corpus.reverse else self.lengths
        if not (misalignment := find_misalignment(source_lengths, target_lengths)):
            return None
        line, shift = misalignment
        unit, (source, target) = "line" if self.corpus.is_line_aligned else "pair", self.corpus.options.languages
        return (
            f"misaligned from about {unit} {line:,}: by their lengths, {source} {unit} {line:,} "
            f"goes with {target} {unit} {line + shift:,}, and so on"
        )

    def _describe_swapped_scripts(self) -> str | None:
        corpus = self.corpus
        if corpus.options.columns and len(corpus.paths) == 1:  # the user has assigned the columns
            return None
        rows = [row[::-1] if corpus.reverse else row for block in self.sampler.blocks for row in block.rows[:5]]
        if not are_scripts_swapped(rows, corpus.options.languages):
            return None
        source, target = corpus.options.languages
        return f"{corpus}: the sides are swapped: by its script, the {source} side is {target}"

    def describe_problem(self) -> str | None:
        """Return a message on the first problem that this corpus shows by itself, or None."""
        if not self.row_count:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())
            return f"{self.corpus} holds no pair ({reasons or 'it is empty'})"
        if swapped_scripts := self._describe_swapped_scripts():
            return swapped_scripts
        if self.corpus.options.is_word_list:
            return None
        if self.pair_count >= MIN_EVIDENCE_PAIRS and self.identical_count >= MAX_IDENTICAL_FRACTION * self.pair_count:
            return (
                f"{self.corpus}: both sides are the same text, in {self.identical_count:,} of {self.pair_count:,} pairs"
            )
        misalignment = self.describe_misalignment()
        return f"{self.corpus}: the two sides are {misalignment}" if misalignment else None


class CorpusValidator:
    """Validates the corpora of one direction. Only rows that have been consumed from its iterators are judged."""

    def __init__(self) -> None:
        self._stats: list[CorpusStats] = []
        self._samplers: list[tuple[str, BlockSampler]] = []  # each with the name of its text
        self._dev_pairs: set[Row] = set()
        self._dev_pairs_in_training: set[Row] = set()
        self._training_pair_count = 0

    def record_rows(self, corpus: Corpus, dropped: Counter[str] | None = None) -> Iterator[Row]:
        """Yield the rows of `corpus` while collecting its statistics. Skipped records are counted in `dropped`."""
        stats = CorpusStats(corpus, BlockSampler())
        self._stats.append(stats)
        self._samplers.append((str(corpus), stats.sampler))
        source_lengths, target_lengths = stats.lengths
        try:
            for number, record in enumerate(corpus.read_records(), 1):
                if isinstance(record, SkippedRecord):
                    stats.skipped[record.reason] += 1
                    if dropped is not None:
                        dropped[f"{record.reason} ({corpus.paths[0].name})"] += 1
                    if corpus.is_line_aligned:  # keeps the line numbers in messages right
                        source_lengths.append(0)
                        target_lengths.append(0)
                    continue
                source, target = record[0], record[1]
                stats.row_count += 1
                source_lengths.append(len(source))
                target_lengths.append(len(target))
                if source and target:
                    stats.pair_count += 1
                    stats.identical_count += source == target
                    stats.sampler.add_row(number, record)
                yield record
        except LineCountError as error:
            misalignment = stats.describe_misalignment()
            raise UserError(f"{error}; they are {misalignment}" if misalignment else str(error)) from None

    def record_reference(self, name: str, rows: Iterable[Row]) -> None:
        """Record `rows`, called `name`, as evidence of which side is which language."""
        sampler = BlockSampler()
        for number, row in enumerate(rows, 1):
            sampler.add_row(number, row)
        self._samplers.insert(0, (name, sampler))

    def record_dev_overlap(self, training_rows: Iterable[Row], dev_rows: Iterable[Row]) -> Iterator[Row]:
        """Yield `training_rows` while noting which of `dev_rows` they contain."""
        self._dev_pairs = {row[:2] for row in dev_rows if row[0] and row[1]}
        for row in training_rows:
            self._training_pair_count += 1
            if row[:2] in self._dev_pairs:
                self._dev_pairs_in_training.add(row[:2])
            yield row

    def drop_untranslated(self, rows: Iterable[Row], dropped: Counter[str]) -> Iterator[Row]:
        """Yield `rows` without stray copies, which teach a model to copy its input (Khayrallah and Koehn 2018)."""
        corpora = [stats for stats in self._stats if not stats.corpus.options.is_word_list]
        identical_count = sum(stats.identical_count for stats in corpora)
        are_copies_stray = identical_count <= MAX_UNTRANSLATED_FRACTION * sum(stats.pair_count for stats in corpora)
        for row in rows:
            if are_copies_stray and len(row[0]) >= MIN_UNTRANSLATED_CHARS and _is_copy(row[0], row[1]):
                dropped["left untranslated"] += 1
            else:
                yield row

    def _describe_dev_leak(self) -> str | None:
        # Under --limit, the training text may be only the first part of the dev set.
        overlap, smaller = len(self._dev_pairs_in_training), min(len(self._dev_pairs), self._training_pair_count)
        if smaller < MIN_EVIDENCE_PAIRS or overlap < MAX_IDENTICAL_FRACTION * smaller:
            return None
        return (
            f"the dev set is the training set: {overlap:,} of its {len(self._dev_pairs):,} pairs are in --train "
            "(leave out --valid to hold one out)"
        )

    def _describe_swapped_text(self) -> str | None:
        swapped = find_swapped_text([sampler.blocks for _, sampler in self._samplers])
        if not swapped:
            return None
        name, reference = self._samplers[swapped.corpus_index][0], self._samplers[swapped.reference_index][0]
        if swapped.start is None:
            return f"{name}: the sides are swapped, compared with {reference}"
        return f"{name}: the sides change places within the corpus; they are swapped at about pair {swapped.start:,}"

    def validate_corpora(self) -> None:
        """Raise UserError for the first problem in the recorded text."""
        checks = [
            *(stats.describe_problem for stats in self._stats),
            self._describe_swapped_text,
            self._describe_dev_leak,
        ]
        for describe_problem in checks:
            if problem := describe_problem():
                raise UserError(f"{problem}. Correct the files, or give --skip-checks to go on regardless")
