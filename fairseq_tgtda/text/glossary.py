"""Finds a glossary's source terms in a line, as protected spans whose replacement is the target term."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence

import regex

from ..errors import UserError
from .lines import clean_line
from .protection import UNSPACED_LETTER
from .spans import Span, SpanKind, capitalize_term

MAX_TERM_TOKENS = 30
_TOKEN = regex.compile(rf"{UNSPACED_LETTER.pattern}\p{{M}}*+|(?:(?!{UNSPACED_LETTER.pattern})\w)++|\S")
_Key = tuple[str, ...]


def _fold_token(token: str) -> str:
    return "'" if token == "’" else token.casefold()


def _is_upper_case(text: str) -> bool:
    return text.isupper() and sum(map(str.isupper, text)) > 1


class Glossary:
    """The `entries` are pairs of a source term and its target term. Case is ignored, except that of an acronym."""

    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        self._entries: dict[_Key, dict[str, str]] = {}
        self._prefixes: set[_Key] = set()
        for source, target in entries:
            source, target = clean_line(source), clean_line(target)
            key = tuple(map(_fold_token, _TOKEN.findall(source)))
            if not key or not target:
                raise UserError(f"glossary entry {source!r}, {target!r}: a term is empty")
            if len(key) > MAX_TERM_TOKENS:
                raise UserError(f"glossary term {source[:50]!r}: longer than the limit of {MAX_TERM_TOKENS} tokens")
            if (previous := self._entries.setdefault(key, {}).setdefault(source, target)) != target:
                raise UserError(f"glossary term {source!r} has two translations, {previous!r} and {target!r}: keep one")
            self._prefixes.update(key[:length] for length in range(1, len(key) + 1))

    def _find_target(self, key: _Key, text: str) -> str | None:
        """Return the target term for `text`, an occurrence of `key`, or None if only an acronym has that key."""
        entries = self._entries.get(key, {})
        if text in entries:
            return entries[text]
        sources = [source for source in entries if text.isupper() or not _is_upper_case(source)]
        if not sources:
            return None
        target = entries[min(sources, key=lambda source: not source.islower())]
        return target.upper() if _is_upper_case(text) else target

    def _find_candidates(self, line: str, markers: Sequence[Span]) -> Iterator[Span]:
        """Yield every occurrence of a term. One that is interrupted by some of `markers` is followed by them."""
        marker_starts = [marker.start for marker in markers]
        edges = [0, *(edge for marker in markers for edge in (marker.start, marker.end)), len(line)]
        ranges = zip(edges[::2], edges[1::2], strict=True)
        matches = [match for start, end in ranges for match in _TOKEN.finditer(line, start, end)]
        tokens = [_fold_token(match[0]) for match in matches]
        for first in range(len(tokens)):
            for last in range(first, len(tokens)):
                if (key := tuple(tokens[first : last + 1])) not in self._prefixes:
                    break
                start, end = matches[first].start(), matches[last].end()
                inner = markers[bisect_left(marker_starts, start) : bisect_left(marker_starts, end)]
                text = " ".join(match[0] for match in matches[first : last + 1]) if inner else line[start:end]
                if (target := self._find_target(key, text)) is None:
                    continue
                if inner:
                    target = capitalize_term(target) if start == 0 and text[0].isupper() else target
                    target += "".join(marker.text for marker in inner)
                yield Span(line[start:end], SpanKind.LITERAL if inner else SpanKind.TERM, start, replacement=target)

    def add_terms(self, line: str, spans: Sequence[Span]) -> list[Span]:
        """Return `spans` with the terms of `line`. Of two that overlap, the longer one is taken.

        A term may contain a number or literal, but is not looked for within one, such as code or a link.
        """
        markers = [span for span in spans if span.kind is SpanKind.MARKUP and span.partner_start is None]
        starts, ends = [span.start for span in spans], [span.end for span in spans]
        is_taken, terms = bytearray(len(line)), []
        for term in sorted(self._find_candidates(line, markers), key=lambda term: -len(term.text)):
            overlapped = spans[bisect_right(ends, term.start) : bisect_left(starts, term.end)]
            is_blocked = any(
                span.start < term.start or span.end > term.end or span.partner_start is not None for span in overlapped
            )
            if not is_blocked and not any(is_taken[term.start : term.end]):
                is_taken[term.start : term.end] = b"\1" * len(term.text)
                terms.append(term)
        return sorted([*terms, *(span for span in spans if not is_taken[span.start])], key=lambda span: span.start)
