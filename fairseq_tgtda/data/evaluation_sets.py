"""A direction's dev and test sets, and the filter that keeps them out of the training text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from ..config.corpus import CorpusSettings, Direction
from ..errors import UserError
from .cleaning import decode_references
from .contamination import ContaminationCounter
from .fingerprints import compute_sentence_key
from .holdout import hold_out_sets
from .lineage import EvaluationSet, ParentModel
from .parts import DirectionCorpora
from .readers.base import Row
from .sources import Corpus
from .validation import CorpusValidator

_SET_TITLES = {"valid": "dev", "test": "test"}
_MAX_ORIGIN_NAMES = 3


@dataclass
class DirectionSets:
    direction: Direction
    sets: dict[str, EvaluationSet] = field(default_factory=dict)  # by name: valid, test, test1 ...
    held_out_rows: list[Row] = field(default_factory=list)  # those that the user did not name with --valid or --test
    notes: list[str] = field(default_factory=list)  # on what was inherited from a parent, and what was not

    def add_sets(self, role: str, sets: Iterable[EvaluationSet], *, is_held_out: bool) -> None:
        for index, evaluation_set in enumerate(sets):
            self.sets[f"{role}{index or ''}"] = evaluation_set
            if is_held_out:
                self.held_out_rows += evaluation_set.rows

    def get_missing_roles(self) -> list[str]:
        return [role for role in _SET_TITLES if role not in self.sets]


def _describe_origin(corpora: Sequence[Corpus]) -> str:
    names = [corpus.paths[0].name for corpus in corpora]
    omitted = f" and {len(names) - _MAX_ORIGIN_NAMES} more" if len(names) > _MAX_ORIGIN_NAMES else ""
    return f"pairs held out from {', '.join(names[:_MAX_ORIGIN_NAMES])}{omitted}"


def _format_roles(roles: Sequence[str], direction: Direction) -> str:
    return f"the {'-'.join(direction)} {' and '.join(map(_SET_TITLES.__getitem__, roles))} data"


def _read_named_sets(part: DirectionCorpora, validator: CorpusValidator, dropped: Counter[str]) -> DirectionSets:
    if len(part.corpora["valid"]) > 1:
        raise UserError("--valid takes one corpus")
    result = DirectionSets(part.direction)
    for role in _SET_TITLES:
        sets = [
            EvaluationSet(corpus.paths[0].name, list(validator.record_rows(corpus, dropped)))
            for corpus in part.corpora[role]
        ]
        for evaluation_set in sets:
            if not evaluation_set.rows:
                raise UserError(f"{evaluation_set.origin} is empty")
        result.add_sets(role, sets, is_held_out=False)
    return result


def _inherit_sets(result: DirectionSets, part: DirectionCorpora, settings: CorpusSettings, parent: ParentModel) -> None:
    """Add the parent's sets for each role that `result` lacks, and notes that say where the sets come from."""
    requested_roles = result.get_missing_roles()
    for role in requested_roles:
        result.add_sets(role, parent.read_sets(role, part.direction), is_held_out=True)
    missing_roles = result.get_missing_roles()
    if inherited_roles := [role for role in requested_roles if role not in missing_roles]:
        result.notes.append(
            f"{_format_roles(inherited_roles, part.direction)} are those of {parent.path}; "
            "a training pair that shares a sentence with them is dropped"
        )
    if not missing_roles:
        return
    action = f"{_format_roles(missing_roles, part.direction)} are held out from --train"
    if not parent.history.has_language_pair(part.direction):
        result.notes.append(f"{action}, because this direction is new to {parent.path}")
    elif corpora := parent.select_split_corpora(part.corpora["train"], settings):
        split = hold_out_sets(chain(*corpora), len(_SET_TITLES), settings.split_seed)
        for role, rows in zip(_SET_TITLES, split, strict=True):
            if role in missing_roles:
                result.add_sets(role, [EvaluationSet(_describe_origin(corpora), rows)], is_held_out=True)
        result.notes.append(f"{action} by repeating the split of {parent.path}, which does not contain its own")
    else:
        result.notes.append(
            f"warning: {action}, because {parent.path} does not contain its own. "
            "To train on every new pair, give --valid and --test, or the parent's run directory as --from"
        )


def select_sets(
    part: DirectionCorpora,
    settings: CorpusSettings,
    parent: ParentModel | None,
    validator: CorpusValidator,
    dropped: Counter[str],
) -> DirectionSets:
    """Return the sets of `part`: those named by --valid and --test, else those of `parent`, else held-out pairs.

    All the text passes through `validator` once, so that bad input fails before the slow passes. Records that the
    named sets skip are counted in `dropped`.
    """
    result = _read_named_sets(part, validator, dropped)
    training_rows: Iterator[Row] = islice(chain(*map(validator.record_rows, part.corpora["train"])), settings.limit)
    if "valid" in result.sets:
        training_rows = validator.record_dev_overlap(training_rows, result.sets["valid"].rows)
    if parent:
        _inherit_sets(result, part, settings, parent)
        if result.held_out_rows:
            validator.record_reference(f"the dev and test sets of {parent.path}", result.held_out_rows)
    if missing_roles := result.get_missing_roles():
        trained = parent.history.fingerprints if parent and not parent.is_export else ()
        split = hold_out_sets(training_rows, len(missing_roles), settings.split_seed, trained)
        for role, rows in zip(missing_roles, split, strict=True):
            result.add_sets(role, [EvaluationSet(_describe_origin(part.corpora["train"]), rows)], is_held_out=True)
    for _ in chain(training_rows, *map(validator.record_rows, part.corpora["word_list"])):
        pass
    return result


class TrainingFilter:
    """Removes held-out sentences from the training text of all directions, and measures what overlap is left."""

    def __init__(self, all_sets: Sequence[DirectionSets], parent: ParentModel | None) -> None:
        self._all_sets, self._parent = all_sets, parent
        self.contamination = ContaminationCounter(
            row for each in all_sets for evaluation_set in each.sets.values() for row in evaluation_set.rows
        )
        self.known_pair_count = 0  # training pairs that the parent was trained on, in the same direction

    def _get_held_out_keys(self, direction: Direction) -> tuple[set[str], set[str]]:
        """Return the keys of the sources and of the targets that `direction` must not train on.

        Another language pair's held-out sources are allowed, because they reveal none of its references.
        """
        keys: defaultdict[str, set[str]] = defaultdict(set)
        for other in self._all_sets:
            source_language, target_language = other.direction
            # A parent's sets may have been stored with their character references.
            decoded_rows = [tuple(map(decode_references, row)) for row in other.held_out_rows]
            for source, *references in {*other.held_out_rows, *decoded_rows}:
                keys[target_language].update(compute_sentence_key(text) or text for text in references if text)
                if source and set(other.direction) == set(direction):
                    keys[source_language].add(compute_sentence_key(source) or source)
        return keys[direction[0]], keys[direction[1]]

    def filter_rows(self, rows: Iterable[Row], direction: Direction, dropped: Counter[str]) -> Iterator[Row]:
        """Yield the `rows` of `direction` that share no sentence with a held-out set; count the rest in `dropped`."""
        held_out_sources, held_out_targets = self._get_held_out_keys(direction)
        history = self._parent.history if self._parent and direction in self._parent.corpus.directions else None
        for row in rows:
            source_key, target_key = compute_sentence_key(row[0]), compute_sentence_key(row[1])
            if (source_key or row[0]) in held_out_sources or (target_key or row[1]) in held_out_targets:
                dropped["held out, or shares a sentence with a held-out pair"] += 1
                continue
            if row[0] and row[1]:  # a later pass drops the others
                self.contamination.record_pair(direction, source_key, target_key)
                if history and history.contains_pair(row):
                    self.known_pair_count += 1
            yield row
