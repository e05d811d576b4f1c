"""The options of the tasks, and their checks."""

import math
from dataclasses import dataclass, field
from typing import Any, Optional

from fairseq.dataclass import FairseqDataclass
from fairseq.tasks.translation import TranslationConfig
from omegaconf import II

from ..errors import format_flag
from ..text.mbr import MAX_SAMPLES

SYSTEMS = ("none", "tgt-da", "tgt-sa", "src-da", "tgt-gn")


class OptionError(SystemExit):
    """Ends the command with one line and no traceback, as argparse does."""

    def __init__(self, name: str, value: object, problem: str) -> None:
        super().__init__(f"error: {format_flag(name)} {value}: {problem}")


def define_option(default: Any, help_text: str) -> Any:
    """Return a dataclass field that fairseq turns into a flag."""
    return field(default=default, metadata={"help": help_text})


def check_range(cfg: Any, name: str, low: float, high: float = math.inf) -> None:
    """Raise OptionError unless the option `name` is finite and within [`low`, `high`]."""
    value = getattr(cfg, name)
    if not (low <= value <= high and math.isfinite(value)):
        raise OptionError(
            name, value, f"must be between {low} and {high}" if high < math.inf else f"must be {low} or more"
        )


# fairseq reads these annotations as text and knows only the Optional[...] spelling.
@dataclass
class NoiseConfig(FairseqDataclass):
    augment: str = define_option("tgt-da", f"training noise: {', '.join(SYSTEMS)}; combine with commas")
    noise_prob: float = define_option(0.15, "fraction of a sentence's tokens that is selected")
    noise_max_tokens: int = define_option(20, "most tokens selected in one sentence")
    noise_mask_prob: float = define_option(0.8, "fraction of the selected tokens that becomes the mask")
    noise_random_prob: float = define_option(0.1, "fraction of the selected tokens that becomes a random token")
    noise_embed_var: float = define_option(0.01, "variance of tgt-gn's noise on the decoder's input embeddings")
    noise_whole_words: bool = define_option(False, "select whole words, not subwords")
    noise_classes: Optional[str] = define_option(None, "file of 'token class' lines: replace within a class")  # noqa: UP045
    noise_protect: Optional[str] = define_option(None, "file of tokens that are never selected or drawn")  # noqa: UP045
    noise_protect_numbers: bool = define_option(False, "never select or draw a token that holds a digit")
    noise_epochs: float = define_option(0.0, "above 0, add noise only in the first N epochs; N may be a fraction")
    seed: int = II("common.seed")
    save_dir: str = II("checkpoint.save_dir")
    restore_file: str = II("checkpoint.restore_file")


@dataclass
class TgtDAConfig(NoiseConfig, TranslationConfig):
    both_directions_epochs: float = define_option(0.0, "in the first N epochs, train on half of the pairs reversed")
    copy_prob: float = define_option(
        0.0, "fraction of the pairs in which a few words become placeholders, to be copied"
    )
    join_prob: float = define_option(0.0, "fraction of the batches whose pairs are joined into longer ones")
    random_batches: bool = define_option(
        False, "draw batches afresh each epoch, of mixed lengths; --max-tokens omits padding"
    )
    concat_prob: float = define_option(
        0.0, "with --random-batches, the probability that another pair is appended to a pair"
    )
    mbr: int = define_option(0, "above 0, decode by sampling N translations and taking the one most like the others")
    length_penalty_alpha: Optional[float] = define_option(  # noqa: UP045
        None, "rank hypotheses by score / ((5 + length) / 6)^alpha, in place of --lenpen"
    )


def parse_systems(cfg: NoiseConfig) -> frozenset[str]:
    """Return the names in `--augment`."""
    return frozenset(name.strip().lower() for name in cfg.augment.split(","))


def check_noise(cfg: Any) -> None:
    """Raise OptionError for an invalid option of `NoiseConfig`."""
    systems = parse_systems(cfg)
    if not systems <= set(SYSTEMS):
        raise OptionError("augment", cfg.augment, f"unknown system; choose from {', '.join(SYSTEMS)}")
    if "none" in systems and len(systems) > 1:
        raise OptionError("augment", cfg.augment, "none cannot be combined with a system")
    if {"tgt-da", "tgt-sa"} <= systems:
        raise OptionError("augment", cfg.augment, "the target's noise is either dynamic or static")
    for name in ("noise_prob", "noise_mask_prob", "noise_random_prob"):
        check_range(cfg, name, 0, 1)
    for name in ("noise_max_tokens", "noise_embed_var", "noise_epochs"):
        check_range(cfg, name, 0)
    if cfg.noise_mask_prob + cfg.noise_random_prob > 1 + 1e-9:
        problem = f"with --noise-random-prob {cfg.noise_random_prob} the fractions add up to more than 1"
        raise OptionError("noise_mask_prob", cfg.noise_mask_prob, problem)


def check_options(cfg: TgtDAConfig) -> None:
    """Raise OptionError for an invalid option of `TgtDAConfig`."""
    check_noise(cfg)
    check_range(cfg, "both_directions_epochs", 0)
    check_range(cfg, "mbr", 0, MAX_SAMPLES)
    for name in ("copy_prob", "join_prob", "concat_prob"):
        check_range(cfg, name, 0, 1)
        if getattr(cfg, name) and cfg.load_alignments:
            raise OptionError(name, getattr(cfg, name), "moves words, so it cannot be combined with --load-alignments")
    if cfg.concat_prob and (cfg.join_prob or not cfg.random_batches):
        raise OptionError("concat_prob", cfg.concat_prob, "needs --random-batches, and no --join-prob")
    if cfg.length_penalty_alpha is not None:
        check_range(cfg, "length_penalty_alpha", 0)
