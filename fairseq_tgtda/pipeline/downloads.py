"""Fetches the text that a recipe names: from the user's directory, by download, or from the synthetic grammar."""

import gzip
import http.client
import shutil
import tarfile
import tempfile
import urllib.error
import urllib.request
import zlib
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from ..config.run import DownloadConfig
from ..data.synthetic import write_corpus
from ..errors import UserError
from ..utils.files import compute_sha256, write_atomically
from .progress import log_stage


def _resume_download(url: str, partial_path: Path) -> None:
    offset = partial_path.stat().st_size if partial_path.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={offset}-"} if offset else {})
    with urllib.request.urlopen(request, timeout=60) as response:
        remaining_bytes = int(response.headers.get("Content-Length", 0))
        with (
            partial_path.open("ab" if response.status == 206 else "wb") as file,  # not every server can resume
            tqdm(total=remaining_bytes or None, unit="B", unit_scale=True, leave=False, disable=None) as bar,
        ):
            while block := response.read(1 << 16):
                bar.update(file.write(block))
                remaining_bytes -= len(block)
    if remaining_bytes > 0:
        raise ConnectionError("the connection closed early")


def download_file(url: str, path: Path) -> None:
    """Download `url` to `path` in up to three attempts, resuming a partial download."""
    log_stage(f"Downloading {url}")
    partial_path = path.with_name(f"{path.name}.partial")
    for _ in range(3):
        try:
            _resume_download(url, partial_path)
        except (OSError, ValueError, http.client.HTTPException) as error:
            last_error = error
            if isinstance(error, urllib.error.HTTPError) and error.code == 416:  # Range Not Satisfiable
                partial_path.unlink()
        else:
            partial_path.replace(path)
            return
    raise UserError(f"could not download {url} ({last_error}): run this again to continue, or give --data DIR")


def _extract_members(archive: Path, names: list[str], directory: Path) -> None:
    """Extract the members `names` of `archive` into `directory`. The archive itself determines no path."""
    log_stage(f"Unpacking {archive}")
    with tempfile.TemporaryDirectory(dir=directory) as temporary:
        scratch = Path(temporary)
        try:
            with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
                for member in tar:
                    if (name := member.name.removeprefix("./")) in names and (source := tar.extractfile(member)):
                        with (scratch / str(names.index(name))).open("wb") as file:
                            shutil.copyfileobj(source, file)
                while stream.read(1 << 20):  # gzip's checksum, at the very end, finds a damaged download
                    pass
        except tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error:
            raise UserError(f"cannot unpack {archive}: delete it and run this again") from None
        for index, name in enumerate(names):
            if not (scratch / str(index)).exists():
                raise UserError(f"{archive} does not hold {name}")
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / str(index)).replace(directory / name)


def locate_text(config: DownloadConfig) -> Path:
    """Return the directory that a recipe calls DATA."""
    user_directory = config.user_directory
    if config.archives:
        members = [name for names in config.archives.values() for name in names]
        if user_directory and all((user_directory / name).exists() for name in members):
            return user_directory
        return config.cache_directory / "text"
    if user_directory:  # a copy of the mirror, or of its subdirectory that holds the files
        existing_files = filter(Path.exists, map(user_directory.joinpath, config.checksums))
        return next((path.parent for path in existing_files), user_directory)
    if not (config.checksums or config.is_synthetic):
        raise UserError("give --data DIR (see --help)")
    return config.cache_directory


def _fetch_file(config: DownloadConfig, remote_path: str, directory: Path) -> Path:
    """Return the copy of `remote_path` in `directory`. Without --data, a missing copy is downloaded."""
    path = directory / Path(remote_path).name
    if not (config.user_directory or path.exists()):
        with FileLock(directory / "lock"):  # concurrent runs share the directory
            if not path.exists():
                download_file(f"{config.mirror}/{remote_path}", path)
    return path


def _write_synthetic_corpus(output_directory: Path) -> None:
    """Write the demo's files into `output_directory`, except those that exist: the user may have edited them."""
    log_stage("Writing a synthetic corpus: a small English, and an invented language")
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_corpus(Path(temporary_directory))
        for path in Path(temporary_directory).iterdir():
            if not (output_directory / path.name).exists():
                with write_atomically(output_directory / path.name) as temporary_path:
                    shutil.copyfile(path, temporary_path)


def fetch_text(config: DownloadConfig) -> None:
    """Make the files of `config` exist in `locate_text(config)`, and verify their checksums."""
    if config.is_synthetic and not config.user_directory:
        _write_synthetic_corpus(config.cache_directory)
    for remote_path, expected in config.checksums.items():
        path = _fetch_file(config, remote_path, locate_text(config))
        if (actual := compute_sha256(path)) != expected:
            raise UserError(f"{path} has the checksum {actual}, not {expected}: delete it, or fetch it again")
    for remote_path, members in config.archives.items():
        text_directory = locate_text(config)
        if not all((text_directory / name).exists() for name in members):
            archive = _fetch_file(config, remote_path, config.user_directory or config.cache_directory)
            with FileLock(text_directory / "lock"):
                _extract_members(archive, members, text_directory)
