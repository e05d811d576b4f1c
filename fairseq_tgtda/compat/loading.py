"""Runs fairseq's and Hydra's modules as on the Python and torch that they were written for, and without `eval`."""

import dataclasses
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

lazy import torch

from .annotations import unwrap_optional_types
from .expressions import evaluate


@contextmanager
def _make_dataclasses_hashable() -> Iterator[None]:
    """Python refuses an unhashable default, and both packages use dataclass instances as defaults."""
    original = dataclasses.dataclass

    def dataclass(cls: Any = None, /, **options: Any) -> Any:
        if cls is None:
            return lambda inner: dataclass(inner, **options)
        cls = original(cls, **options)
        if cls.__hash__ is None and cls.__module__.startswith(("fairseq.", "hydra.")):
            cls.__hash__ = object.__hash__
        return cls

    dataclasses.dataclass = dataclass
    try:
        yield
    finally:
        dataclasses.dataclass = original


@contextmanager
def _stub_torchscript() -> Iterator[None]:
    """torch 2.16 has no `jit.script`. The few functions that fairseq decorates with it run as plain Python."""
    vars(torch.jit)["script"] = lambda function: function
    try:
        yield
    finally:
        del vars(torch.jit)["script"]


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """A command keeps all that it imports, and searching that for garbage takes a quarter of its start-up time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _CommandLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # A program that has torch already may have objects of its own, which must still be collected.
        with nullcontext() if "torch" in sys.modules else _pause_garbage_collection():
            super().exec_module(module)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if module.__name__.startswith("fairseq."):
            vars(module)["eval"] = evaluate  # a global hides the builtin
            vars(dataclasses).setdefault("_MISSING_TYPE", type(dataclasses.MISSING))  # gone from Python 3.15
        scripted = module.__name__ == "fairseq.models.model_utils" and not hasattr(torch.jit, "script")
        with _make_dataclasses_hashable(), _stub_torchscript() if scripted else nullcontext():
            super().exec_module(module)
        if module.__name__ == "fairseq.dataclass.utils":  # the rest of fairseq calls it while being imported
            unwrap_optional_types(module)
        elif module.__name__ == "fairseq":
            from . import patches

            patches.apply_patches()


def wrapped_spec(name: str, path: Sequence[str] | None, finders: Sequence[Any]) -> ModuleSpec | None:
    spec = next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
    if spec is not None and type(spec.loader) is SourceFileLoader:
        spec.loader = (_CommandLoader if name.startswith("fairseq_cli") else _Loader)(name, spec.loader.path)
    return spec
