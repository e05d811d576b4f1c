"""What one `tgtda run` command requests: a recipe's settings and its user's options."""

from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

from .corpus import CorpusConfig
from .flags import Flags, serialize_flags
from .presets import Preset, ScoringConfig
from .systems import Model, System


class Step(StrEnum):
    """A script in `recipes/steps`, which runs the fairseq command of that name."""

    PREPROCESS = auto()
    TRAIN = auto()
    GENERATE = auto()


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The training options that tgtda itself parses. None or False means that the option was not given."""

    epochs: int | None = None
    max_update: int | None = None
    max_tokens: int | None = None
    float32: bool = False
    system: str | None = None
    model: str | None = None
    seed: int | None = None


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """What one party, the recipe or the user, sets on top of the preset."""

    options: TrainingOptions
    passthrough: dict[Step, Flags]  # for Step.TRAIN and Step.GENERATE

    def get_flags(self, step: Step) -> Flags:
        """Return all that was set for `step`, with tgtda's own options."""
        return self.passthrough[step] | (serialize_flags(self.options) if step is Step.TRAIN else {})


@dataclass(frozen=True, kw_only=True)
class DownloadConfig:
    """Where the files that a recipe calls DATA come from."""

    user_directory: Path | None  # --data
    cache_directory: Path
    mirror: str | None
    checksums: dict[str, str]  # by path under `mirror`
    archives: dict[str, list[str]]  # the members to extract, by path under `mirror`
    is_synthetic: bool


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    output_directory: Path
    corpus_name: str
    label: str | None  # replaces the system's name in scores
    system: System
    model: Model
    seed: int
    preset: Preset
    recipe: Overrides
    user: Overrides
    scoring: ScoringConfig
    corpus: CorpusConfig
    downloads: DownloadConfig
    published_bleu: dict[tuple[str, str], str]  # by model and system
    shared_corpus: Path | None  # a study's prepared run directory
    synthetic_source_model: Path | None  # the user's model that translated the --synthetic text
    prepare_only: bool

    def get_passthrough_flags(self, step: Step) -> Flags:
        """Return the fairseq flags that the recipe and the user gave for `step`. The user's take precedence."""
        return self.recipe.passthrough[step] | self.user.passthrough[step]

    @property
    def force_cpu(self) -> bool:
        return "--cpu" in self.get_passthrough_flags(Step.TRAIN)
