"""Presents a checkpoint of the user's own fairseq-train command, with its data directory, as an exported model."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

lazy from fairseq.data.data_utils import infer_language_pair

from ..config.commands import TASK
from ..config.corpus import CorpusSettings, Direction
from ..errors import UserError
from ..storage.manifests import FORMAT
from ..storage.run_directory import RunDirectory
from ..text.corpus import MAX_SUBWORDS, SETTINGS_FILE
from ..text.lines import read_raw_lines
from ..text.placeholders import is_special_token
from ..text.profile import PROFILE_FILE, TextProfile
from ..text.redaction import convert_merge_to_subword, remove_merges, replace_with_fillers, split_merges
from ..text.subwords import CODES_HEADER
from ..text.support import MIN_SUPPORT
from ..utils.files import write_json, write_lines
from .decoding import Decoding, write_decoding
lazy from ..storage import checkpoints

logger = logging.getLogger(__name__)
_TASKS = ("translation", TASK)


@dataclass(frozen=True)
class ExternalCheckpoint:
    """`data_directory` is fairseq-preprocess's. Input is split by `bpe_codes`, and first by Moses if `uses_moses`."""

    path: Path
    data_directory: Path
    bpe_codes: Path | None = None
    uses_moses: bool = False


def _read_direction(path: Path, data_directory: Path) -> Direction:
    """Return the languages of the checkpoint `path`, or if its command named none, those that fairseq inferred."""
    task = checkpoints.load_checkpoint(path)["cfg"]["task"]
    task = task if isinstance(task, dict) else vars(task)
    if task.get("_name") not in _TASKS:
        raise UserError(f"{path} was trained with --task {task.get('_name')}: must be {' or '.join(_TASKS)}")
    source, target = task.get("source_lang"), task.get("target_lang")
    if not (source and target):
        source, target = infer_language_pair(data_directory)
    if not (source and target):
        raise UserError(f"{path} names no languages, and --data {data_directory} has no train.SOURCE-TARGET.* files")
    if "/" in f"{source}{target}":
        raise UserError(f"{path} is damaged: its languages are {source!r} and {target!r}")
    return source, target


def _read_dictionary(path: Path) -> dict[str, int]:
    if not path.is_file():
        raise UserError(f"--data {path.parent} has no {path.name}: give the directory that fairseq-preprocess wrote")
    try:
        return {entry: int(count) for entry, count in map(str.split, read_raw_lines(path))}
    except ValueError:
        raise UserError(f"{path} is not a fairseq dictionary: each line must be a token and its count") from None


def _read_codes(path: Path) -> str:
    """Return the BPE codes at `path` in subword-nmt's format. fastBPE's have a count on each line, and no header."""
    rows = [line.split() for line in read_raw_lines(path) if line.strip()]
    has_header = rows[:1] == [CODES_HEADER.split()]
    merges, field_count = (rows[1:], 2) if has_header else (rows, 3)
    if not merges or any(len(merge) != field_count for merge in merges):
        raise UserError(f"--bpe-codes {path}: must be the codes of subword-nmt (version 0.2) or of fastBPE")
    return CODES_HEADER + "".join(f"{left} {right}\n" for left, right, *_ in merges)


def _find_rare_entries(dictionaries: list[dict[str, int]], codes: str) -> set[str]:
    """Return the entries and merge results that occur fewer than MIN_SUPPORT times and are in no frequent entry."""
    frequent = {entry for counts in dictionaries for entry, count in counts.items() if count >= MIN_SUPPORT}
    texts = (entry.removesuffix("@@") for entry in frequent)
    public = {text[start:end] for text in texts for end in range(len(text) + 1) for start in range(end)}
    candidates = {*dictionaries[0], *dictionaries[1], *map(convert_merge_to_subword, split_merges(codes))}
    texts_by_entry = {entry: entry.removesuffix("@@") for entry in candidates if not is_special_token(entry)}
    return {entry for entry, text in texts_by_entry.items() if len(text) > 1 and text not in public}


@contextmanager
def open_external_checkpoint(checkpoint: ExternalCheckpoint, *, removes_rare_words: bool = False) -> Iterator[Path]:
    """Yield a temporary directory that `Translator` and `export_model` read as they do a fairseq export.

    With `removes_rare_words`, a filler replaces each rare entry of the dictionaries.
    """
    direction = _read_direction(checkpoint.path, checkpoint.data_directory)
    dictionaries = [_read_dictionary(checkpoint.data_directory / f"dict.{name}.txt") for name in direction]
    codes = _read_codes(checkpoint.bpe_codes) if checkpoint.bpe_codes else ""
    subword_counts = [max(sum(counts.values()), 1) for counts in dictionaries]
    if removes_rare_words and (rare_entries := _find_rare_entries(dictionaries, codes)):
        if count := len(rare_entries & {*dictionaries[0], *dictionaries[1]}):
            message = "the export omits %d dictionary entries that occur fewer than %d times (see --keep-rare-words)"
            logger.warning(message, count, MIN_SUPPORT)
        dictionaries = [replace_with_fillers(counts, rare_entries) for counts in dictionaries]
        codes = codes and remove_merges(codes, rare_entries)
    settings = CorpusSettings(*direction, tokenizer="moses" if checkpoint.uses_moses else "none")
    report = {"pieces": subword_counts, "longest_source": MAX_SUBWORDS, "sets": {}}
    manifest = {"format": FORMAT, "settings": settings.to_json(), "external": True, "inputs": {}, "report": report}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_json(directory / SETTINGS_FILE, manifest)
        TextProfile(min_support=MIN_SUPPORT).write(directory / PROFILE_FILE)
        write_decoding(directory, {direction: Decoding(line_by_line=True)})
        write_lines(directory / "codes", [codes.rstrip("\n")])
        for language, counts in zip(direction, dictionaries, strict=True):
            write_lines(directory / f"dict.{language}.txt", (f"{entry} {count}" for entry, count in counts.items()))
        RunDirectory(directory).model.symlink_to(checkpoint.path.resolve())
        yield directory
