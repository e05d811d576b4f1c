"""The options of `tgtda prepare`, and the settings that a prepared corpus stores."""

import dataclasses
import re
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ..errors import UserError, format_flag

# The flags that name input files, in the order of `inputs` in settings.json.
ROLES = ("train", "word_list", "synthetic", "valid", "test")
Direction = tuple[str, str]  # a source language and a target language


def normalize_language_code(code: str) -> str:
    """Return `code` as file names spell it: fr-CA becomes fr_CA, because fairseq reads a hyphen as a separator."""
    return code.replace("-", "_")


def _freeze_value(value: Any) -> Any:
    return tuple(map(_freeze_value, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class CorpusSettings:
    """The `settings` object of settings.json. `source` and `target` name the two sides in fairseq's file names."""

    source: str
    target: str
    reverse: bool = False
    directions: tuple[Direction, ...] = ()  # empty unless source sentences begin with direction tags
    encoding: tuple[str, ...] = ("utf-8",)
    columns: tuple[str, str] | None = None
    limit: int | None = None
    split_seed: int = 1
    tokenizer: str = "unicode"
    lowercase: bool = False
    bpe_merges: tuple[int, ...] | None = None
    separate_bpe: bool = False
    max_length: int = 250
    max_ratio: int = 9
    related_language: tuple[str, ...] = ()  # each as LANG=MODEL_LANG

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        """Return the settings in `values`, with defaults for missing keys."""
        names = (setting.name for setting in dataclasses.fields(cls))
        return cls(**{name: _freeze_value(values[name]) for name in names if name in values})

    def to_json(self) -> dict[str, Any]:
        """Return the settings as settings.json stores them."""
        values = dataclasses.asdict(self)
        return {
            name: value for name, value in values.items() if value or name not in ("directions", "related_language")
        }


# The settings that one flag each sets, with their defaults.
DEFAULT_OPTIONS: dict[str, Any] = {
    setting.name: setting.default
    for setting in dataclasses.fields(CorpusSettings)
    if setting.name not in ("source", "target", "reverse", "directions")
}


@dataclass(frozen=True)
class LanguagePair:
    """The languages of `-s` and `-t` or of one `--pair`, with the names of their corpora by role."""

    source: str
    target: str
    corpus_names: Mapping[str, tuple[str, ...]]

    def get_direction(self, reverse: bool) -> Direction:
        """Return (source, target), or (target, source) if `reverse`."""
        return (self.target, self.source) if reverse else (self.source, self.target)


def _parse_language_pair(arguments: Namespace) -> LanguagePair:
    if not (arguments.source and arguments.target):
        raise UserError("name the languages with -s and -t, or with --pair ahead of its files (see --help)")
    for code in (arguments.source, arguments.target):
        if not re.fullmatch(r"[A-Za-z][\w-]*", code, re.ASCII):
            raise UserError(f"language code {code!r}: use letters, digits, - and _, beginning with a letter")
    source, target = normalize_language_code(arguments.source), normalize_language_code(arguments.target)
    if source == target:
        raise UserError(f"-s and -t are both {source}: the two sides need different names")
    if not arguments.train:
        raise UserError(f"--train is required for {source}-{target} (see --help)")
    return LanguagePair(source, target, {role: tuple(getattr(arguments, role)) for role in ROLES})


def _parse_overrides(arguments: Namespace) -> dict[str, Any]:
    values = {name: getattr(arguments, name) for name in DEFAULT_OPTIONS}
    overrides = {name: _freeze_value(value) for name, value in values.items() if value is not None}
    for name in ("encoding", "bpe_merges"):
        if len(overrides.get(name, ())) > 2:
            raise UserError(f"{format_flag(name)} takes one value, or one for each language")
    for entry in overrides.get("related_language", ()):
        if not re.fullmatch(r"[\w-]+=[\w-]+", entry):
            raise UserError(f"--related-language {entry}: must be LANG=MODEL_LANG, as in bzd=es")
    if len(overrides.get("bpe_merges", ())) == 2:
        overrides["separate_bpe"] = True
        if arguments.reverse:
            overrides["bpe_merges"] = overrides["bpe_merges"][::-1]
    return overrides


@dataclass(frozen=True)
class CorpusConfig:
    """One `tgtda prepare` command.

    `overrides` holds only the fields of `CorpusSettings` that the command line sets. The others come from the corpus
    in `output_directory` if it exists, then from `parent`, then from the defaults.
    """

    language_pairs: tuple[LanguagePair, ...]
    output_directory: Path
    parent: Path | None = None
    reverse: bool = False
    both_directions: bool = False
    skip_checks: bool = False
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        directions = self.directions
        for direction in directions:
            if directions.count(direction) > 1:
                raise UserError(f"{'-'.join(direction)} is given twice: one --train takes several corpora")

    @classmethod
    def from_arguments(cls, arguments: Namespace) -> Self:
        """Return the validated configuration for `arguments`, as parsed with `cli.prepare.add_arguments`."""
        has_unpaired_flags = any(getattr(arguments, name) for name in ("source", "target", *ROLES))
        groups = [arguments, *arguments.pairs] if has_unpaired_flags or not arguments.pairs else arguments.pairs
        return cls(
            language_pairs=tuple(map(_parse_language_pair, groups)),
            output_directory=arguments.out,
            parent=arguments.parent,
            reverse=arguments.reverse,
            both_directions=arguments.both_directions,
            skip_checks=arguments.skip_checks,
            overrides=_parse_overrides(arguments),
        )

    @property
    def directions(self) -> tuple[Direction, ...]:
        """The directions to prepare, in order."""
        orientations = (self.reverse, not self.reverse) if self.both_directions else (self.reverse,)
        return tuple(pair.get_direction(reverse) for pair in self.language_pairs for reverse in orientations)

    def get_explicit_settings(self) -> dict[str, Any]:
        """Return the fields of `CorpusSettings` that this command determines: its languages and `overrides`."""
        if len(self.directions) > 1:
            languages = {"source": "src", "target": "tgt", "directions": self.directions}
        else:
            languages = dict(zip(("source", "target"), self.directions[0], strict=True))
        return {**languages, "reverse": self.reverse, **self.overrides}
