"""Lets torch's safe loader read fairseq's checkpoints, and keeps a kill from truncating one."""

import argparse
import os
import pickle
import shutil
from typing import Any

import numpy as np
import torch

ENCODER_COPIES = [f"{layer}_{part}" for layer in ("in_proj", "out_proj", "fc1", "fc2") for part in ("weight", "bias")]


def _build_empty_array(*ignored: Any) -> np.ndarray:
    """Replaces ndarray, which would read a checkpoint's bytes as pointers. The pickle fills it afterwards."""
    return np.empty(0)


def _build_numeric_dtype(code: str, *ignored: Any) -> np.dtype:
    dtype = np.dtype(code, copy=True)
    if dtype.kind not in "biuf":
        raise pickle.UnpicklingError(f"numpy type {code!r} is not a number")
    return dtype


def allow_checkpoint_types() -> None:
    """Adds the plain data that fairseq checkpoints hold to the safe loader's list. None of it runs code."""
    scalar = np.float64(0).__reduce__()[0]
    allowed: list[Any] = [
        argparse.Namespace,
        (_build_empty_array, "numpy.ndarray"),
        (_build_numeric_dtype, "numpy.dtype"),
    ]
    for module in ("numpy.core.multiarray", "numpy._core.multiarray"):  # numpy 1 and 2
        allowed += [(_build_empty_array, f"{module}._reconstruct"), (scalar, f"{module}.scalar")]
    # The loader fills only objects of listed types. A pickle cannot spell a name with a line break, so cannot call it.
    allowed.append((np.ndarray, "numpy.ndarray\n"))
    allowed += [type(np.dtype(kind)) for kind in (np.float32, np.float64, np.int32, np.int64)]
    torch.serialization.add_safe_globals(allowed)


def patch_checkpoint_copy() -> None:
    """checkpoint_last.pt is a copy made in place, so a kill or a full disk would destroy the run's resume point."""
    from fairseq.file_io import PathManager

    original = PathManager.copy

    def copy(src_path: str, dst_path: str, overwrite: bool = False) -> Any:
        if not (overwrite and os.path.isfile(src_path) and os.path.isdir(os.path.dirname(dst_path) or ".")):
            return original(src_path, dst_path, overwrite)
        os.replace(shutil.copyfile(src_path, dst_path + ".tmp"), dst_path)
        return True

    PathManager.copy = staticmethod(copy)
