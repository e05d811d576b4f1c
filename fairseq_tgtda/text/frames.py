"""Divides a line into sentences and the frames around them. A frame is copied, and never shown to the model."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import regex

from .spans import COPIED_KINDS, Span, SpanKind

_TIME = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?"
_BEFORE_NEW_TEXT = r"(?=\s++(?:\P{Ll}|[a-z]{1,5}\)))"  # so that the number is not the subject of a sentence
_LINE_MARKER = regex.compile(
    r"(?:[\-–—*+•◦‣⁃▪▫■□●○►▶→·※]|#{1,6}+|>++|\[[ xX]\]"  # bullets, headings, block quotes, task lists
    r"|\(?(?:\d{1,3}+(?:\.\d{1,3}+)*+|[a-zA-Z]|[ivx]{1,5}+|[IVX]{1,5}+)\)|\[\d{1,3}\]"  # (2), a), [3]
    r"|(?:\d{1,3}+\.)++|[a-z]\.(?! ?\p{L}\.)|(?:[A-Z]|[ivx]{2,5}|[IVX]{2,5})\."  # 2., a., IV.
    rf"|\d{{1,3}}+(?:\.\d{{1,3}}+){{2,}}+{_BEFORE_NEW_TEXT}"  # 1.2.3
    rf"|{_TIME} ?--> ?{_TIME}|[\[(]{_TIME}(?: ?(?:-->|[\-–]) ?{_TIME})?[\])]"
    rf"|\d\d:\d\d:\d\d(?:[.,]\d++)?{_BEFORE_NEW_TEXT}"
    r")(?=\s)|[•◦‣⁃▪■●・①-⑳]|\d{1,3}+[、）]|（\d{1,3}+）|[\-–—](?=\p{Lu}\p{Ll}|[¿¡])"
)
_CLOSING_HEADING_MARK = regex.compile(r"(?r)(?<=\s)#++")
_ENCLOSING_PAIRS = (
    '""',
    "“”",
    "„“",
    "„”",
    "””",
    "«»",
    "»«",
    "‹›",
    "‘’",
    "‚‘",
    "「」",
    "『』",
    "()",
    "[]",
    "（）",
    "''",
)
_APOSTROPHE = regex.compile(r"(?<=\w)['’](?=\w)")
_BLOCK_TAG = regex.compile(r"(?i)</?(?:p|div|li|ul|ol|dl|dt|dd|table|tr|td|th|h[1-6]|title|option|blockquote)[\s>]")
_WHITESPACE = regex.compile(r"[^\S ]")
_EDGE_KINDS = (SpanKind.MARKUP, SpanKind.EMOJI)


@dataclass(frozen=True)
class FramedSentence:
    """Offsets in a line. The frame is `start:text_start` and `text_end:end`."""

    start: int
    text_start: int
    text_end: int
    end: int


class LineLayout:
    """A line with its `spans`. `letters` holds the signs that the language writes as letters, which are no quotes."""

    def __init__(self, line: str, spans: list[Span], letters: str = "") -> None:
        self.line, self._spans, self._letters = line, spans, letters
        self._starts = [span.start for span in spans]
        self._span_by_start = {span.start: span for span in spans}
        self._span_by_end = {span.end: span for span in spans}

    def get_spans(self, start: int, end: int) -> list[Span]:
        return self._spans[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def get_segments(self, start: int, end: int) -> list[str]:
        """Return the text before, between and after the spans of the range."""
        edges = [start, *(edge for span in self.get_spans(start, end) for edge in (span.start, span.end)), end]
        return [self.line[left:right] for left, right in zip(edges[::2], edges[1::2], strict=True)]

    def copy_text(self, start: int, end: int) -> str:
        """Return the output for a range that is not translated."""
        if not self._spans:
            return self.line[start:end]
        span_texts = [*(span.output_text for span in self.get_spans(start, end)), ""]
        return "".join(segment + text for segment, text in zip(self.get_segments(start, end), span_texts, strict=True))

    def find_sentences(self, find_boundaries: Callable[[str], list[int]] | None) -> list[FramedSentence]:
        """Return sentences that together cover the line. Without `find_boundaries` there is exactly one."""
        start, end = self._strip_frame(0, len(self.line), has_line_markers=True)
        boundaries = self._find_boundaries(start, end, find_boundaries) if find_boundaries else []
        if not boundaries:
            return [FramedSentence(0, start, end, len(self.line))]
        return [
            FramedSentence(left, *self._strip_frame(max(left, start), min(right, end), has_line_markers=False), right)
            for left, right in pairwise([0, *boundaries, len(self.line)])
        ]

    def _is_inside_span(self, offset: int) -> bool:
        index = bisect_right(self._starts, offset - 1) - 1
        return index >= 0 and offset < self._spans[index].end

    def _find_boundaries(self, start: int, end: int, find_boundaries: Callable[[str], list[int]]) -> list[int]:
        """The splitter sees markup as spaces and a literal as one word. A block-level tag is always a boundary."""
        spans, segments = self.get_spans(start, end), self.get_segments(start, end)
        visible_parts = [segments[0]]
        for span, segment in zip(spans, segments[1:], strict=True):
            if span.kind is SpanKind.MARKUP:
                visible_parts += [" " * len(span.text), segment]
            elif span.kind in (SpanKind.NUMBER, SpanKind.EMOJI):
                visible_parts += [span.text, segment]
            else:
                visible_parts += ["X".ljust(len(span.text), "x"), segment]
        boundaries = {span.start for span in spans if span.kind is SpanKind.MARKUP and _BLOCK_TAG.match(span.text)}
        for boundary in find_boundaries(_WHITESPACE.sub(" ", "".join(visible_parts))):
            offset = start + boundary
            while (previous := self._span_by_end.get(offset)) and previous.is_opening:
                offset = previous.start
            boundaries.add(offset)
        return sorted(offset for offset in boundaries if start < offset < end and not self._is_inside_span(offset))

    def _strip_frame(self, start: int, end: int, *, has_line_markers: bool) -> tuple[int, int]:
        """Return the range without the whitespace, markers, markup, emoji and quotes that surround it."""
        while start < end:
            first, last = self._span_by_start.get(start), self._span_by_end.get(end)
            if self.line[start].isspace():
                start += 1
            elif self.line[end - 1].isspace():
                end -= 1
            elif first and self._is_frame_span(first, start, end):
                start = first.end
            elif last and self._is_frame_span(last, start, end):
                end = last.start
            elif first and last and first.partner_start == last.start:
                start, end = first.end, last.start
            elif first and first.kind in COPIED_KINDS and self.line.startswith(": ", first.end, end):
                start = first.end + 2  # "%s: message"
            elif last and last.kind in COPIED_KINDS and self.line.endswith(": ", start, last.start):
                end = last.start - 2  # "message: %s"
            elif has_line_markers and (marker_end := self._find_marker_end(start, end)):
                start = marker_end
            elif self.line.startswith("#") and (mark := _CLOSING_HEADING_MARK.match(self.line, start, end)):
                end = mark.start()
            elif not first and not last and self._is_enclosed(start, end):
                start, end = start + 1, end - 1
            else:
                break
        return start, end

    @staticmethod
    def _is_frame_span(span: Span, start: int, end: int) -> bool:
        has_partner_in_range = span.partner_start is not None and start <= span.partner_start < end
        return span.kind in _EDGE_KINDS and not has_partner_in_range

    def _find_marker_end(self, start: int, end: int) -> int | None:
        match = _LINE_MARKER.match(self.line, start, end)
        return match.end() if match and not self._is_inside_span(match.end()) else None

    def _is_enclosed(self, start: int, end: int) -> bool:
        """Return True if the first and last characters are one pair of quotes or brackets."""
        opener, closer = self.line[start], self.line[end - 1]
        if end - start < 2 or opener + closer not in _ENCLOSING_PAIRS or opener in self._letters:
            return False
        inner_text = _APOSTROPHE.sub("", "x".join(self.get_segments(start + 1, end - 1)))
        return opener not in inner_text and closer not in inner_text
