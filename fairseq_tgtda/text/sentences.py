"""Splits a line into sentences. A model that was trained on single sentences omits all but the first.

sentencex proposes boundaries, and the training corpus adds and rejects some. A wrong boundary damages two sentences,
so one that is in doubt is rejected.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise

import regex
import sentencex

from .conventions import WORD, Conventions
from .languages import get_base_language

_ENCLOSING_MARK = regex.compile(r"[\p{Quotation_Mark}\p{Ps}\p{Pe}]")
_OPENING_PUNCTUATION = regex.compile(r"(?r) [^\w\s]+$")
_MAX_QUOTATION_CHARS = 100
_INNER_TERMINAL = regex.compile(r"[\p{Sentence_Terminal}…].")
_SENTENCE_END = regex.compile(
    r"(?r)(?P<word>\w*+) ?(?P<marks>[\p{Sentence_Terminal}…]++)(?P<closers>[\p{Quotation_Mark}\p{Pe}]*+)(?P<space> *+)"
)
_LOWERCASE_CONTINUATION = regex.compile(r"[.?!] ++(?=\p{Ll})")
_NEXT_WORD = regex.compile(r"\W{0,8}+(\w++)")
_ORDINAL = regex.compile(r"\d{1,3}|[IVX]{1,5}|\p{Lu}")  # or an initial
_MYANMAR_COMMA = "၊"  # Unicode lists it as a sentence terminal


class SentenceSplitter:
    """`get_usual_form` returns a word in the case that it has inside training sentences, or None if it is unknown."""

    def __init__(self, language: str, conventions: Conventions, get_usual_form: Callable[[str], str | None]) -> None:
        self._language = language
        self._abbreviations = set(conventions["abbreviations"])
        self._starters = set(conventions["starters"])
        self._inner_marks = {_MYANMAR_COMMA, *conventions["inner_marks"]}
        self._get_usual_form = get_usual_form

    def find_boundaries(self, line: str) -> list[int]:
        """Return the offset of each sentence of `line` but the first. Its only whitespace must be spaces."""
        if not _INNER_TERMINAL.search(line):
            return []
        candidates = set(self._propose_boundaries(line, line))
        for start, end in pairwise([0, *sorted(candidates), len(line)]):
            if end - start > _MAX_QUOTATION_CHARS:  # sentencex never splits a quotation, however long
                part = line[start:end]
                offsets = self._propose_boundaries(part, _ENCLOSING_MARK.sub(" ", part))
                candidates.update(start + offset for offset in offsets)
        additions = {match.end() for match in _LOWERCASE_CONTINUATION.finditer(line)} - candidates
        boundaries = [0]
        for offset in sorted(candidates | additions):
            if self._is_boundary(line, boundaries[-1], offset, needs_evidence=offset in additions):
                boundaries.append(offset)
        return boundaries[1:]

    def _propose_boundaries(self, text: str, visible_text: str) -> Iterator[int]:
        """Yield the offsets at which sentencex splits `visible_text`, which has the length of `text`."""
        segments = sentencex.segment(get_base_language(self._language), visible_text)
        if "".join(segments) != visible_text:
            return
        for start, end in pairwise([0, *accumulate(map(len, segments[:-1]))]):
            opening = _OPENING_PUNCTUATION.search(text, start, end)
            yield opening.start() + 1 if opening else end

    def _is_boundary(self, line: str, start: int, offset: int, *, needs_evidence: bool) -> bool:
        """Return True if the sentence that begins at `start` ends before `offset`."""
        end = _SENTENCE_END.match(line, start, offset)
        if not end or offset == len(line) or end["marks"][-1] in self._inner_marks:
            return False
        if not end["space"]:
            # ASCII punctuation is then part of a token, and a quotation is then part of a longer sentence.
            is_decimal_point = end["word"][-1:].isdigit() and line[offset].isdigit()
            is_quoted = end["closers"] or regex.match(r"[\p{Pe}\p{Pf}]", line[offset])
            return not (end["marks"][-1].isascii() or is_decimal_point or is_quoted)
        next_match = _NEXT_WORD.match(line, offset)
        previous_word, next_word = end["word"], next_match[1] if next_match else ""
        is_period = end["marks"] == "."
        if is_period and previous_word.casefold() in self._abbreviations:
            return False
        first_word = WORD.search(line, start, offset)
        if next_word[:1].islower() and (needs_evidence or first_word and first_word[0][0].isupper()):
            is_ordinary_word = len(previous_word) > 2 and self._get_usual_form(previous_word) is not None
            is_plain_end = len(end["marks"]) == 1 and not end["closers"]
            return is_plain_end and is_ordinary_word and next_word.casefold() in self._starters
        if is_period and _ORDINAL.fullmatch(previous_word):
            # A capital shows a new sentence only on a word that has none inside sentences.
            usual_form = self._get_usual_form(next_word)
            return next_word[:1].isupper() and usual_form is not None and usual_form.islower()
        return True
