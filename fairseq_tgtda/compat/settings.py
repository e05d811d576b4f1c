"""Closes the ways, other than `eval`, by which a checkpoint's settings could act."""

import ast
import re
import shlex
from argparse import Namespace
from contextlib import suppress
from typing import Any

import torch

from .expressions import UnsafeSettingError

_REFERENCE = re.compile(r"\$\{[\w.]+\}")  # to another setting, as in ${common.tpu}


def refuse_interpolations(value: Any) -> None:
    """OmegaConf would call the resolver in `${env:NAME}`, and builds such a call from parts in `${a}{env:NAME}`."""
    if isinstance(value, Namespace):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple | set):
        for item in value:
            refuse_interpolations(item)
    elif isinstance(value, bytes | bytearray):
        refuse_interpolations(value.decode("latin-1"))
    elif isinstance(value, str) and not _REFERENCE.fullmatch(value):
        # On the way to OmegaConf, Hydra drops backslashes and fairseq reads some strings as Python literals.
        if "${" in value.replace("\\", ""):
            raise UnsafeSettingError(value, "holds an interpolation, which was not run")
        literal = None
        if {"'", '"'} & set(value):
            with suppress(SyntaxError, ValueError, TypeError):
                literal = ast.literal_eval(value)
        refuse_interpolations(literal)


class _CheckingTorch:
    """torch as fairseq's checkpoint code sees it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)

    @staticmethod
    def load(*args: Any, **kwargs: Any) -> Any:
        kwargs.pop("weights_only", None)  # some builds of fairseq switch the safe loader off
        state = torch.load(*args, **kwargs)
        if isinstance(state, dict):
            refuse_interpolations([state.get("args"), state.get("cfg")])
        return state


def patch_checkpoint_loading() -> None:
    from fairseq import checkpoint_utils

    checkpoint_utils.torch = _CheckingTorch()


def patch_registry_names() -> None:
    """Hydra takes an unknown `bpe`, `tokenizer` or `scoring` for the path of a YAML file to read."""
    from fairseq.dataclass import utils

    original = utils.migrate_registry

    def migrate_registry(name: str, value: Any, registry: Any, *args: Any, **kwargs: Any) -> None:
        if value is not None and value not in registry and not re.fullmatch(r"[\w.+-]*", str(value)):
            raise UnsafeSettingError(str(value), f"is not the name of a {name}")
        original(name, value, registry, *args, **kwargs)

    utils.migrate_registry = migrate_registry


def patch_fasta_paths() -> None:
    """The `fasta` dataset puts its path into a shell command."""
    from fairseq.data.fasta_dataset import FastaDataset

    original = FastaDataset._build_index
    FastaDataset._build_index = lambda self, path: original(self, shlex.quote(path))
