"""What a corpus inherits from the model that `--from` names: subwords, dev and test sets, and a training history."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..config.corpus import CorpusSettings, Direction
from ..errors import UserError
from ..text.corpus import PreparedCorpus
from ..text.lines import read_lines, zip_aligned
from ..text.subwords import merge_subwords
from ..text.tokenizer import Escapes
from ..utils.files import compute_sha256
from .fingerprints import compute_fingerprint, read_fingerprints
from .readers.base import Row
from .sources import Corpus


@dataclass(frozen=True)
class EvaluationSet:
    origin: str  # `from` in settings.json: a file name, or the files that the set was held out from
    rows: list[Row]


@dataclass(frozen=True)
class TrainingHistory:
    """The sentences that a model and its ancestors were trained on, as far as they are known."""

    fingerprints: set[int]
    directions: Sequence[Direction]
    is_complete: bool  # False if the model or one of its ancestors is an export or a pretrained model

    def contains_pair(self, row: Row) -> bool:
        """Return True if both the source and the first target of `row` were trained on."""
        return all(compute_fingerprint(sentence) in self.fingerprints for sentence in row[:2])

    def has_language_pair(self, direction: Direction) -> bool:
        """Return True if the model was trained in `direction` or in its reverse."""
        return direction in self.directions or direction[::-1] in self.directions


def _get_training_paths(corpus: PreparedCorpus) -> list[Path]:
    """Return the source and target training files of `corpus`, or an empty list if it has none, as an export."""
    paths = [corpus.directory / f"train.{name}" for name in corpus.names]
    return paths if all(path.exists() for path in paths) else []


def read_training_history(corpus: PreparedCorpus) -> TrainingHistory:
    """Return the training history of the run, prepared corpus or export that `corpus` has opened."""
    ancestors, paths = read_fingerprints(corpus.directory), _get_training_paths(corpus)
    parent_report = corpus.manifest["report"].get("parent")
    are_ancestors_known = not parent_report or (
        ancestors is not None and parent_report.get("training_text_known", True)
    )
    fingerprints = ancestors or set()
    unescape = Escapes(moses=corpus.settings["tokenizer"] == "moses").unescape

    def restore_text(line: str) -> str:
        return corpus.pretrained_tokenizer.join(line.split()) if corpus.pretrained else unescape(merge_subwords(line))

    for path, tag_count in zip(paths, (2 if corpus.has_direction_tags else 0, 0), strict=False):
        with path.open(encoding="utf-8", newline="\n") as lines:
            for line in lines:
                subwords = line.split(" ", tag_count)[-1]
                fingerprints.add(compute_fingerprint(restore_text(subwords)))
    is_complete = bool(paths) and are_ancestors_known and not corpus.pretrained
    return TrainingHistory(fingerprints, corpus.directions, is_complete=is_complete)


def read_set_rows(corpus: PreparedCorpus, name: str) -> list[Row]:
    """Return the raw rows, each a source and its references, of the dev or test set `name` in `corpus`."""
    paths = corpus.get_raw_paths(name)
    return list(zip_aligned(paths, [read_lines(path) for path in paths]))


class ParentModel:
    """The run directory or fairseq export at `path`."""

    def __init__(self, path: Path) -> None:
        self.path, self.corpus = path, PreparedCorpus(path)
        if (path / "model.bin").exists():
            raise UserError(f"--from {path}: a CTranslate2 export cannot be trained; give its run or a fairseq export")
        if self.corpus.is_external:
            raise UserError(f"--from {path}: tgtda did not prepare this model's text; use --finetune-from-model")
        self.settings = CorpusSettings.from_json(self.corpus.settings)
        self.is_export = not _get_training_paths(self.corpus)

    @cached_property
    def history(self) -> TrainingHistory:
        return read_training_history(self.corpus)

    def describe_subword_files(self) -> list[dict[str, str]]:
        """Return the name and sha256 of the BPE codes and dictionaries, which a run and its exports share."""
        paths = [
            get_path(side)
            for get_path in (self.corpus.get_codes_path, self.corpus.get_dictionary_path)
            for side in (0, 1)
        ]
        return [{"name": path.name, "sha256": compute_sha256(path)} for path in dict.fromkeys(paths)]

    def read_sets(self, role: str, direction: Direction) -> list[EvaluationSet]:
        """Return the parent's sets of `role` ("valid" or "test") for `direction`; none if their files are missing.

        If the parent has only the reverse direction, each source and its first reference are exchanged.
        """
        is_reversed = direction not in self.corpus.directions
        stored_direction = direction[::-1] if is_reversed else direction
        names = [
            name for name in self.corpus.list_sets(role) if self.corpus.get_set_direction(name) == stored_direction
        ]
        if not all(path.exists() for name in names for path in self.corpus.get_raw_paths(name)):
            return []
        sets = []
        for name in names:
            rows = read_set_rows(self.corpus, name)
            origin = self.corpus.manifest["report"]["sets"][name]["from"]
            sets.append(EvaluationSet(origin, [(row[1], row[0]) for row in rows] if is_reversed else rows))
        return sets

    def select_split_corpora(self, corpora: Sequence[Corpus], settings: CorpusSettings) -> list[Corpus]:
        """Return those of `corpora` that the parent held out both its sets from, if `settings` repeat its split.

        The result is empty unless `corpora` include every one of the parent's --train files, by name or by checksum.
        The split depends on a hash of each pair, so a file that has grown since gives nearly the same sets.
        """
        inputs = self.corpus.manifest["inputs"]
        if len(self.corpus.directions) > 1 or any(inputs.get(role) for role in ("valid", "test", "from")):
            return []
        if settings.split_seed != self.settings.split_seed or settings.limit or self.settings.limit:
            return []
        files = {path: (path.name, compute_sha256(path)) for corpus in corpora for path in corpus.paths}
        parent_paths = set()
        for file in inputs["train"]:
            paths = [path for path, (_, checksum) in files.items() if checksum == file.get("sha256")]
            paths = paths or [path for path, (name, _) in files.items() if name == file["name"]]
            if not paths:
                return []
            parent_paths.update(paths)
        return [corpus for corpus in corpora if parent_paths.issuperset(corpus.paths)]
