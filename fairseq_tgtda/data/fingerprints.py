"""Recognizes a sentence whatever its case, spacing, punctuation or tokenization."""

import re
import unicodedata
import zlib
from array import array
from collections.abc import Iterable
from pathlib import Path

from ..errors import UserError

FINGERPRINTS_FILE = "trained.bin"  # in a prepared corpus: the sentences that its ancestors were trained on
_ASCII_SEPARATORS = bytes(code for code in range(128) if not chr(code).isalnum())
_NON_ALPHANUMERIC = re.compile(r"\W+")


def compute_sentence_key(sentence: str) -> str:
    """Return the case-folded letters and digits of `sentence`. The key is empty if it has none."""
    # Deleting ASCII separators as bytes leaves the regular expression little to do, and is several times faster.
    text = unicodedata.normalize("NFD", sentence.casefold()).encode().translate(None, _ASCII_SEPARATORS).decode()
    return text if text.isalnum() else _NON_ALPHANUMERIC.sub("", text)


def compute_fingerprint(sentence: str) -> int:
    """Return a 32-bit hash of the key of `sentence`."""
    return zlib.crc32(compute_sentence_key(sentence).encode())


def write_fingerprints(directory: Path, fingerprints: Iterable[int]) -> None:
    (directory / FINGERPRINTS_FILE).write_bytes(array("I", sorted(fingerprints)).tobytes())


def read_fingerprints(directory: Path) -> set[int] | None:
    """Return the fingerprints stored in `directory`, or None if it stores none."""
    path = directory / FINGERPRINTS_FILE
    try:
        return set(array("I", path.read_bytes())) if path.exists() else None
    except ValueError:
        raise UserError(f"{path} is damaged or truncated") from None
