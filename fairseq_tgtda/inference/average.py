"""The mean of several checkpoints."""

import re
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from ..errors import UserError
from ..storage import checkpoints
from ..storage.run_directory import RunDirectory, is_inside_run

# By epoch, by update, and the last alone. The first kind that a directory holds is used.
_CHECKPOINT_PATTERNS = (r"checkpoint(\d+)\.pt", r"checkpoint_\d+_(\d+)\.pt", r"checkpoint_last()\.pt")


def _find_latest_checkpoints(directory: Path, count: int) -> list[Path]:
    """Return the last `count` checkpoints of a run directory or a --save-dir, oldest first."""
    if RunDirectory(directory).checkpoints.is_dir():
        directory = RunDirectory(directory).checkpoints
    for pattern in _CHECKPOINT_PATTERNS:
        matches = filter(None, (re.fullmatch(pattern, path.name) for path in directory.iterdir()))
        if numbered := sorted((int(match[1] or 0), match[0]) for match in matches):
            return [directory / name for _, name in numbered[-count:]]
    raise UserError(f"{directory} holds no checkpoints")


def _check_output_path(output_path: Path, input_paths: Sequence[Path]) -> None:
    """Raise UserError if writing `output_path` would destroy anything but an earlier model."""
    if not output_path.exists():
        return
    if output_path.is_dir():
        raise UserError(f"--out {output_path} is a directory: name a file")
    if any(map(output_path.samefile, input_paths)):
        raise UserError(f"--out {output_path} is one of the checkpoints to average: name another file")
    resolved = output_path.resolve()
    is_training_checkpoint = any(re.fullmatch(pattern, resolved.name) for pattern in _CHECKPOINT_PATTERNS)
    if is_training_checkpoint or (is_inside_run(output_path) and resolved.suffix != ".pt"):
        raise UserError(f"--out {output_path} would replace a file of a run: name another file")


def _get_shapes(weights: dict[str, Tensor]) -> dict[str, Sequence[int]]:
    return {name: value.shape for name, value in weights.items()}


def average_checkpoints(paths: Sequence[Path], last_count: int, output_path: Path | None) -> None:
    """Write the mean of the checkpoints `paths`, or of the last `last_count` in the one directory that it holds."""
    directory = paths[0].parent
    if paths[0].is_dir():
        if len(paths) > 1:
            raise UserError("give one directory, or several checkpoint files")
        directory, paths = paths[0], _find_latest_checkpoints(paths[0], last_count)
    model_path = RunDirectory(directory).model
    output_path = output_path or (directory / "average.pt" if model_path.exists() else model_path)
    _check_output_path(output_path, paths)

    sums: dict[str, Tensor] = {}
    for path in paths:
        checkpoint = checkpoints.load_checkpoint(path)
        weights = checkpoints.get_model_weights(checkpoint)
        if sums and _get_shapes(sums) != _get_shapes(weights):
            raise UserError(f"{path} and {paths[0]} hold different models")
        sums = {name: value.double() + sums.get(name, 0) for name, value in weights.items()}
    for name, value in weights.items():
        if value.is_floating_point() and "_float_tensor" not in name:
            value.copy_(sums[name] / len(paths))  # in place, so that tied weights are still stored once
    checkpoints.save_model(checkpoint, output_path)
    names = ", ".join(path.name for path in paths)
    print(f"{output_path}: the mean of {names}" if len(paths) > 1 else f"{output_path}: {names}")
