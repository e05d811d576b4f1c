"""Starts a run from another model: its architecture, and its weights with an embedding for each new subword."""

import dataclasses
import re
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

lazy import torch
lazy from fairseq.models import ARCH_MODEL_NAME_REGISTRY, ARCH_MODEL_REGISTRY

from ..config.commands import TASK
from ..config.flags import Flags, encode_stored_flags
from ..config.presets import PretrainedPreset
from ..config.run import RunConfig, Step
from ..config.systems import MODELS
from ..errors import UserError
from ..storage import checkpoints
from ..storage.run_directory import RunDirectory
from ..text.corpus import PreparedCorpus
from ..text.placeholders import is_special_token
lazy from .introspection import parse_with_fairseq

_VOCABULARY_PARAMETER = re.compile(r"(encoder|decoder)\.(embed_tokens|output_projection|fc_out)\.(weight|bias)")
_SPECIAL_SYMBOL_COUNT = 4  # fairseq's symbols, which precede a dictionary file's entries
_RESTORE_FLAGS = ("--finetune-from-model", "--restore-file")
_MAX_TINY_EMBED_DIM = 256


def decompose_subword(subword: str, known: Mapping[str, int]) -> list[int]:
    """Return the indices in `known` of the subwords that spell `subword`, by longest match from the left.

    A character that no known subword contains is skipped.
    """
    remaining = "" if is_special_token(subword) else subword.removesuffix("@@")
    indices = []
    while remaining:
        for length in range(len(remaining), 0, -1):
            prefix = remaining[:length]
            ends_word = length == len(remaining) and not subword.endswith("@@")
            forms = (prefix, prefix + "@@") if ends_word else (prefix + "@@", prefix)
            if matches := [known[form] for form in forms if form in known]:
                indices.append(matches[0])
                break
        remaining = remaining[length:]
    return indices


def extend_embeddings(rows: torch.Tensor, known: Mapping[str, int], new_subwords: Sequence[str]) -> torch.Tensor:
    """Return `rows`, of shape (vocabulary, ...), followed by one row for each of `new_subwords`.

    A new row is the mean of the rows of its constituent subwords, or random if it has none.
    """
    ordinary_rows = rows[_SPECIAL_SYMBOL_COUNT:]
    noise = torch.randn(len(new_subwords), *rows.shape[1:], generator=torch.Generator().manual_seed(0))
    new_rows = ordinary_rows.mean(dim=0) + noise * ordinary_rows.std(dim=0)
    for index, subword in enumerate(new_subwords):
        if constituents := decompose_subword(subword, known):
            new_rows[index] = rows[constituents].mean(dim=0)
    return torch.cat([rows, new_rows])


def write_initial_weights(parent: Path, run: RunDirectory, corpus: PreparedCorpus) -> None:
    """Write the weights of `parent`, extended to the dictionaries of `corpus`, into `run`."""
    if run.initial_weights.exists() and not parent.exists():
        return
    path = checkpoints.find_usable_model(parent)
    checkpoint = checkpoints.use_ema_weights(checkpoints.load_checkpoint(path))
    parent_corpus, weights = PreparedCorpus(parent), checkpoint["model"]
    for match in filter(None, map(_VOCABULARY_PARAMETER.fullmatch, list(weights))):
        name, side = match[0], int(match[1] == "decoder")
        known = {
            subword: index for index, subword in enumerate(parent_corpus.dictionaries[side], _SPECIAL_SYMBOL_COUNT)
        }
        if len(weights[name]) != len(known) + _SPECIAL_SYMBOL_COUNT:
            raise UserError(f"{path} does not fit the dictionaries in {parent_corpus.directory}")
        weights[name] = extend_embeddings(weights[name].float(), known, list(corpus.dictionaries[side])[len(known) :])
    write_checked_weights(checkpoint, run)


def write_checked_weights(checkpoint: checkpoints.Checkpoint, run: RunDirectory) -> None:
    """Write `checkpoint` as the initial weights of `run`, or once `run` has a checkpoint, check that they are equal."""
    weights = checkpoint["model"]
    if run.initial_weights.exists() and (run.list_checkpoints() or run.model.exists()):
        previous = checkpoints.load_checkpoint(run.initial_weights)["model"]
        matrices = {name: value for name, value in previous.items() if value.ndim > 1}
        if not all(name in weights and torch.equal(weights[name], value) for name, value in matrices.items()):
            raise UserError(f"{run.path} holds a different run: --from gave other weights. Choose another --out")
        return
    checkpoint["extra_state"]["previous_training_time"] = 0  # fairseq would add the new run's time to it
    checkpoints.save_model(checkpoint, run.initial_weights)


def derive_architecture_flags(model_settings: dict[str, Any], arch: str) -> Flags:
    """Return the flags that rebuild the model of `model_settings`. Only numbers and fairseq's choices are taken."""
    parser = ArgumentParser(argument_default=SUPPRESS)
    ARCH_MODEL_REGISTRY[arch].add_args(parser)
    flag_names = {
        action.dest: action.option_strings[-1]
        for action in parser._actions
        if (value := model_settings.get(action.dest)) is not False and action.dest != "dropout"
        if isinstance(value, int | float) or value in (action.choices or ())
    }
    flags: Flags = {"--task": TASK, "--arch": arch}
    while True:  # one size may be the default of another
        actual = vars(parse_with_fairseq(Step.TRAIN, flags))
        corrections: Flags = {
            flag: True if model_settings[name] is True else str(model_settings[name])
            for name, flag in flag_names.items()
            if flag not in flags and actual.get(name) != model_settings[name]
        }
        if not corrections:
            return flags
        flags |= corrections


def inherit_architecture(config: RunConfig) -> RunConfig:
    """Return `config` with the model of its `--from`, and with the flag that loads the initial weights."""
    from ..plugin import registry  # noqa: F401

    initial_weights = RunDirectory(config.output_directory).initial_weights
    model_settings = checkpoints.get_model_settings(checkpoints.load_checkpoint(initial_weights))
    arch = str(model_settings["arch"])
    if not (family := ARCH_MODEL_NAME_REGISTRY.get(arch)):
        raise UserError(f"--from: fairseq has no architecture {arch!r}")
    flags = derive_architecture_flags(model_settings, arch)
    model_name = family.removeprefix("tgtda_")
    if model_name == "transformer":
        model_name = "tiny" if model_settings["encoder_embed_dim"] <= _MAX_TINY_EMBED_DIM else "base"
    model = MODELS.get(model_name, config.model)
    if isinstance(config.preset, PretrainedPreset):
        model = dataclasses.replace(model, name="pretrained")

    user_flags = encode_stored_flags(config.user.get_flags(Step.TRAIN))
    for name, value in encode_stored_flags(flags | {"--model": model.name}).items():
        if user_flags.get(name, value) != value and "drop" not in name:
            raise UserError(f"--from keeps its model, with {name} {value}: leave out {name}")
    for name in _RESTORE_FLAGS:
        if name in user_flags:
            raise UserError(f"give --from or {name}, not both")
    flags = config.recipe.passthrough[Step.TRAIN] | flags | {"--finetune-from-model": initial_weights.name}
    recipe = dataclasses.replace(config.recipe, passthrough=config.recipe.passthrough | {Step.TRAIN: flags})
    return dataclasses.replace(config, model=model, recipe=recipe)


def _validate_dictionaries(flag: str, checkpoint: Path, corpus: PreparedCorpus) -> None:
    checkpoints.load_checkpoint(checkpoint)
    directories = checkpoint.parent, RunDirectory(checkpoint.parent).data, RunDirectory(checkpoint.parent.parent).data
    for side in (0, 1):
        name = corpus.get_dictionary_path(side).name
        path = next((directory / name for directory in directories if (directory / name).is_file()), None)
        if path is None:
            raise UserError(f"{flag} {checkpoint}: put its {name} beside it, to show that its subwords are this run's")
        subwords = [line.split()[0] for line in path.read_text(encoding="utf-8").splitlines()]
        if subwords != list(corpus.dictionaries[side]):
            raise UserError(
                f"{flag} {checkpoint}: {path} is not this run's dictionary, so its embeddings would be misassigned. "
                "Give its run directory with --from"
            )


def validate_restored_dictionaries(config: RunConfig, corpus: PreparedCorpus) -> None:
    """Raise UserError if `config` restores a checkpoint of other dictionaries. fairseq checks only their sizes."""
    for flag, value in config.get_passthrough_flags(Step.TRAIN).items():
        if flag in _RESTORE_FLAGS and value is not True:
            _validate_dictionaries(flag, Path(value), corpus)
