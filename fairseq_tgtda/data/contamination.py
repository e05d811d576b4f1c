"""Finds the dev and test lines that a training text holds.

A line is contaminated if one of its references is on either side of any training text, or if its source is in the
training text of its own language pair, in either direction. A source that was seen only beside a third language
reveals nothing about the reference. Sentences are compared by their letters and digits.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..config.corpus import Direction
from ..errors import UserError
from ..text.corpus import PreparedCorpus
from ..utils.files import write_json
from .fingerprints import compute_fingerprint, compute_sentence_key
from .lineage import TrainingHistory, read_set_rows, read_training_history
from .readers.base import Row

_INDICES_FILE = "contamination.json"


@dataclass(frozen=True)
class Contamination:
    line_indices: frozenset[int]  # from 0
    training_text_known: bool  # if False, more lines may be contaminated

    def to_json(self) -> dict[str, int | bool]:
        """Return the keys that settings.json and scores.json store for a set."""
        return {"lines_in_training": len(self.line_indices), "training_text_known": self.training_text_known}


def _find_lines_in_history(rows: Sequence[Row], direction: Direction, history: TrainingHistory) -> set[int]:
    first_column = 0 if history.has_language_pair(direction) else 1
    return {
        index
        for index, row in enumerate(rows)
        for sentence in row[first_column:]
        if compute_sentence_key(sentence) and compute_fingerprint(sentence) in history.fingerprints
    }


class ContaminationCounter:
    """Compares a stream of training pairs with some dev and test `rows`, in memory proportional to those rows."""

    def __init__(self, rows: Iterable[Row]) -> None:
        keys = (compute_sentence_key(sentence) for row in rows for sentence in row)
        # For each dev or test sentence, the directions whose training text holds it.
        self._directions_by_key: dict[str, set[Direction]] = {key: set() for key in keys if key}

    def record_pair(self, direction: Direction, source_key: str, target_key: str) -> None:
        """Record a training pair of `direction`, given as the `compute_sentence_key` of each side."""
        for key in (source_key, target_key):
            if key in self._directions_by_key:
                self._directions_by_key[key].add(direction)

    def _get_directions(self, sentence: str) -> set[Direction]:
        return self._directions_by_key.get(compute_sentence_key(sentence), set())

    def find_lines(self, rows: Sequence[Row], direction: Direction, history: TrainingHistory | None) -> Contamination:
        """Return the `rows`, a set of `direction`, that the recorded pairs or a parent's `history` hold."""
        indices = _find_lines_in_history(rows, direction, history) if history else set()
        for index, (source, *references) in enumerate(rows):
            if self._get_directions(source) & {direction, direction[::-1]} or any(
                map(self._get_directions, references)
            ):
                indices.add(index)
        return Contamination(frozenset(indices), history is None or history.is_complete)


def write_contamination(directory: Path, contamination: Mapping[str, Contamination]) -> None:
    """Store the contaminated line indices of each set, by name, in the prepared corpus `directory`."""
    write_json(directory / _INDICES_FILE, {name: sorted(each.line_indices) for name, each in contamination.items()})


def find_contaminated_lines(corpus: PreparedCorpus, set_name: str, other_models: Iterable[Path] = ()) -> Contamination:
    """Return the contamination of the dev or test set `set_name` of the prepared corpus that `corpus` has opened.

    It covers the training text of that corpus, of each run or export in `other_models` (such as `--reverse-model`),
    and of their ancestors. A line that several of them hold counts once.
    """
    models = [PreparedCorpus(path) for path in other_models]
    indices: set[int] = set()
    is_known = True
    if (path := corpus.directory / _INDICES_FILE).exists():
        try:
            indices.update(json.loads(path.read_text(encoding="utf-8"))[set_name])
        except ValueError, LookupError, TypeError:
            raise UserError(f"{path} is damaged") from None
        is_known = corpus.manifest["report"]["sets"][set_name]["training_text_known"]
    else:
        models.append(corpus)
    for history in map(read_training_history, models):
        indices |= _find_lines_in_history(read_set_rows(corpus, set_name), corpus.get_set_direction(set_name), history)
        is_known = is_known and history.is_complete
    return Contamination(frozenset(indices), is_known)
