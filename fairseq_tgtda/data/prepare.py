"""Raw parallel text -> validated, tokenized, filtered and BPE-segmented files."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..config.corpus import ROLES, CorpusConfig, CorpusSettings
from ..errors import UserError
from ..storage.manifests import FORMAT, read_manifest
from ..text.corpus import MAX_SUBWORDS, PreparedCorpus
from ..text.processor import TextProcessor
from ..utils.files import compute_sha256, require_new_directory, write_atomically, write_json
from .contamination import write_contamination
from .evaluation_sets import DirectionSets, TrainingFilter, select_sets
from .fingerprints import write_fingerprints
from .lineage import ParentModel, TrainingHistory
from .parts import DirectionCorpora, find_direction_corpora
from .pretrained import PretrainedModel, is_pretrained_model
from .pretrained_text import PretrainedTrainingText
from .pretrained_vocabulary import PretrainedVocabulary
from .readers.base import Row
from .settings import (
    InputFiles,
    format_stored_flags,
    parse_related_languages,
    require_unchanged,
    resolve_settings,
    validate_pretrained_settings,
)
from .sources import Corpus
from .training_text import TrainingText, write_evaluation_set
from .validation import CorpusValidator

_MANIFEST_FILE = "settings.json"


def _print_messages(messages: Iterable[str]) -> None:
    for message in messages:
        print(message, file=sys.stderr)


def _format_pretrained_report(manifest: dict[str, Any]) -> Iterator[str]:
    pretrained, counts = manifest["pretrained"], manifest["report"]["vocabulary"]
    yield f"  {pretrained['name']}: " + "kept {kept:,} of {original:,} subwords, added {added:,}".format(**counts)
    if pretrained["tags"][0] == pretrained["tags"][1]:  # it has no language tags
        return
    for role, tags in zip(("source", "target"), pretrained["tags"], strict=True):
        language, tokens = (
            manifest["settings"][role],
            [token for tag in tags for token in pretrained["tag_origins"][tag]],
        )
        if len(tokens) == 1:
            yield f"  the tag of {language} starts from the model's {tokens[0]}"
        elif tokens:
            yield f"  the model lacks {language}: its tag starts from the mean of all tags (see --related-language)"


def _format_report(manifest: dict[str, Any]) -> Iterator[str]:
    report, directions = manifest["report"], manifest["settings"].get("directions") or ()
    if "pretrained" in manifest:
        yield f"kept {report['pairs']:,} training pairs"
        yield from _format_pretrained_report(manifest)
    else:
        yield f"kept {report['pairs']:,} training pairs; {' and '.join(map(str, report['merges']))} BPE merges"
    if len(directions) > 1:
        for direction, counts in zip(directions, report["directions"], strict=True):
            yield f"  {'-'.join(direction)}: {counts['pairs']:,} pairs, read {counts['repeats']:g} times an epoch"
    for reason, count in report["dropped"].items():
        yield f"  dropped {count:,}: {reason}"
    for name, entry in report["sets"].items():
        yield f"{name}: {entry['lines']:,} lines, from {entry['from']}"
    for name, entry in report["sets"].items():
        if count := entry.get("lines_in_training"):
            yield f"warning: {count:,} of the {entry['lines']:,} lines of {name} are also in training text"
    if not all(entry.get("training_text_known", True) for entry in report["sets"].values()):
        ancestor = "a pretrained model" if "pretrained" in manifest else "an export"
        yield f"warning: an ancestor is {ancestor}, whose training text is unknown and may hold dev or test lines"
    for line in report["cut"]:
        yield f"warning: {line} is cut to the model's {MAX_SUBWORDS} subwords; its raw copy is complete"


def _write_sets(
    directory: Path, all_sets: Sequence[DirectionSets], training_filter: TrainingFilter, parent: ParentModel | None
) -> dict[str, Any]:
    """Write the dev and test sets to `directory`, and return their part of the report."""
    entries: dict[str, dict[str, Any]] = {}
    contamination, truncated_lines = {}, []
    corpus, history = PreparedCorpus(directory), parent.history if parent else None
    if corpus.pretrained and not parent:
        history = TrainingHistory(set(), corpus.directions, is_complete=False)
    for direction_sets in all_sets:
        direction = direction_sets.direction
        processor = TextProcessor(corpus, direction)
        for base_name, evaluation_set in direction_sets.sets.items():
            name = "-".join([base_name, *direction]) if len(all_sets) > 1 else base_name
            rows = evaluation_set.rows
            contamination[name] = training_filter.contamination.find_lines(rows, direction, history)
            entries[name] = {
                "from": evaluation_set.origin,
                "lines": len(rows),
                "references": len(rows[0]) - 1,
                "direction": direction,
                **contamination[name].to_json(),
            }
            truncated_lines += write_evaluation_set(name, rows, processor)
    write_contamination(directory, contamination)
    test_count = sum(entry["lines_in_training"] for name, entry in entries.items() if name.startswith("test"))
    return {"sets": entries, "test_sentences_in_training": test_count, "cut": truncated_lines}


def _read_rows(corpora: Iterable[Corpus], dropped: Counter[str]) -> Iterator[Row]:
    return chain.from_iterable(corpus.read_rows(dropped) for corpus in corpora)


def _write_corpus(
    config: CorpusConfig,
    settings: CorpusSettings,
    inputs: InputFiles,
    parts: Sequence[DirectionCorpora],
    model: ParentModel | PretrainedModel | None,
) -> dict[str, Any]:
    """Write `config.output_directory` for a run that starts from `model`, and return its manifest."""
    parent = model if isinstance(model, ParentModel) else None
    manifest: dict[str, Any] = {"format": FORMAT, "settings": settings.to_json(), "inputs": inputs}
    vocabulary = None
    if isinstance(model, PretrainedModel):
        manifest["pretrained"] = model.describe(config.directions[0], parse_related_languages(settings))
        vocabulary = model.build_vocabulary()
    elif parent and parent.corpus.pretrained:
        manifest["pretrained"], vocabulary = parent.corpus.pretrained, PretrainedVocabulary(parent.corpus.codes[0])

    dropped: Counter[str] = Counter()
    validators, all_sets = [], []
    for part in parts:
        validators.append(validator := CorpusValidator())
        all_sets.append(select_sets(part, settings, parent, validator, dropped))
        if not config.skip_checks:
            validator.validate_corpora()
        _print_messages(all_sets[-1].notes)

    training_filter, parent_corpus = TrainingFilter(all_sets, parent), parent.corpus if parent else None
    with write_atomically(config.output_directory) as directory:
        directory.mkdir()
        training_text = (
            PretrainedTrainingText(directory, manifest, parent_corpus, dropped, vocabulary)
            if vocabulary
            else TrainingText(directory, manifest["settings"], parent_corpus, dropped)
        )
        for part, validator in zip(parts, validators, strict=True):
            pairs: Iterable[Row] = islice(_read_rows(part.corpora["train"], dropped), settings.limit)
            if not config.skip_checks:
                pairs = validator.drop_untranslated(pairs, dropped)
            rows = chain(pairs, _read_rows(part.corpora["word_list"] + part.corpora["synthetic"], dropped))
            training_text.add(part.direction, training_filter.filter_rows(rows, part.direction, dropped))
        report = training_text.finish()
        if parent:
            report["parent"] = {
                "known_pairs": min(training_filter.known_pair_count, report["pairs"]),
                "new_direction": any(part.direction not in parent.corpus.directions for part in parts),
                "training_text_known": parent.history.is_complete,
            }
            write_fingerprints(directory, parent.history.fingerprints)
        write_json(directory / _MANIFEST_FILE, manifest)  # encoding the sets requires it
        manifest["report"] = report | {"dropped": dropped} | _write_sets(directory, all_sets, training_filter, parent)
        write_json(directory / _MANIFEST_FILE, manifest)
    return manifest


def _get_corpora(parts: Sequence[DirectionCorpora], role: str) -> list[Corpus]:
    return [corpus for part in parts if not part.is_mirror for corpus in part.corpora[role]]


def _describe_inputs(
    config: CorpusConfig, parts: Sequence[DirectionCorpora], parent: ParentModel | PretrainedModel | None
) -> InputFiles:
    inputs = {}
    for role in ROLES:
        paths = [path for corpus in _get_corpora(parts, role) for path in corpus.paths]
        inputs[role] = [{"name": path.name, "sha256": compute_sha256(path)} for path in paths]
    if parent or not config.parent:
        inputs["from"] = parent.describe_subword_files() if parent else []
    return inputs


def _open_parent(path: Path) -> ParentModel | PretrainedModel:
    return PretrainedModel(path) if is_pretrained_model(path) else ParentModel(path)


def _reuse_corpus(config: CorpusConfig, manifest: dict[str, Any]) -> None:
    # A parent may be moved or deleted once its child has been prepared.
    parent = _open_parent(config.parent) if config.parent and config.parent.exists() else None
    stored = CorpusSettings.from_json(manifest["settings"])
    settings = CorpusSettings.from_json(manifest["settings"] | config.get_explicit_settings())
    require_unchanged(config, _describe_inputs(config, find_direction_corpora(config, settings), parent), manifest)
    flags = format_stored_flags(stored, config)
    _print_messages([f"the text is already prepared, with {flags}" if flags else "the text is already prepared"])


def _create_corpus(config: CorpusConfig) -> dict[str, Any]:
    model = _open_parent(config.parent) if config.parent else None
    parent = model if isinstance(model, ParentModel) else None
    settings = resolve_settings(config, parent)
    if settings.related_language and not isinstance(model, PretrainedModel):
        raise UserError("--related-language needs --from with a pretrained model")
    if isinstance(model, PretrainedModel) or parent and parent.corpus.pretrained:
        validate_pretrained_settings(config, settings, parent)
    parts = find_direction_corpora(config, settings)
    require_new_directory(config.output_directory)
    for role in ROLES:
        for corpus in _get_corpora(parts, role):
            _print_messages(corpus.describe_layout())
    return _write_corpus(config, settings, _describe_inputs(config, parts, model), parts, model)


def prepare_corpus(config: CorpusConfig) -> None:
    """Write the corpus that `config` describes, or verify that it is already written, and print its report."""
    manifest_path = config.output_directory / _MANIFEST_FILE
    if manifest_path.exists():
        manifest = read_manifest(manifest_path)
        _reuse_corpus(config, manifest)
    else:
        manifest = _create_corpus(config)
    _print_messages(_format_report(manifest))
