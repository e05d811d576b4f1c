"""The values of `--system` and `--model`. Each is one entry of data."""

import re
from dataclasses import dataclass

from ..errors import UserError
from .commands import AugmentationConfig


@dataclass(frozen=True)
class System:
    """A training objective, and what `LowResourcePreset` sets for it. docs/results.md has the dev scores."""

    name: str
    augmentation: AugmentationConfig
    dropout: float = 0.2
    epochs: int = 30
    large_corpus_epochs: int = 30
    has_clean_finish: bool = False  # whether augmentation stops before training does
    trains_both_directions: bool = False  # whether half of the pairs are reversed until then


@dataclass(frozen=True)
class Model:
    """An architecture. `learning_rate` is the peak rate of `LowResourcePreset`."""

    name: str
    arch: str
    learning_rate: float
    is_recurrent: bool = False


NOISE_TYPES = ("tgt-da", "tgt-sa", "src-da", "tgt-gn")
SYSTEMS = {
    system.name: system
    for system in (
        System(
            "recommended",
            AugmentationConfig(augment="tgt-da,src-da", noise_prob=0.1, consistency_weight=1),
            dropout=0.1,
            epochs=40,
            large_corpus_epochs=80,
            has_clean_finish=True,
            trains_both_directions=True,
        ),
        System("baseline", AugmentationConfig(augment="none")),
        System(
            "rdrop",
            AugmentationConfig(augment="none", consistency_weight=1),
            dropout=0.15,
            epochs=40,
            large_corpus_epochs=80,
        ),
    )
}
MODELS = {
    model.name: model
    for model in (
        Model("tiny", "tgtda_transformer_tiny", learning_rate=0.01),
        Model("base", "tgtda_transformer_base", learning_rate=0.003),
        Model("lstm", "tgtda_lstm_attention", learning_rate=0.003, is_recurrent=True),
        Model("rnnsearch", "tgtda_rnnsearch", learning_rate=0.003, is_recurrent=True),
    )
}
MODEL_ALIASES = {"transformer": "base"}


def is_system_name(name: str) -> bool:
    """Return True if `name` is in SYSTEMS, is "none", or joins NOISE_TYPES with + or a comma."""
    return name in (*SYSTEMS, "none") or set(re.split("[+,]", name)) <= set(NOISE_TYPES)


def get_system(name: str) -> System:
    """Return the system that `--system name` selects."""
    if not is_system_name(name):
        raise UserError(f"--system {name}: unknown system (see --help)")
    return SYSTEMS.get(name) or System(name, AugmentationConfig(augment=name.replace("+", ",")))
