"""The presets: rules that choose a new run's settings from its corpus, system, model and devices.

A preset is asked in two stages, because only fairseq can count the batches that the first stage's settings give:
`configure_training` first, then `choose_update_count` (unless the user set a length) and `configure_schedule`.
"""

from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import ClassVar

from .commands import GenerationConfig, TrainingConfig
from .schedule import EpochLayout, build_schedule
from .systems import Model, System

_NEVER = 1_000_000  # an interval in epochs that no run reaches
MAX_SENTENCE_TOKENS = 1024


class CheckpointSelection(StrEnum):
    """Which checkpoint becomes the model, unless `--patience` or `--best-checkpoint-metric` selects one."""

    LAST = auto()
    DEV_BLEU = auto()


@dataclass(frozen=True, kw_only=True)
class ScoringConfig:
    """The options of `tgtda score`."""

    multi_bleu: bool = False
    lowercase: bool = False
    moses: bool = False


@dataclass(frozen=True, kw_only=True)
class CorpusProfile:
    """The properties of a prepared corpus that settings depend on."""

    pair_count: int
    token_count: int  # subwords and end-of-sentence tokens on the longer side
    max_sentence_tokens: int
    direction_count: int
    has_joint_dictionary: bool
    is_pretokenized: bool
    is_lowercased: bool
    copy_prob: float | None  # None if the dictionaries have no placeholders
    new_pair_fraction: float | None  # what the --from model has not seen; None without one, or for a new direction


@dataclass(frozen=True, kw_only=True)
class PresetInputs:
    corpus: CorpusProfile
    system: System
    model: Model
    rank_count: int
    is_rank_count_fixed: bool  # whether --distributed-world-size set it, as opposed to the number of GPUs
    float32: bool
    lr_scheduler: str | None  # the value of --lr-scheduler, if the recipe or the user set it
    max_tokens: int | None = None  # the value of --max-tokens, likewise


@dataclass(frozen=True, kw_only=True)
class LowResourcePreset:
    """The default for any small corpus. docs/results.md has the dev scores behind these values."""

    large_corpus_tokens: int = 300_000
    batch_tokens: int = 2048
    large_corpus_batch_tokens: int = 4096
    label_smoothing: float = 0.1
    weight_decay: float = 0.15
    lr_scheduler: str = "polynomial_decay"
    max_warmup_updates: int = 200
    min_updates: int = 1000
    max_updates: int = 100_000
    finetuning_lr_factor: float = 0.5
    min_finetuning_fraction: float = 0.2  # of the updates of a run from scratch
    beam: int = 5

    checkpoint_selection: ClassVar = CheckpointSelection.LAST  # the learning rate is 0 by then
    line_by_line: ClassVar = False
    tunes_decoding: ClassVar = True

    def _is_large(self, corpus: CorpusProfile) -> bool:
        return corpus.token_count > self.large_corpus_tokens

    def configure_training(self, inputs: PresetInputs) -> TrainingConfig:
        """Return the settings that do not depend on the length of training."""
        corpus = inputs.corpus
        batch_tokens = self.large_corpus_batch_tokens if self._is_large(corpus) else self.batch_tokens
        lr_factor = 1 if corpus.new_pair_fraction is None else self.finetuning_lr_factor
        is_multilingual = corpus.direction_count > 1
        return TrainingConfig(
            copy_prob=corpus.copy_prob,
            combine_valid_subsets=is_multilingual,
            upsample_primary=1 if is_multilingual else None,  # fairseq's default fails on combined sets
            dropout=inputs.system.dropout,
            label_smoothing=self.label_smoothing,
            max_tokens=max(batch_tokens // inputs.rank_count, corpus.max_sentence_tokens),
            optimizer="tgtda_muon",
            lr=inputs.model.learning_rate * lr_factor,
            weight_decay=self.weight_decay,
            lr_scheduler=self.lr_scheduler,
            distributed_world_size=inputs.rank_count,
            cpu_bf16=not inputs.float32,
            save_interval=_NEVER,
            validate_interval=_NEVER,
            no_epoch_checkpoints=True,
            keep_interval_updates=5,
        )

    def choose_update_count(self, inputs: PresetInputs, layout: EpochLayout) -> int:
        """Return the default length of training, in updates."""
        corpus, system = inputs.corpus, inputs.system
        epoch_count = system.large_corpus_epochs if self._is_large(corpus) else system.epochs
        update_count = min(max(layout.count_updates(epoch_count), self.min_updates), self.max_updates)
        if corpus.new_pair_fraction is None:
            return update_count
        return round(update_count * max(corpus.new_pair_fraction, self.min_finetuning_fraction))

    def configure_schedule(self, inputs: PresetInputs, layout: EpochLayout, update_count: int) -> TrainingConfig:
        """Return the settings that depend on `update_count`."""
        schedule = build_schedule(layout, update_count, max_warmup_updates=self.max_warmup_updates)
        reverses_pairs = inputs.system.trains_both_directions and inputs.corpus.has_joint_dictionary
        return TrainingConfig(
            noise_epochs=schedule.augmented_epochs if inputs.system.has_clean_finish else None,
            both_directions_epochs=schedule.augmented_epochs if reverses_pairs else None,
            warmup_updates=schedule.warmup_updates,
            total_num_update=update_count if inputs.lr_scheduler in (None, self.lr_scheduler) else None,
            save_interval_updates=schedule.save_interval_updates,
            validate_interval_updates=schedule.save_interval_updates,
        )

    def configure_generation(self, model: Model) -> GenerationConfig:
        """Return the search settings from which decoding is tuned."""
        return GenerationConfig(beam=self.beam)

    def configure_scoring(self, corpus: CorpusProfile) -> ScoringConfig:
        """Return the scoring options that match the references of `corpus`."""
        return ScoringConfig(multi_bleu=corpus.is_pretokenized, lowercase=corpus.is_lowercased)


@dataclass(frozen=True, kw_only=True)
class PretrainedPreset(LowResourcePreset):
    """Fine-tunes a large pretrained model. These are customary values for Adam, and no dev set has tuned them.

    `fitting_tokens` is the largest batch for which the device has memory. Several batches make up one update.
    """

    fitting_tokens: int
    learning_rate: float = 1e-4
    weight_decay: float = 0.01
    epochs: int = 10
    min_updates: int = 200
    max_updates: int = 20_000

    tunes_decoding: ClassVar = False

    def configure_training(self, inputs: PresetInputs) -> TrainingConfig:
        """Return the settings that do not depend on the length of training."""
        corpus = inputs.corpus
        update_tokens = self.large_corpus_batch_tokens if self._is_large(corpus) else self.batch_tokens
        rank_tokens = update_tokens // inputs.rank_count
        batch_tokens = inputs.max_tokens or max(min(rank_tokens, self.fitting_tokens), corpus.max_sentence_tokens)
        update_freq = -(-rank_tokens // batch_tokens)
        return replace(
            super().configure_training(inputs),
            dropout=0.1,
            max_tokens=max(rank_tokens // update_freq, corpus.max_sentence_tokens),
            update_freq=update_freq,
            max_tokens_valid=MAX_SENTENCE_TOKENS,
            optimizer="adam",
            adam_betas="(0.9,0.98)",
            lr=self.learning_rate,
            clip_norm=1,
            keep_interval_updates=1,  # a checkpoint takes 12 bytes for each parameter
        )

    def choose_update_count(self, inputs: PresetInputs, layout: EpochLayout) -> int:
        """Return the default length of training, in updates."""
        return min(max(layout.count_updates(self.epochs), self.min_updates), self.max_updates)

    def configure_schedule(self, inputs: PresetInputs, layout: EpochLayout, update_count: int) -> TrainingConfig:
        """Return the settings that depend on `update_count`. No pair is reversed."""
        return replace(super().configure_schedule(inputs, layout, update_count), both_directions_epochs=None)


@dataclass(frozen=True)
class PaperPreset:
    """The settings of Liu, Li and Gong (2021). The fields differ between its two corpora; see docs/paper.md."""

    noam_rate: float
    warmup_updates: int
    update_count: int
    batches_per_update: int

    checkpoint_selection: ClassVar = CheckpointSelection.DEV_BLEU
    line_by_line: ClassVar = True
    tunes_decoding: ClassVar = False
    embed_dim: ClassVar = 512
    recurrent_epochs: ClassVar = 6

    def configure_training(self, inputs: PresetInputs) -> TrainingConfig:
        """Return the settings that do not depend on the length of training."""
        if inputs.model.is_recurrent:
            return TrainingConfig(optimizer="adam", lr=0.0005, clip_norm=1, batch_size=80, distributed_world_size=1)
        rank_count = inputs.rank_count
        if not inputs.is_rank_count_fixed:  # a divisor keeps the paper's update size on any machine
            rank_count = max(count for count in range(1, rank_count + 1) if self.batches_per_update % count == 0)
        return TrainingConfig(
            optimizer="adam",
            adam_betas="(0.9,0.998)",
            label_smoothing=0.1,
            max_tokens=4096,
            lr_scheduler="inverse_sqrt",
            lr=self.noam_rate / (self.embed_dim * self.warmup_updates) ** 0.5,
            warmup_init_lr=0,
            distributed_world_size=rank_count,
            update_freq=max(self.batches_per_update // rank_count, 1),
            save_interval_updates=5000,
            keep_interval_updates=10,
            no_epoch_checkpoints=True,
        )

    def choose_update_count(self, inputs: PresetInputs, layout: EpochLayout) -> int:
        """Return the default length of training, in updates."""
        return layout.count_updates(self.recurrent_epochs) if inputs.model.is_recurrent else self.update_count

    def configure_schedule(self, inputs: PresetInputs, layout: EpochLayout, update_count: int) -> TrainingConfig:
        """Return the settings that depend on `update_count`."""
        if inputs.model.is_recurrent:
            return TrainingConfig()
        schedule = build_schedule(layout, update_count, max_warmup_updates=self.warmup_updates)
        return TrainingConfig(warmup_updates=max(schedule.warmup_updates, 1))  # inverse_sqrt divides by it

    def configure_generation(self, model: Model) -> GenerationConfig:
        """Return the paper's search settings for `model`."""
        return GenerationConfig(beam=10) if model.is_recurrent else GenerationConfig(beam=5, length_penalty_alpha=0.6)

    def configure_scoring(self, corpus: CorpusProfile) -> ScoringConfig:
        """Return no options: the paper's recipes set theirs with `--score`."""
        return ScoringConfig()


Preset = LowResourcePreset | PaperPreset
