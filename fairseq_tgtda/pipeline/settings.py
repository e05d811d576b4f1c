"""Combines a new run's preset, its system and the overrides of the recipe and the user into fairseq's flags."""

import dataclasses
import json
from argparse import Namespace

from ..config.commands import (
    BLEU_DETOKENIZER,
    CRITERION,
    GenerationConfig,
    TaskConfig,
    TrainingConfig,
    ValidationConfig,
)
from ..config.flags import Flags, select_persistent_flags, serialize_flags
from ..config.presets import MAX_SENTENCE_TOKENS, CorpusProfile, PresetInputs, ScoringConfig
from ..config.run import RunConfig, Step
from ..config.schedule import build_schedule, resolve_update_limit
from ..errors import UserError
from ..evaluation.score import read_columns, select_bleu_tokenizer
from ..inference.engines import EXTRA_SUBWORDS
from ..storage.run_directory import RunDirectory
from ..text.corpus import COPY_PROB, PreparedCorpus
from ..utils.hardware import count_gpus
lazy from . import introspection

_VALIDATION_BATCH_TOKENS = 4096
_GENERATION_BATCH_TOKENS = 2048
# The values of --best-checkpoint-metric that the plugin's criterion can provide, and what each needs.
_CHECKPOINT_METRICS = {
    "loss": ValidationConfig(),
    "nll_loss": ValidationConfig(),
    "ppl": ValidationConfig(),
    "accuracy": ValidationConfig(report_accuracy=True, maximize_best_checkpoint_metric=True),
    "bleu": ValidationConfig(eval_bleu=True, maximize_best_checkpoint_metric=True),
}


def build_corpus_profile(corpus: PreparedCorpus) -> CorpusProfile:
    """Return what presets need to know of the prepared `corpus`."""
    report = corpus.manifest["report"]
    parent = report.get("parent")
    continues_parent = parent and not parent["new_direction"]
    new_pair_fraction = 1 - parent["known_pairs"] / report["pairs"] if continues_parent else None
    longest_pretrained = corpus.pretrained and max(report["longest_source"], report["longest_target"]) + 1
    return CorpusProfile(
        pair_count=report["pairs"],
        token_count=max(report["pieces"]) + report["pairs"],
        max_sentence_tokens=longest_pretrained or MAX_SENTENCE_TOKENS,
        direction_count=len(corpus.directions),
        has_joint_dictionary=not corpus.settings["separate_bpe"],
        is_pretokenized=corpus.settings["tokenizer"] == "none",
        is_lowercased=corpus.settings["lowercase"],
        copy_prob=COPY_PROB if corpus.has_placeholders else None,
        new_pair_fraction=1.0 if corpus.pretrained and not parent else new_pair_fraction,
    )


def _build_preset_inputs(config: RunConfig, corpus: PreparedCorpus) -> PresetInputs:
    flags = config.get_passthrough_flags(Step.TRAIN)
    world_size = flags.get("--distributed-world-size")
    if world_size is None:
        rank_count = 1 if config.force_cpu else max(count_gpus(), 1)
    elif world_size is not True and world_size.isdecimal() and int(world_size) > 0:
        rank_count = int(world_size)
    else:
        raise UserError(f"--distributed-world-size {world_size}: must be a whole number above 0")
    return PresetInputs(
        corpus=build_corpus_profile(corpus),
        system=config.system,
        model=config.model,
        rank_count=rank_count,
        is_rank_count_fixed=world_size is not None,
        float32=config.recipe.options.float32 or config.user.options.float32,
        lr_scheduler=str(flags["--lr-scheduler"]) if "--lr-scheduler" in flags else None,
        max_tokens=config.user.options.max_tokens or config.recipe.options.max_tokens,
    )


def _configure_task(corpus: PreparedCorpus) -> TaskConfig:
    return TaskConfig(source_lang=corpus.names[0], target_lang=corpus.names[1])


def _configure_length_limit(corpus: PreparedCorpus) -> GenerationConfig:
    return GenerationConfig(max_len_a=corpus.length_ratio, max_len_b=EXTRA_SUBWORDS)


def configure_scoring(config: RunConfig, corpus: PreparedCorpus) -> ScoringConfig:
    """Return the scoring options that the preset or the recipe enables."""
    preset, recipe = config.preset.configure_scoring(build_corpus_profile(corpus)), config.scoring
    return ScoringConfig(
        multi_bleu=preset.multi_bleu or recipe.multi_bleu,
        lowercase=preset.lowercase or recipe.lowercase,
        moses=preset.moses or recipe.moses,
    )


def _format_detokenizer_arguments(config: RunConfig, corpus: PreparedCorpus) -> str:
    """Return the JSON for `plugin.detokenizer` with which --eval-bleu tokenizes as the run's final scores do."""
    scoring = configure_scoring(config, corpus)
    references = [lines for name in corpus.list_sets("valid") for lines in read_columns(corpus.get_raw_paths(name)[1:])]
    arguments = {
        "corpus_directory": RunDirectory(config.output_directory).data.name,
        "bleu_tokenizer": "none" if scoring.multi_bleu else select_bleu_tokenizer(references),
        "lowercase": scoring.lowercase,
        "moses": scoring.moses,
    }
    return json.dumps(arguments)


def _configure_validation(config: RunConfig, corpus: PreparedCorpus, args: Namespace) -> ValidationConfig:
    """Return what --best-checkpoint-metric and --eval-bleu in `args` need in order to measure the right thing."""
    metric = args.best_checkpoint_metric
    if metric not in _CHECKPOINT_METRICS and args.criterion == CRITERION:
        raise UserError(f"--best-checkpoint-metric {metric}: must be one of {', '.join(_CHECKPOINT_METRICS)}")
    validation = _CHECKPOINT_METRICS.get(metric, ValidationConfig())
    if not (validation.eval_bleu or getattr(args, "eval_bleu", False)):
        return validation
    limit = _configure_length_limit(corpus)
    beam = config.preset.configure_generation(config.model).beam
    search = json.dumps({"beam": beam, "max_len_a": limit.max_len_a, "max_len_b": limit.max_len_b})
    validation = dataclasses.replace(validation, eval_bleu_args=search)
    if "--eval-bleu-detok" in config.get_passthrough_flags(Step.TRAIN):  # the user's detokenizer expects words
        return dataclasses.replace(validation, eval_bleu_remove_bpe=True)
    return dataclasses.replace(
        validation,
        eval_bleu_detok=BLEU_DETOKENIZER,
        eval_bleu_detok_args=_format_detokenizer_arguments(config, corpus),
        eval_tokenized_bleu=True,
    )


def _merge_overrides(config: RunConfig) -> tuple[Flags, int]:
    """Return the fairseq-train flags that the recipe and the user set, and the value of --epochs or else 0."""
    recipe, user = config.recipe, config.user
    recipe_flags, user_flags = (
        party.passthrough[Step.TRAIN]
        | serialize_flags(TrainingConfig(max_update=party.options.max_update, max_tokens=party.options.max_tokens))
        for party in (recipe, user)
    )
    length_flags = {"--max-epoch", "--max-update"}
    if not (user.options.epochs or user_flags.keys() & length_flags):
        return recipe_flags | user_flags, recipe.options.epochs or 0
    # The user's length replaces the recipe's, whichever units they have.
    recipe_flags = {name: value for name, value in recipe_flags.items() if name not in length_flags}
    return recipe_flags | user_flags, user.options.epochs or 0


def build_training_flags(config: RunConfig, corpus: PreparedCorpus) -> Flags:
    """Return all flags of fairseq-train for a new run of `config` on the binarized `corpus`."""
    preset, inputs = config.preset, _build_preset_inputs(config, corpus)
    overrides, epoch_count = _merge_overrides(config)
    common = TrainingConfig(
        arch=config.model.arch,
        criterion=CRITERION,
        seed=config.seed,
        max_tokens_valid=_VALIDATION_BATCH_TOKENS,
        ddp_backend="legacy_ddp",
        share_all_embeddings=inputs.corpus.has_joint_dictionary,
    )
    layers = [_configure_task(corpus), common, config.system.augmentation, preset.configure_training(inputs)]
    args = introspection.parse_with_fairseq(Step.TRAIN, serialize_flags(*layers) | overrides)
    layers.append(_configure_validation(config, corpus, args))

    layout = introspection.measure_epoch(RunDirectory(config.output_directory), args)
    max_epoch = min(filter(None, (epoch_count, args.max_epoch)), default=0)
    update_count = resolve_update_limit(layout, max_epoch=max_epoch, max_update=args.max_update)
    update_count = update_count or preset.choose_update_count(inputs, layout)
    if args.store_ema:
        layers.append(TrainingConfig(ema_decay=build_schedule(layout, update_count, max_warmup_updates=0).ema_decay))
    layers.append(preset.configure_schedule(inputs, layout, update_count))
    return serialize_flags(*layers) | overrides | serialize_flags(TrainingConfig(max_update=update_count))


def build_generation_flags(config: RunConfig, corpus: PreparedCorpus) -> Flags:
    """Return all flags of fairseq-generate for a run of `config` on `corpus`, before decoding is tuned."""
    defaults = serialize_flags(
        _configure_task(corpus),
        GenerationConfig(max_tokens=_GENERATION_BATCH_TOKENS),
        _configure_length_limit(corpus),
        config.preset.configure_generation(config.model),
    )
    return defaults | config.get_passthrough_flags(Step.GENERATE)


def should_tune_decoding(config: RunConfig) -> bool:
    """Return True unless the preset, the recipe or the user has fixed the search settings."""
    return config.preset.tunes_decoding and not select_persistent_flags(config.get_passthrough_flags(Step.GENERATE))
