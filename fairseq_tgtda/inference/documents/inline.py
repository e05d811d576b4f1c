"""Writes a paragraph's formatting as numbered codes, which the translator protects, and reads them back.

`<x1>` and `</x1>` enclose formatted text, `<x2/>` marks a position, and `{x3}` stands for a word that is copied.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import regex

from ...errors import UserError
from .base import Job, Segment

_CODE = regex.compile(r"(</?x\d+/?>|\{x\d+\})")
_LETTER = regex.compile(r"\p{L}")
_COLLAPSIBLE_SPACE = regex.compile(r"[ \t\n\r\f]+")


class CodeKind(Enum):
    OPENING = "<x{}>"
    CLOSING = "</x{}>"
    MARKER = "<x{}/>"
    LITERAL = "{{x{}}}"


@dataclass
class Code:
    kind: CodeKind
    payload: Any  # what the format needs to write it
    number: int

    def __str__(self) -> str:
        return self.kind.value.format(self.number)


Part = str | Code


class InlineText:
    """The text and codes of one paragraph at `location`. With `collapses_space`, any white space is one space."""

    def __init__(self, location: str, *, collapses_space: bool = False) -> None:
        self.location, self._collapses_space = location, collapses_space
        self.parts: list[Part] = []
        self._open_codes: list[tuple[Hashable, Code]] = []
        self._open_counts: Counter[Hashable] = Counter()
        self._code_count = 0

    def _add_code(self, kind: CodeKind, payload: Any) -> Code:
        self._code_count += 1
        self.parts.append(code := Code(kind, payload, self._code_count))
        return code

    def add_text(self, text: str | None) -> None:
        if text:
            self.parts.append(text)

    def add_marker(self, payload: Any) -> None:
        self._add_code(CodeKind.MARKER, payload)

    def add_literal(self, payload: Any) -> None:
        self._add_code(CodeKind.LITERAL, payload)

    def open_pair(self, name: Hashable, payload: Any) -> None:
        """Add an opening code. It is a marker until `close_pair` is called with the same `name`."""
        self._open_codes.append((name, self._add_code(CodeKind.MARKER, payload)))
        self._open_counts[name] += 1

    def close_pair(self, name: Hashable, payload: Any) -> None:
        """Add the closing code of the innermost open pair called `name`, or a marker if there is none."""
        while self._open_counts[name]:
            open_name, opening = self._open_codes.pop()
            self._open_counts[open_name] -= 1
            if open_name == name:
                opening.kind = CodeKind.OPENING
                self.parts.append(Code(CodeKind.CLOSING, payload, opening.number))
                return
        self.add_marker(payload)

    @property
    def has_words(self) -> bool:
        return any(isinstance(part, str) and _LETTER.search(part) for part in self.parts)

    @cached_property
    def _encoded(self) -> tuple[str, dict[str, Part]]:
        """The text with its codes, and the part that each code stands for. Text that spells a code gets a code too."""
        parts_by_code: dict[str, Part] = {}
        output: list[str] = []
        pending_text: list[str] = []
        for part in [*self.parts, None]:
            if isinstance(part, str):
                pending_text.append(part)
                continue
            for index, text in enumerate(_CODE.split("".join(pending_text))):
                if index % 2:
                    code = CodeKind.LITERAL.value.format(self._code_count + len(parts_by_code) + 1)
                    parts_by_code[code], text = text, code
                output.append(text)
            pending_text = []
            if part:
                parts_by_code[str(part)] = part
                output.append(str(part))
        text = "".join(output)
        return _COLLAPSIBLE_SPACE.sub(" ", text) if self._collapses_space else text, parts_by_code

    def to_segment(self) -> Segment:
        return Segment(self._encoded[0], self.location)

    def parse_translation(self, translation: str) -> list[Part]:
        """Return the parts of `translation`. Raises ValueError unless it has each code once, with pairs nested."""
        parts_by_code, texts = self._encoded[1], _CODE.split(translation)
        if sorted(texts[1::2]) != sorted(parts_by_code):
            raise ValueError("lacks or repeats an inline code")
        parts = [parts_by_code[text] if index % 2 else text for index, text in enumerate(texts) if text]
        open_numbers = []
        for code in (part for part in parts if isinstance(part, Code)):
            if code.kind is CodeKind.OPENING:
                open_numbers.append(code.number)
            elif code.kind is CodeKind.CLOSING and (not open_numbers or open_numbers.pop() != code.number):
                raise ValueError("has inline codes that are not nested")
        return parts


def has_codes(text: str) -> bool:
    return bool(_CODE.search(text))


def parse_translations(job: Job, paragraphs: Sequence[InlineText], texts: Sequence[str]) -> list[list[Part]]:
    """Return the parts of `texts`, the translations of `paragraphs`."""
    results = []
    for paragraph, text in zip(paragraphs, texts, strict=True):
        try:
            results.append(paragraph.parse_translation(text))
        except ValueError as error:
            raise UserError(f"{job.name}, {paragraph.location}: the translation {error}: {text[:200]!r}") from None
    return results


def translate_paragraphs(job: Job, paragraphs: Sequence[InlineText]) -> list[list[Part]]:
    """Return the translated parts of each of `paragraphs`."""
    translations = job.translate([paragraph.to_segment() for paragraph in paragraphs])
    return parse_translations(job, paragraphs, [translation.text for translation in translations])
