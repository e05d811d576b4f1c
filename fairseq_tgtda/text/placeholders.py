"""The entries of a dictionary that are not text. Text that spells one is escaped."""

import re

from .tags import SOURCE_TAG, TAG, TARGET_TAG

FAIRSEQ_SYMBOLS = ("<s>", "<pad>", "</s>", "<unk>")  # they precede the entries of a dictionary file
FILLER = re.compile(r"madeupword\d{4}")  # fairseq pads a dictionary with these
# A model learns to copy these, and they replace links, numbers and the like.
PLACEHOLDERS = ("<copy1>", "<copy2>", "<copy3>", "<copy4>")
# These represent the placeholders in text. They are control characters, which no clean line contains.
SENTINEL_CHARS = "\x01\x02\x03\x04"
SPAN_MARKER = "\0"  # the position of a protected span during normalization


def is_special_token(entry: str) -> bool:
    return entry in PLACEHOLDERS or entry == TARGET_TAG or is_suppressed_token(entry)


def is_suppressed_token(entry: str) -> bool:
    """Return True if no translation may contain `entry`."""
    return entry == SOURCE_TAG or bool(FILLER.fullmatch(entry) or TAG.fullmatch(entry))
