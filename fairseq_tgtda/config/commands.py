"""The settings that tgtda chooses for fairseq's commands. Each field is the flag of the same name.

A field that is None or False is left to fairseq's default. To let a preset set another flag, add its field here.
"""

from dataclasses import dataclass

from .flags import define_flag

TASK = "translation_tgtda"
CRITERION = "tgtda_cross_entropy"
BLEU_DETOKENIZER = "tgtda_bleu"


@dataclass(frozen=True, kw_only=True)
class PreprocessingConfig:
    source_lang: str = define_flag(name="-s")
    target_lang: str = define_flag(name="-t")
    trainpref: str
    validpref: str
    testpref: str
    srcdict: str
    tgtdict: str
    workers: int


@dataclass(frozen=True, kw_only=True)
class TaskConfig:
    """What training and generation share."""

    task: str = TASK
    source_lang: str = define_flag(name="-s")
    target_lang: str = define_flag(name="-t")
    required_batch_size_multiple: int = 1


@dataclass(frozen=True, kw_only=True)
class AugmentationConfig:
    augment: str
    noise_prob: float | None = None
    consistency_weight: float | None = None


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """One layer of the settings of fairseq-train."""

    arch: str | None = None
    criterion: str | None = None
    seed: int | None = None
    max_tokens_valid: int | None = None
    ddp_backend: str | None = None
    share_all_embeddings: bool = False
    copy_prob: float | None = None
    combine_valid_subsets: bool = False
    upsample_primary: int | None = None
    dropout: float | None = None
    label_smoothing: float | None = None
    max_tokens: int | None = None
    batch_size: int | None = None
    update_freq: int | None = None
    optimizer: str | None = None
    adam_betas: str | None = None
    lr: float | None = define_flag(number_format="g")
    weight_decay: float | None = None
    clip_norm: float | None = None
    lr_scheduler: str | None = None
    warmup_init_lr: float | None = None
    distributed_world_size: int | None = None
    cpu_bf16: bool = False
    save_interval: int | None = None
    validate_interval: int | None = None
    no_epoch_checkpoints: bool = False
    keep_interval_updates: int | None = None
    noise_epochs: float | None = define_flag(number_format="g")
    both_directions_epochs: float | None = define_flag(number_format="g")
    warmup_updates: int | None = None
    total_num_update: int | None = None
    save_interval_updates: int | None = None
    validate_interval_updates: int | None = None
    ema_decay: float | None = None
    max_update: int | None = None


@dataclass(frozen=True, kw_only=True)
class ValidationConfig:
    """What fairseq-train needs in order to compute a validation metric and to rank checkpoints by it."""

    maximize_best_checkpoint_metric: bool = False
    report_accuracy: bool = False
    eval_bleu: bool = False
    eval_bleu_args: str | None = None
    eval_bleu_remove_bpe: bool = False
    eval_bleu_detok: str | None = None
    eval_bleu_detok_args: str | None = None
    eval_tokenized_bleu: bool = False


@dataclass(frozen=True, kw_only=True)
class GenerationConfig:
    """One layer of the settings of fairseq-generate."""

    max_tokens: int | None = None
    max_len_a: float | None = None
    max_len_b: int | None = None
    beam: int | None = None
    length_penalty_alpha: float | None = None


@dataclass(frozen=True, kw_only=True)
class ExecutionConfig:
    """Defaults for flags that apply to one process and are not stored."""

    num_workers: int | None = None
    log_interval: int | None = None
    cpu: bool = False
