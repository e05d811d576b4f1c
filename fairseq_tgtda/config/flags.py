"""fairseq's command-line flags: the one serializer of typed settings, and the parser of flags that pass through."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from ..errors import UserError, format_flag
from ..utils.files import compute_sha256

Flags = dict[str, str | Literal[True]]  # True is the value of a flag that takes no argument

_FLAG_NAME = re.compile(r"--[a-zA-Z][\w-]*|-[a-zA-Z]")
_STORED_TRUE = "on"
_CHECKSUM_PREFIX = "sha256:"
_RESERVED_FLAGS = {"--save-dir", "--log-format", "--no-save", "--no-last-checkpoints", "--checkpoint-suffix"}
# These change how a run is executed or logged, not what it learns. They apply to one command and are not stored.
_TRANSIENT_FLAGS = {
    "--cpu",
    "--data-buffer-size",
    "--log-interval",
    "--num-workers",
    "--stop-time-hours",
    "--tensorboard-logdir",
    "--user-dir",
    "--wandb-project",
}
# The flags of fairseq and of the plugin whose value is a file to read.
INPUT_FILE_FLAGS = {
    "--bpe-codes",
    "--bpe-vocab",
    "--bpe-vocab-file",
    "--continue-once",
    "--decoder-embed-path",
    "--ema-seed-model",
    "--encoder-embed-path",
    "--finetune-from-model",
    "--fixed-dictionary",
    "--gpt2-encoder-json",
    "--gpt2-vocab-bpe",
    "--lang-dict",
    "--lm-path",
    "--noise-classes",
    "--noise-protect",
    "--pretrained-xlm-checkpoint",
    "--quantization-config-path",
    "--replace-unk",
    "--restore-file",
    "--sampling-weights-from-file",
    "--sentencepiece-model",
    "--sentencepiece-model-path",
    "--source-dict",
    "--target-dict",
}
_OUTPUT_FILE_FLAGS = {"--log-file"}


def define_flag(*, name: str | None = None, number_format: str = "") -> Any:
    """Return an optional dataclass field whose flag has another `name`, or whose value has a `number_format`."""
    return dataclasses.field(default=None, metadata={"name": name, "number_format": number_format})


def serialize_flags(*configs: Any) -> Flags:
    """Return the flags for the dataclass instances `configs`. A later config overrides an earlier one.

    The field `max_tokens` becomes `--max-tokens`. A field that is None or False is omitted.
    """
    flags: Flags = {}
    for config in configs:
        for field in dataclasses.fields(config):
            value = getattr(config, field.name)
            if value is None or value is False:
                continue
            name = field.metadata.get("name") or format_flag(field.name)
            flags[name] = True if value is True else format(value, field.metadata.get("number_format", ""))
    return flags


def format_arguments(flags: Flags) -> list[str]:
    """Return one command-line argument for each of `flags`, which is also one line of a step's flag file."""
    arguments = []
    for name, value in flags.items():
        argument = name if value is True else f"{name}={value}"
        if not _FLAG_NAME.fullmatch(name) or "\n" in argument or "\0" in argument:
            raise UserError(f"{argument!r} is not a flag with a value of one line")
        arguments.append(argument)
    return arguments


def _is_input_file(name: str, value: str) -> bool:
    """Return True if the flag `name` reads the file `value`.

    The flags of a user's own `--user-dir` are unknown, so a value that is written as an explicit path also counts.
    """
    is_explicit_path = value.startswith(("/", "./", "../")) and name not in _OUTPUT_FILE_FLAGS
    return (name in INPUT_FILE_FLAGS or is_explicit_path) and os.path.isfile(value)


def _resolve_value(name: str, value: str) -> str:
    """Return `value`, as an absolute path if it names an input: fairseq runs inside the run directory."""
    is_input = os.path.isdir(value) if name == "--user-dir" else _is_input_file(name, value)
    return os.path.abspath(value) if is_input else value


def parse_flags(arguments: Iterable[str]) -> Flags:
    """Return the flags in `arguments`, which tgtda passes on to fairseq. Of a repeated flag, the last value counts."""
    flags: Flags = {}
    pending_name = None  # the flag that the next argument may be the value of
    for argument in arguments:
        name, equals_sign, value = argument.partition("=")
        if _FLAG_NAME.fullmatch(name):
            if name in _RESERVED_FLAGS:
                raise UserError(f"{name} is set by the recipe; --out names the run directory")
            flags[name] = _resolve_value(name, value) if equals_sign else True
            pending_name = None if equals_sign else name
        elif pending_name:
            flags[pending_name] = _resolve_value(pending_name, argument)
            pending_name = None
        else:
            raise UserError(f"unexpected argument: {argument} (see --help)")
    return flags


def select_transient_flags(flags: Flags) -> Flags:
    """Return those of `flags` that apply to one command only."""
    return {name: value for name, value in flags.items() if name in _TRANSIENT_FLAGS}


def select_persistent_flags(flags: Flags) -> Flags:
    """Return those of `flags` that a run stores. An input file is replaced by its checksum, so that it may move."""
    persistent: Flags = {}
    for name, value in flags.items():
        if name in _TRANSIENT_FLAGS:
            continue
        if value is not True and os.path.isabs(value) and _is_input_file(name, value):
            value = _CHECKSUM_PREFIX + compute_sha256(Path(value))
        persistent[name] = value
    return persistent


def is_checksum(value: str | Literal[True]) -> bool:
    """Return True if the stored flag `value` stands for an input file."""
    return value is not True and value.startswith(_CHECKSUM_PREFIX)


def encode_stored_flags(flags: Flags) -> dict[str, str]:
    """Return `flags` as run.json and decoding.json store them."""
    return {name: _STORED_TRUE if value is True else value for name, value in flags.items()}


def decode_stored_flags(stored: Mapping[str, str]) -> Flags:
    """Return the inverse of `encode_stored_flags`. Raise TypeError if a value in `stored` is not a string."""
    if not all(isinstance(value, str) for value in stored.values()):
        raise TypeError("a stored flag's value must be a string")
    return {name: True if value == _STORED_TRUE else value for name, value in stored.items()}
