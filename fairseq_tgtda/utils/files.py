"""Atomic file output: a path gets a complete result or stays as it was."""

import errno
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

lazy from filelock import FileLock, Timeout

from ..errors import UserError

_OUT_OF_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MAX_SYMLINKS = 40  # as in Linux


def _remove_path(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _find_descriptor(path: Path) -> int | None:
    """Return the file descriptor that `path` names, such as 1 for /dev/stdout, or None for any other path."""
    descriptor_directory = Path("/dev/fd").resolve()
    for _ in range(_MAX_SYMLINKS):
        if path.name.isdecimal() and path.parent.resolve() == descriptor_directory:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _is_stream(path: Path) -> bool:
    """Return True if `path` is an open descriptor, a device or a pipe, none of which may be replaced."""
    return _find_descriptor(path) is not None or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def _name_path_in_errors(path: Path) -> Iterator[None]:
    """Add `path` to the error of a full disk, since a failed `write` or `close` names no file."""
    try:
        yield
    except OSError as error:
        if error.errno in _OUT_OF_SPACE_ERRNOS:
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def _open_stream(path: Path) -> Iterator[TextIO]:
    """Open the stream `path`. A descriptor keeps its offset and append mode, where reopening it would truncate."""
    descriptor = _find_descriptor(path)
    sys.stdout.flush()
    target = path if descriptor is None else os.dup(descriptor)
    with _name_path_in_errors(path), open(target, "w", encoding="utf-8", newline="\n") as file:
        yield file


@contextmanager
def _lock_output(path: Path) -> Iterator[None]:
    """Hold the exclusive right to write `path`, or raise UserError. A killed process holds no lock."""
    lock_path = path.with_name(f".{path.name}.lock")
    try:
        lock = FileLock(lock_path).acquire(blocking=False)
    except Timeout:
        raise UserError(f"another command is writing {path}: wait for it, or choose another output path") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file
                lock_path.unlink()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, for a file or a directory, that replaces `path` if the block raises no exception.

    A replaced file keeps its permissions. A stream, such as /dev/stdout, receives a copy of the temporary file.
    """
    if _is_stream(path):
        with _open_stream(path) as stream, tempfile.TemporaryDirectory() as directory:
            temporary_path = Path(directory, "output")
            yield temporary_path
            with temporary_path.open("rb") as file:
                shutil.copyfileobj(file, stream.buffer)
        return
    path = path.resolve()
    if path.is_file() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    temporary_path = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _name_path_in_errors(path), _lock_output(path):
        _remove_path(temporary_path)  # left by a killed process
        try:
            yield temporary_path
            if path.is_file():
                shutil.copymode(path, temporary_path)
            os.replace(temporary_path, path)
        finally:
            _remove_path(temporary_path)


@contextmanager
def open_output(path: Path) -> Iterator[TextIO]:
    """Open `path` for UTF-8 text: atomically if it is a file, and directly if it is a stream."""
    if path.is_dir():
        raise UserError(f"{path} is a directory: name a file")
    if _is_stream(path):
        with _open_stream(path) as file:
            yield file
    else:
        with write_atomically(path) as temporary_path, temporary_path.open("w", encoding="utf-8", newline="\n") as file:
            yield file


def require_new_directory(path: Path) -> None:
    """Raise UserError unless `path` is absent or an empty directory."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} already exists and is not an empty directory: choose another --out")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with open_output(path) as file:
        file.writelines(line + "\n" for line in lines)


def write_json(path: Path, value: Any) -> None:
    write_lines(path, [json.dumps(value, indent=2)])


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
