"""A sentence with its protected spans removed, and the source text that the model reads for it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, zip_longest

import regex

from .endings import ENDING, INVERTED_MARKS
from .normalization import SourceNormalizer, is_upper_case
from .placeholders import SENTINEL_CHARS, SPAN_MARKER
from .spans import COPIED_KINDS, Span, SpanKind
from .tokenizer import Escapes
from .words import UnicodeTokenizer

UNSPACED_LETTER = regex.compile(r"[\p{Line_Break=Complex_Context}\p{Tibetan}\p{Han}\p{Hiragana}\p{Katakana}]")
_WORD = regex.compile(rf"{UNSPACED_LETTER.pattern}\p{{M}}*+|\w[^\s{UNSPACED_LETTER.pattern[1:-1]}]*+")
_LETTER = regex.compile(r"\p{L}")
_WORD_CHAR = regex.compile(r"\w")
_WHITESPACE = regex.compile(r"\s+")
_SENTINEL_WORD_BOUNDARY = regex.compile(rf"(?<=\w)(?=[{SENTINEL_CHARS}])|(?<=[{SENTINEL_CHARS}])(?=\w)")
_CONNECTOR = regex.compile(r"[:,]? ?|[/=.\-_@x]")
_MOSES_ESCAPES = Escapes(moses=True)


@dataclass(frozen=True)
class SourcePlan:
    """How the model sees each span, by the span's index. Spans in neither field are omitted."""

    shown: Collection[int]  # as their own text
    sentinels: dict[int, str]  # as the placeholder of this sentinel character


@dataclass(frozen=True)
class ProtectedSentence:
    segments: list[str]  # the normalized text before, between and after the spans
    spans: list[Span]
    is_upper_case: bool = False
    ending: str = ""  # the source's match of ENDING

    @property
    def has_words(self) -> bool:
        return any(map(_LETTER.search, self.segments))

    @property
    def is_capitalized(self) -> bool:
        texts = (span.text if span.kind is SpanKind.TERM else "" for span in self.spans)
        match = _LETTER.search("".join(chain(*zip_longest(self.segments, texts, fillvalue=""))))
        return match is not None and not match[0].islower()

    def compute_word_offsets(self) -> list[int]:
        """Return the number of words before each span, then the total. A span counts as a word, unless it is markup."""
        counts = [len(_WORD.findall(segment)) for segment in self.segments]
        for index, span in enumerate(self.spans, 1):
            counts[index] += span.kind is not SpanKind.MARKUP
        return list(accumulate(counts))

    def find_markup_pairs(self) -> dict[int, int]:
        """Return the index of each closing delimiter by that of its opening one, where the sentence has both."""
        index_by_start = {span.start: index for index, span in enumerate(self.spans) if span.is_closing}
        return {
            index: index_by_start[span.partner_start]
            for index, span in enumerate(self.spans)
            if span.is_opening and span.partner_start in index_by_start
        }

    def plan_source(self, is_shown: Callable[[Span], bool], *, has_placeholders: bool) -> SourcePlan:
        """Return a plan that shows the spans that `is_shown` accepts, and gives placeholders to the first others."""
        shown = {index for index, span in enumerate(self.spans) if is_shown(span)}
        hidden = [index for index, span in enumerate(self.spans) if index not in shown and self._is_word_like(index)]
        return SourcePlan(shown, dict(zip(hidden, SENTINEL_CHARS if has_placeholders else "", strict=False)))

    def has_missing_span(self, plan: SourcePlan, translation: str) -> bool:
        """Return True if a hidden span has no placeholder in `translation`."""
        hidden = (index for index in range(len(self.spans)) if index not in plan.shown and self._is_word_like(index))
        return any(index not in plan.sentinels or plan.sentinels[index] not in translation for index in hidden)

    def _is_word_like(self, index: int) -> bool:
        """Markup and an emoji after the last word are not words of the sentence."""
        if self.spans[index].kind is SpanKind.EMOJI:
            return index + 1 < len(self.spans) or bool(_WORD_CHAR.search(self.segments[-1]))
        return self.spans[index].kind is not SpanKind.MARKUP

    def format_source(self, plan: SourcePlan) -> str:
        """Return the text that the model reads."""
        parts = [self.segments[0]]
        for index, (span, segment) in enumerate(zip(self.spans, self.segments[1:], strict=True)):
            if index in plan.shown:
                parts.append(span.text)
            elif index in plan.sentinels:
                parts.append(plan.sentinels[index])
            elif span.partner_start is None and (segment or index + 1 == len(self.spans)):
                parts[-1] = parts[-1].rstrip(" ")
                parts.append(" " if _WORD_CHAR.match(segment) else "")
            elif span.partner_start is None and self.spans[index + 1].is_opening:
                parts.append(" ")
            parts.append(segment)
        text = "".join(parts)
        return " ".join((_SENTINEL_WORD_BOUNDARY.sub(" ", text) if plan.sentinels else text).split())

    def split_at_pair(self, opening: int, closing: int) -> tuple[ProtectedSentence, ProtectedSentence]:
        """Return the text between two delimiters, and the sentence with one literal span in place of that text."""
        inner = ProtectedSentence(self.segments[opening + 1 : closing + 1], self.spans[opening + 1 : closing])
        outer_spans = [*self.spans[:opening], Span("", SpanKind.LITERAL), *self.spans[closing + 1 :]]
        return inner, ProtectedSentence(self.segments[: opening + 1] + self.segments[closing + 1 :], outer_spans)


def _is_foreign_word(word: str, seen_characters: set[str]) -> bool:
    """In a script without spaces, one unseen character must not keep a whole phrase from being translated."""
    unseen_count = sum(character not in seen_characters for character in word)
    return unseen_count > len(word) / 2 if unseen_count and UNSPACED_LETTER.match(word) else unseen_count > 0


def _can_merge(first: Span, gap: str, second: Span) -> bool:
    """Return True for the words of a name, and for literals such as "%d/%d", which then share one placeholder."""
    if first.replacement is not None or second.replacement is not None:
        return False
    if first.kind in COPIED_KINDS and second.kind in COPIED_KINDS:
        return bool(_CONNECTOR.fullmatch(gap))
    if gap not in ("", " ") or first.kind is not second.kind:
        return False
    return first.kind is SpanKind.EMOJI or first.kind is SpanKind.WORD and (first.text + " " + second.text).istitle()


def _merge_adjacent_spans(parts: Iterator[str | Span]) -> tuple[list[str], list[Span]]:
    """Return the segments and spans of a sequence of both."""
    segments: list[str] = []
    groups: list[list[Span]] = []
    pending_text: list[str] = []
    for part in parts:
        if isinstance(part, str):
            pending_text.append(part)
            continue
        gap, pending_text = "".join(pending_text), []
        if groups and _can_merge(groups[-1][-1], gap, part):
            groups[-1].append(replace(part, text=gap + part.text))
        else:
            segments.append(gap)
            groups.append([part])
    spans = []
    for group in groups:
        kind = SpanKind.POSITIONAL if any(span.kind is SpanKind.POSITIONAL for span in group) else group[0].kind
        spans.append(replace(group[0], text="".join(span.text for span in group), kind=kind))
    return [*segments, "".join(pending_text)], spans


class SentenceProtector:
    """Builds ProtectedSentence objects. Without `tokenizer`, text is already tokenized and is not normalized."""

    def __init__(self, normalizer: SourceNormalizer, tokenizer: UnicodeTokenizer | None) -> None:
        self._normalizer, self._tokenizer = normalizer, tokenizer

    def protect(self, segments: Sequence[str], spans: Sequence[Span], keep: str = "none") -> ProtectedSentence:
        """Return the sentence of `spans` and the raw `segments` around them.

        `keep` selects the words missing from the training text that also become spans: none, names or unknown.
        """
        text, ending = self._extract_ending(_WHITESPACE.sub(" ", SPAN_MARKER.join(segments)), spans)
        is_upper = self._tokenizer is not None and is_upper_case(text)
        normalized = self._normalizer.normalize(text) if self._tokenizer else text
        parts = self._find_word_spans(normalized.split(SPAN_MARKER), spans, keep, is_upper)
        return ProtectedSentence(*_merge_adjacent_spans(parts), is_upper, ending)

    def _extract_ending(self, text: str, spans: Sequence[Span]) -> tuple[str, str]:
        """Return `text` and its ending. Marks that are rare in the training text are replaced with a period."""
        end = len(text)
        for span in reversed(spans):
            if span.kind is not SpanKind.MARKUP or not text.endswith(SPAN_MARKER, 0, end):
                break
            end -= 1
        if not (match := ENDING.search(text, 0, end)):
            return text, ""
        if not self._normalizer.is_frequent_mark(match["marks"]):
            before = text[: match.start()].translate(dict.fromkeys(map(ord, INVERTED_MARKS)))
            text = (before.rstrip(" ") if self._tokenizer else before) + "." + text[match.end("marks") :]
        return text, match[0]

    def _is_foreign_token(self, token: str) -> bool:
        seen = self._normalizer.seen_characters
        if self._tokenizer:
            return _is_foreign_word(token, seen)
        text = _MOSES_ESCAPES.unescape(token)  # tokenized text has escapes, and its case is not normalized
        return _is_foreign_word(text, seen) and _is_foreign_word(text.lower(), seen)

    def _find_word_spans(
        self, segments: list[str], spans: Sequence[Span], keep: str, is_upper: bool
    ) -> Iterator[str | Span]:
        """Yield the text and the spans in order, with new spans for foreign words and those that `keep` selects."""
        seen = self._normalizer.seen_characters
        is_first_word = True  # its capital does not show a name
        for segment, span in zip(segments, [*spans, None], strict=True):
            if keep == "none" and seen.issuperset(segment):
                tokens = [(segment, False)]
            elif self._tokenizer is None:
                tokens = [(token, False) for token in regex.split("( )", segment)]
            else:
                tokens = self._tokenizer.split(segment)
            for token, is_word in tokens:
                is_name = not is_first_word and token[:1].isupper()
                is_selected = is_word and (keep == "unknown" or keep == "names" and is_name)
                if self._is_foreign_token(token):
                    yield Span(token, SpanKind.LITERAL)
                elif is_selected and not self._normalizer.is_known_word(token):
                    yield Span(token.upper() if is_upper else token, SpanKind.WORD)
                else:
                    yield token
                is_first_word &= not is_word
            if span:
                yield span
