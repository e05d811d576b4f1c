"""A translation memory: returns the stored translation of a text that differs at most in its protected spans."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import regex

from ..text.lines import clean_line
from ..text.numbers import get_number_key
from ..text.spans import ENCLOSING_PAIRS, Span, SpanKind, find_spans, find_user_spans

_MAX_CANDIDATES = 5  # of the stored sources with one template
_LINE_BREAK = regex.compile(r"(?<!\s)\s*[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]\s*")
_NON_TEXT = regex.compile(r"[\x00-\x08\x0e-\x1b\ufeff\ufffe\uffff]")


class MemoryMatch(NamedTuple):
    text: str
    has_replaced_spans: bool = False
    lacks_markup: bool = False  # if True, `text` has no markup, and the source's must be inserted


def _replace_spans(text: str, replacements: Iterable[tuple[Span, str]]) -> str:
    parts, offset = [], 0
    for span, replacement in sorted(replacements, key=lambda pair: pair[0].start):
        parts += [text[offset : span.start], replacement]
        offset = span.end
    return "".join([*parts, text[offset:]])


def _get_markup_gap(text: str, span: Span) -> str:
    """Return what takes the place of removed markup: a space if it is a break between two words."""
    is_between_words = text[span.start - 1 : span.start].strip() and text[span.end : span.end + 1].isalnum()
    return " " if span.partner_start is None and is_between_words else ""


def _remove_quotes(span: Span) -> Span:
    """Return `span` without the quotes around it, which a translation may change."""
    if span.kind is not SpanKind.MARKUP and len(span.text) > 2 and span.text[0] + span.text[-1] in ENCLOSING_PAIRS[:-2]:
        return Span(span.text[1:-1], span.kind, span.start + 1)
    return span


def _build_template(text: str, spans: Sequence[Span]) -> str:
    """Return `text` without its markup, and with one character for each number and another for each other span."""
    symbols = {SpanKind.NUMBER: "\ue000"}
    replacements = (
        (span, _get_markup_gap(text, span) if span.kind is SpanKind.MARKUP else symbols.get(span.kind, "\ue001"))
        for span in spans
    )
    return clean_line(_replace_spans(text, replacements))


def _get_span_key(span: Span) -> Hashable:
    return get_number_key(span.text) if span.kind is SpanKind.NUMBER else span.text


def _describe_structure(spans: Sequence[Span], text: str) -> list[tuple[bool, bool, bool, int]]:
    """Return the role of each of `spans` with the number of visible characters before it."""
    structure, offset, count = [], 0, 0
    for span in spans:
        count += len("".join(text[offset : span.start].split()))
        structure.append((span.kind is SpanKind.MARKUP, span.is_opening, span.is_closing, count))
        offset = span.end
    return structure


def _locate_spans(spans: Sequence[Span], candidates: Sequence[Span]) -> list[Span | None]:
    """Return the one of `candidates`, the spans of a translation, that each of `spans` became, or None."""
    by_key: defaultdict[Hashable, deque[Span]] = defaultdict(deque)
    for candidate in candidates:
        by_key[_get_span_key(candidate)].append(candidate)
    located = [queue.popleft() if (queue := by_key[_get_span_key(span)]) else None for span in spans]
    return [None if by_key[_get_span_key(span)] else each for span, each in zip(spans, located, strict=True)]


def _is_sorted(spans: Iterable[Span | None]) -> bool:
    starts = [span.start if span else -1 for span in spans]
    return -1 not in starts and starts == sorted(starts)


class TranslationMemory:
    """Each of `corpora` has pairs of a source and its translation. `patterns` are those of --protect.

    Of several translations of one source, the first corpus's most frequent one is used.
    """

    def __init__(
        self, corpora: Iterable[Iterable[tuple[str, str]]], patterns: Sequence[regex.Pattern[str]] = ()
    ) -> None:
        self._patterns = patterns
        self._targets: dict[str, str] = {}
        self._sources_by_template: dict[str, list[str]] = {}
        for pairs in corpora:
            counts = Counter((clean_line(source), _NON_TEXT.sub("", target).strip()) for source, target in pairs)
            for (source, target), _ in counts.most_common():
                if source and target and source not in self._targets:
                    self._targets[source] = target
                    if spans := self._find_spans(source):
                        self._sources_by_template.setdefault(_build_template(source, spans), []).append(source)

    def __len__(self) -> int:
        return len(self._targets)

    def _find_spans(self, text: str) -> list[Span]:
        return list(map(_remove_quotes, find_spans(text, lambda _: False, find_user_spans(text, self._patterns))))

    def get_exact(self, text: str) -> str | None:
        """Return the stored translation of `text`, with its line breaks."""
        return self._targets.get(clean_line(text))

    def find_match(self, text: str) -> MemoryMatch | None:
        """Return the stored translation of the line `text`, with the spans of `text`, or None."""
        if (target := self.get_exact(text)) is not None:
            return MemoryMatch(_LINE_BREAK.sub(" ", target))
        spans = self._find_spans(text)
        template = _build_template(text, spans)
        sources = [template] if template in self._targets else self._sources_by_template.get(template, [])
        matches = (self._adapt_target(source, text, spans) for source in sources[:_MAX_CANDIDATES])
        return min(
            filter(None, matches), key=lambda match: (match.has_replaced_spans, match.lacks_markup), default=None
        )

    def _adapt_target(self, source: str, text: str, spans: list[Span]) -> MemoryMatch | None:
        """Return the translation of `source` with the `spans` of `text`, or None if it lacks a span to replace."""
        target = _LINE_BREAK.sub(" ", self._targets[source])
        old_spans, target_spans = self._find_spans(source), self._find_spans(target)
        located = _locate_spans(old_spans, target_spans)
        old_markup = [each for span, each in zip(old_spans, located, strict=True) if span.kind is SpanKind.MARKUP]
        new_markup = [span for span in spans if span.kind is SpanKind.MARKUP]
        keeps_markup = _describe_structure(old_spans, source) == _describe_structure(spans, text)
        if keeps_markup := keeps_markup and _is_sorted(old_markup):
            replacements = [(old, new.text) for old, new in zip(old_markup, new_markup, strict=True) if old]
        else:
            markup = (span for span in target_spans if span.kind is SpanKind.MARKUP)
            replacements = [(span, _get_markup_gap(target, span)) for span in markup]
        old_literals = [pair for pair in zip(old_spans, located, strict=True) if pair[0].kind is not SpanKind.MARKUP]
        new_literals = [span for span in spans if span.kind is not SpanKind.MARKUP]
        if len(old_literals) != len(new_literals):  # the text has a character that templates use
            return None
        pairs = list(zip(old_literals, new_literals, strict=True))
        changed = [(target_span, new.text) for (old, target_span), new in pairs if old.text != new.text]
        positional = [target_span for (_, target_span), new in pairs if new.kind is SpanKind.POSITIONAL]
        if any(span is None for span, _ in changed) or changed and not _is_sorted(positional):
            return None
        replacements += [(span, replacement) for span, replacement in changed if span]
        result = regex.sub(" {2,}", " ", _replace_spans(target, replacements)).strip()
        return MemoryMatch(result, bool(changed), bool(new_markup) and not keeps_markup)
