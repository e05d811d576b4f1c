"""Opens zip archives under a limit on their unpacked size."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ...errors import UserError


@contextmanager
def open_archive(file: Path | IO[bytes], name: str, max_unpacked_bytes: int) -> Iterator[zipfile.ZipFile]:
    """Open the archive `file`, called `name` in messages. zipfile unpacks no more of a member than it declares."""
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.filelist) > max_unpacked_bytes:
                raise UserError(f"{name} unpacks to more than the limit of {max_unpacked_bytes // 10**6:,} MB")
            if any(member.flag_bits & 1 for member in archive.filelist):
                raise UserError(f"{name} is locked by a password")
            yield archive
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError) as error:
        raise UserError(f"{name} is damaged, locked by a password, or in another format ({error})") from None
