"""What a run from a pretrained model adds: its initial checkpoint, its preset, and the untuned model's dev scores."""

import dataclasses
import json
import math
import time
import warnings
from pathlib import Path
from typing import Any

from tqdm import tqdm
lazy import torch
lazy from fairseq.dataclass.utils import convert_namespace_to_omegaconf
lazy from omegaconf import OmegaConf

from ..config.presets import LowResourcePreset, PretrainedPreset
from ..config.run import RunConfig, Step
from ..data.pretrained import PretrainedModel
from ..errors import UserError
from ..evaluation.score import METRICS
from ..models.huggingface import convert_weights_to_fairseq
from ..storage import checkpoints
from ..storage.run_directory import RunDirectory
from ..text.corpus import PreparedCorpus
from ..utils.files import write_json, write_lines
from ..utils.hardware import count_gpus, measure_training_memory
from .context import RunContext
from .generation import translate_sets
from .parent import derive_architecture_flags, extend_embeddings, write_checked_weights
from .progress import log_detail
from .results import score_hypotheses
lazy from .introspection import parse_with_fairseq

_BYTES_PER_PARAMETER = 20  # weights, gradients, Adam's two moments, and a backend's copies
_VIEW_COUNT = 2
_CONCATENATION_FLAGS = ("--join-prob", "--concat-prob")
_BENCHMARK_DIM = 1024


def _select_embeddings(model: PretrainedModel, rows: torch.Tensor, corpus: PreparedCorpus) -> torch.Tensor:
    """Return an embedding for each of fairseq's symbols and each entry of `corpus`, from the model's `rows`."""
    tokenizer, tag_origins = model.tokenizer, corpus.pretrained["tag_origins"]
    known = {token: index for token, index in model.token_indices.items() if index < len(rows)}
    # Index 0 is the noise's [MASK], so it must not be a token that the model reads or writes, as BART's <s> is.
    tag_tokens = {token for tokens in tag_origins.values() for token in tokens}
    candidates = (tokenizer.mask_token, tokenizer.bos_token, tokenizer.unk_token)
    mask = next(token for token in candidates if token in known and token not in tag_tokens)
    entries = [mask, tokenizer.pad_token, tokenizer.eos_token, tokenizer.unk_token, *corpus.dictionaries[0]]
    new_entries = [entry for entry in entries if entry not in known]
    # New subwords consist of new characters, so their rows are random.
    rows, row_count = extend_embeddings(rows, {}, new_entries), len(rows)
    indices = known | {entry: index for index, entry in enumerate(new_entries, row_count)}
    for tag, tokens in tag_origins.items():
        rows[indices[tag]] = rows[[known[token] for token in tokens]].mean(dim=0)
    return rows[[indices[entry] for entry in entries]]


def convert_to_checkpoint(model: PretrainedModel, corpus: PreparedCorpus) -> checkpoints.Checkpoint:
    """Return `model` as a checkpoint of fairseq's `transformer` with the dictionaries of `corpus`."""
    weights = model.load_weights()
    embeddings = _select_embeddings(model, weights["model.shared.weight"], corpus)
    args = parse_with_fairseq(Step.TRAIN, derive_architecture_flags(model.settings, "transformer"))
    args.source_lang, args.target_lang = corpus.names
    with warnings.catch_warnings(action="ignore"):  # Hydra deprecates the calls that fairseq makes
        cfg = OmegaConf.to_container(convert_namespace_to_omegaconf(args), resolve=True, enum_to_str=True)
    history = {"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}, "num_updates": 0}
    return {
        "args": None,
        "cfg": cfg,
        "model": convert_weights_to_fairseq(weights, embeddings),
        "optimizer_history": [history],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}, "previous_training_time": 0},
    }


def write_pretrained_weights(path: Path, run: RunDirectory, corpus: PreparedCorpus) -> None:
    """Write the initial weights of `run` from the model `path`, at the revision that `corpus` was prepared with."""
    revision = corpus.pretrained["revision"]
    if revision and path.as_posix() != corpus.pretrained["name"]:
        raise UserError(f"{run.path} was prepared --from {corpus.pretrained['name']}, not {path}. Choose another --out")
    if not (run.initial_weights.exists() and (revision or not path.exists())):  # a revision never changes
        write_checked_weights(convert_to_checkpoint(PretrainedModel(path, revision), corpus), run)


def _count_parameters(settings: dict[str, Any], vocabulary_size: int) -> int:
    embed_dim, count = settings["encoder_embed_dim"], 0
    for stack, projection_count in (("encoder", 4), ("decoder", 8)):
        count += settings[f"{stack}_layers"] * (projection_count * embed_dim + 2 * settings[f"{stack}_ffn_embed_dim"])
    return (count + vocabulary_size) * embed_dim


def count_fitting_tokens(settings: dict[str, Any], vocabulary_size: int, memory_bytes: int) -> int:
    """Return about how many tokens a batch can have if a model with `settings` trains in `memory_bytes`.

    This counts float32 activations of both views, and three copies of the logits, as fairseq's own step has.
    """
    embed_dim, value_count = settings["encoder_embed_dim"], 3 * vocabulary_size
    for stack, tensor_count in (("encoder", 12), ("decoder", 20)):
        value_count += settings[f"{stack}_layers"] * (tensor_count * embed_dim + 2 * settings[f"{stack}_ffn_embed_dim"])
    free_bytes = memory_bytes - _BYTES_PER_PARAMETER * _count_parameters(settings, vocabulary_size)
    return max(free_bytes // (4 * _VIEW_COUNT * value_count), 0)


def select_pretrained_preset(config: RunConfig, corpus: PreparedCorpus) -> RunConfig:
    """Return `config` with `PretrainedPreset` in place of the default preset, for this machine's memory.

    A model without a target tag, such as this project's own export, keeps the preset that suits its small size.
    """
    for flag in _CONCATENATION_FLAGS:
        if corpus.language_tags[1] and flag in config.get_passthrough_flags(Step.TRAIN):
            raise UserError(f"{flag} would put a pretrained model's language tag inside a sentence: leave it out")
    if not (corpus.language_tags[1] and type(config.preset) is LowResourcePreset):
        return config
    memory_bytes = measure_training_memory(use_gpu=not config.force_cpu and count_gpus() > 0)
    fitting_tokens = count_fitting_tokens(corpus.pretrained["model"], len(corpus.dictionaries[1]), memory_bytes)
    return dataclasses.replace(config, preset=PretrainedPreset(fitting_tokens=fitting_tokens))


def _measure_flops_per_second() -> float:
    matrix, durations = torch.ones(_BENCHMARK_DIM, _BENCHMARK_DIM), []
    for _ in range(3):
        start_time = time.perf_counter()
        torch.mm(matrix, matrix)
        durations.append(time.perf_counter() - start_time)
    return 2 * _BENCHMARK_DIM**3 / min(durations)


def _log_cpu_duration(context: RunContext) -> None:
    """Print how long this CPU needs for the matrix products of training, which take most of its time."""
    corpus, flags = context.corpus, context.manifest.flags[Step.TRAIN]
    batch_tokens = int(flags.get("--max-tokens", 0)) * int(str(flags.get("--update-freq", 1)).split(",")[0])
    token_count = min(batch_tokens or math.inf, max(corpus.manifest["report"]["pieces"])) * context.manifest.max_update
    view_count = _VIEW_COUNT if float(flags.get("--consistency-weight", 0)) else 1
    flops = 6 * _count_parameters(corpus.pretrained["model"], len(corpus.dictionaries[1])) * token_count * view_count
    duration = tqdm.format_interval(flops / _measure_flops_per_second())
    log_detail(f"no GPU is in use: on this CPU, expect training to take about {duration} ([hours:]minutes:seconds)")


def evaluate_untuned_model(context: RunContext) -> None:
    """Print the expected duration on a CPU, and write the dev scores of the initial weights if they are missing."""
    run = context.directory
    if run.untuned_scores.exists() or run.list_checkpoints():
        return
    if context.config.force_cpu or not count_gpus():
        _log_cpu_duration(context)
    ((name, hypotheses),) = translate_sets(context, run.initial_weights, context.corpus.list_sets("valid"))
    write_lines(run.get_hypothesis_path(f"{name}.untuned"), hypotheses)
    scores = score_hypotheses(context, name, run.get_hypothesis_path(f"{name}.untuned"))
    log_detail("before fine-tuning: dev " + ", ".join(f"{title} {scores[key]:.2f}" for key, title in METRICS.items()))
    write_json(run.untuned_scores, scores)


def read_untuned_scores(run: RunDirectory) -> dict[str, float]:
    """Return the metrics that `evaluate_untuned_model` wrote."""
    try:
        scores = json.loads(run.untuned_scores.read_text(encoding="utf-8"))
        return {key: float(scores[key]) for key in METRICS}
    except ValueError, LookupError, TypeError:
        raise UserError(f"{run.untuned_scores} is damaged: delete it") from None
