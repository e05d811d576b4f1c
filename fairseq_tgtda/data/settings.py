"""Resolves a corpus's settings. Defaults are consulted once: after that, the stored settings apply."""

from collections.abc import Mapping
from typing import Any

from ..config.corpus import DEFAULT_OPTIONS, CorpusConfig, CorpusSettings, normalize_language_code
from ..errors import UserError, format_flag
from .lineage import ParentModel

InputFiles = Mapping[str, list[dict[str, str]]]  # the name and sha256 of each file, by role
_SUBWORD_SETTINGS = ("tokenizer", "lowercase", "separate_bpe")  # a parent's subwords depend on these


def _format_value(value: Any) -> str:
    if isinstance(value, tuple) and value:
        return " ".join(map(_format_value, value))
    if value is None or value == () or isinstance(value, bool):
        return "on" if value else "off"
    return str(value)


def _get_parent_settings(parent: ParentModel, config: CorpusConfig) -> dict[str, Any]:
    inherited = {name: getattr(parent.settings, name) for name in _SUBWORD_SETTINGS}
    for name, value in inherited.items():
        if config.overrides.get(name, value) != value:
            raise UserError(
                f"--from {parent.path} keeps its own text processing, with {format_flag(name)} {_format_value(value)}"
            )
    if parent.settings.directions:
        inherited["directions"] = config.directions
    return inherited


def validate_pretrained_settings(config: CorpusConfig, settings: CorpusSettings, parent: ParentModel | None) -> None:
    """Raise UserError if `settings` contradict a pretrained tokenizer, or the tags of `parent`, which has one."""
    for name in (*_SUBWORD_SETTINGS, "bpe_merges"):
        if getattr(settings, name) != DEFAULT_OPTIONS[name]:
            raise UserError(f"--from {config.parent} has its own tokenizer: leave out {format_flag(name)}")
    if settings.directions:
        raise UserError(f"--from {config.parent}: a pretrained model is fine-tuned for one direction in each run")
    if parent and parent.corpus.pretrained["tag_origins"] and list(config.directions) != parent.corpus.directions:
        raise UserError(
            f"--from {config.parent} has the language tags of {'-'.join(parent.corpus.directions[0])} only: "
            f"for another direction, start from {parent.corpus.pretrained['name']}"
        )


def parse_related_languages(settings: CorpusSettings) -> dict[str, str]:
    """Return the value of --related-language for each language that has one."""
    entries = [normalize_language_code(entry).partition("=") for entry in settings.related_language]
    for language, _, related in entries:
        if language not in (settings.source, settings.target):
            raise UserError(f"--related-language {language}={related}: {language} is neither -s nor -t")
    return {language: related for language, _, related in entries}


def resolve_settings(config: CorpusConfig, parent: ParentModel | None) -> CorpusSettings:
    """Return a new corpus's settings: those of `config`, then those that `parent` requires, then the defaults."""
    inherited = _get_parent_settings(parent, config) if parent else {}
    return CorpusSettings(**inherited | config.get_explicit_settings())


def format_stored_flags(stored: CorpusSettings, config: CorpusConfig) -> str:
    """Return the flags for each setting of `stored` that is neither a default nor set by `config`."""
    flags = []
    for name, default in DEFAULT_OPTIONS.items():
        value = getattr(stored, name)
        if name not in config.overrides and value != default:
            flags.append(format_flag(name) if value is True else f"{format_flag(name)} {_format_value(value)}")
    return " ".join(flags)


def require_unchanged(config: CorpusConfig, inputs: InputFiles, manifest: Mapping[str, Any]) -> None:
    """Raise UserError if `config` or `inputs` contradicts `manifest`, the settings.json of its output directory."""
    stored = CorpusSettings.from_json(manifest["settings"])
    changes = [
        f"{format_flag(name)} was {_format_value(getattr(stored, name))}, is now {_format_value(value)}"
        for name, value in config.get_explicit_settings().items()
        if getattr(stored, name) != value
    ]
    for role, files in inputs.items():
        stored_checksums = [file["sha256"] for file in manifest["inputs"].get(role, ())]
        if stored_checksums != [file["sha256"] for file in files]:
            names = ", ".join(file["name"] for file in files if file["sha256"] not in stored_checksums)
            changes.append(f"the data of {format_flag(role)} changed" + (f" ({names})" if names else ""))
    if changes:
        raise UserError(
            f"{config.output_directory} was prepared differently: {'; '.join(changes)}. Choose another --out"
        )
