"""The interface of a format: a function from a file's content and a `Job` to the translated content."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ...errors import UserError
from ...text.languages import get_base_language
from ..translation import Translation

_LINE_ENDING = re.compile(r"\r\n?|\n")


class Segment(NamedTuple):
    text: str  # with the codes of `InlineText`
    location: str  # such as "line 12"
    message: str | None = None  # if given, a memory's translation of exactly this is used, with its own line breaks


class Edit(NamedTuple):
    """The replacement for the range `start:end` of a text."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Job:
    name: str  # of the file, for messages
    languages: tuple[str, str]
    translate: Callable[[list[Segment]], list[Translation]]
    encoding: str = "utf-8"  # for a format that declares none

    @property
    def target_tag(self) -> str:
        """The target language as a BCP 47 tag."""
        return self.languages[1].replace("_", "-")

    def decode_text(self, content: bytes) -> tuple[str, Callable[[str], bytes]]:
        """Return `content` with line feeds, and a function that encodes text in UTF-8 with the original line ending."""
        try:
            text = content.decode(self.encoding)
        except LookupError:
            raise UserError(f"--encoding {self.encoding}: unknown encoding") from None
        except UnicodeError:
            text = "\0"
        if "\0" in text:
            raise UserError(f"{self.name} is not {self.encoding} text: name its encoding, as in --encoding cp1252")
        return normalize_line_endings(text)

    def require_language(self, side: int, declared: str | None) -> None:
        """Raise UserError if the file has `declared` another language for `side` than the model has."""
        if declared and get_base_language(declared.partition("@")[0]) != get_base_language(self.languages[side]):
            raise UserError(
                f"{self.name} declares the {('source', 'target')[side]} language {declared}, "
                f"but the model translates {'-'.join(self.languages)}"
            )


def normalize_line_endings(text: str) -> tuple[str, Callable[[str], bytes]]:
    """Return `text` with line feeds and no byte-order mark, and a function that restores both and encodes in UTF-8."""
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    ending = match[0] if (match := _LINE_ENDING.search(text)) else "\n"
    return _LINE_ENDING.sub("\n", text.removeprefix(mark)), lambda result: (
        mark + result.replace("\n", ending)
    ).encode()


def find_line_offsets(text: str) -> list[int]:
    """Return the offset of each line of `text`, then an offset past its end."""
    return [0, *(match.end() for match in re.finditer("\n", text)), len(text) + 1]


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Return `text` with `edits`, which must not overlap."""
    parts, offset = [], 0
    for edit in sorted(edits):
        parts += [text[offset : edit.start], edit.text]
        offset = edit.end
    return "".join([*parts, text[offset:]])
