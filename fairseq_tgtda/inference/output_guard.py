"""Keeps a command's output from replacing a file that a run or an export needs."""

from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from ..errors import UserError

_MANIFESTS = ("run.json", "settings.json")
_RESERVED_DIRECTORIES = ("data", "bin", "checkpoints", "raw")
_RESERVED_FILES = (
    *(*_MANIFESTS, "decoding.json", "scores.json", "text.json", "config.json", "*_vocabulary.*", "README.md", "lock"),
    *("model.bin", "trained.bin", "*.pt", "*.pyz", "codes", "codes.*", "dict.*.txt", "*.flags", "*events*.jsonl"),
    *("preprocess.log", "train.log", "generate.log", "valid*.hyp", "test*.hyp"),
    *("tokenizer.json", "scores.untuned.json"),
)


def _is_reserved(path: Path, directory: Path) -> bool:
    """Return True if tgtda uses `path` in the run, prepared corpus or export at `directory`."""
    first_part = path.relative_to(directory).parts[0]
    if path.parent != directory:
        return first_part in _RESERVED_DIRECTORIES and path.exists()
    is_prepared_text = (directory / "raw").is_dir() and first_part.startswith(("train.", "valid", "test"))
    return is_prepared_text and path.exists() or any(fnmatch(first_part, pattern) for pattern in _RESERVED_FILES)


def require_unreserved_output(output: Path, model_directories: Iterable[Path], flag: str = "--output") -> None:
    """Raise UserError if `output` is a file of one of `model_directories`, or of a model directory that contains it."""
    target = output.resolve()
    if target.is_dir():
        return
    directories = [directory.resolve() for directory in model_directories]
    owners = [directory for directory in directories if directory in target.parents]
    owners += [parent for parent in target.parents[:2] if _is_model_directory(parent)]
    candidates = [(target, owner) for owner in owners]
    for directory in directories:  # its files may be symbolic links to other directories
        paths = [*directory.glob("*"), *directory.glob("data/*"), *directory.glob("checkpoints/*")]
        candidates += [(path, directory) for path in paths if path.resolve() == target]
    for path, directory in candidates:
        if _is_reserved(path, directory):
            raise UserError(f"{flag} {output} is a file of the model in {directory}: choose another path")


def _is_model_directory(path: Path) -> bool:
    return any(
        (directory / "settings.json").exists() and any(directory.glob("dict.*.txt"))
        for directory in (path, path / "data")
    )
