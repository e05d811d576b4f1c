"""The names of a run directory's files. No other module spells them.

A run directory may also hold the user's own files. So `scratch` is the only directory that is ever deleted.
"""

import itertools
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

lazy from filelock import FileLock, Timeout

from ..errors import UserError


def is_valid_checkpoint(checkpoint: Path) -> bool:
    """Return True if `checkpoint` is an intact zip archive, as torch saves. The file is not unpickled."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except FileNotFoundError, zipfile.BadZipFile, zlib.error, EOFError:
        return False


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    @property
    def manifest(self) -> Path:
        return self.path / "run.json"

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def synthetic(self) -> Path:
        return self.path / "synthetic"

    @property
    def binarized(self) -> Path:
        return self.path / "bin"

    @property
    def initial_weights(self) -> Path:
        """A parent's weights, extended to this run's dictionaries."""
        return self.path / "start.pt"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def last_checkpoint(self) -> Path:
        return self.checkpoints / "checkpoint_last.pt"

    @property
    def best_checkpoint(self) -> Path:
        return self.checkpoints / "checkpoint_best.pt"

    @property
    def training_finished(self) -> Path:
        return self.checkpoints / "finished"

    @property
    def scratch(self) -> Path:
        """Intermediate files, which a finished run no longer needs."""
        return self.path / ".tgtda-scratch"

    @property
    def model(self) -> Path:
        return self.path / "model.pt"

    @property
    def decoding(self) -> Path:
        return self.path / "decoding.json"

    @property
    def scores(self) -> Path:
        return self.path / "scores.json"

    @property
    def untuned_scores(self) -> Path:
        """The dev scores of a pretrained model before fine-tuning."""
        return self.path / "scores.untuned.json"

    @property
    def events(self) -> Path:
        return self.path / "train.events.jsonl"

    def get_hypothesis_path(self, name: str) -> Path:
        return self.path / f"{name}.hyp"

    def get_log_path(self, step: str) -> Path:
        return self.path / f"{step}.log"

    def get_flags_path(self, step: str) -> Path:
        return self.path / f"{step}.flags"

    def list_checkpoints(self) -> list[Path]:
        """Return the saved checkpoints, without crash.pt, which fairseq writes when training fails."""
        return sorted(self.checkpoints.glob("checkpoint*.pt"))

    def find_unused_archive_path(self) -> Path:
        """Return the first of diverged, diverged-2, ... that does not exist."""
        names = itertools.chain(["diverged"], (f"diverged-{number}" for number in itertools.count(2)))
        return next(path for path in map(self.path.joinpath, names) if not path.exists(follow_symlinks=False))

    def clear_scratch(self, name: str = "") -> None:
        """Delete the subdirectory `name` of `scratch`, or by default all of it."""
        shutil.rmtree(self.scratch / name, ignore_errors=True)

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Create the directory if necessary, and hold its exclusive lock for the block."""
        lock = self.path / "lock"
        self.path.mkdir(parents=True, exist_ok=True)
        if not lock.exists() and not self.manifest.exists() and any(self.path.glob("[!.]*")):
            raise UserError(f"{self.path} is neither empty nor a run directory: choose another --out")
        if (self.path / "fairseq_tgtda").exists():  # --user-dir would load it
            raise UserError(f"{self.path} holds code named fairseq_tgtda, which a run directory must not")
        try:
            acquired_lock = FileLock(lock).acquire(timeout=1)  # time for a killed run's children to exit
        except Timeout:
            raise UserError(f"another run is using {self.path}: wait for it, or choose another --out") from None
        with acquired_lock:
            yield


def is_inside_run(path: Path) -> bool:
    """Return True if `path`, with its links resolved, lies below a run directory."""
    return any(RunDirectory(directory).manifest.exists() for directory in path.resolve().parents)
