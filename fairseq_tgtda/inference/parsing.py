"""Divides an input into sentences, with their protected spans, glossary terms and translations from the memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import regex

from ..text.frames import FramedSentence, LineLayout
from ..text.lines import clean_line
from ..text.markup import AlignmentHint
from ..text.normalization import SourceNormalizer
from ..text.processor import TextProcessor
from ..text.protection import ProtectedSentence, SentenceProtector
from ..text.sentences import SentenceSplitter
from ..text.spans import SpanKind, capitalize_term, find_spans, find_user_spans
from ..text.words import UnicodeTokenizer
from .translation import Translation
lazy from ..text.glossary import Glossary
lazy from .memory import MemoryMatch, TranslationMemory

_LINE_BREAK = regex.compile(r"(\r?\n)")
_FINAL_TERMINAL = regex.compile(r"(?r)[\p{Sentence_Terminal}…]\W*$")
_HORIZONTAL_SPACE = regex.compile(r"([\t\p{Zs}]+)")


@dataclass(frozen=True)
class ParseOptions:
    keep: str = "none"
    patterns: Sequence[regex.Pattern[str]] = ()  # of --protect
    glossary: Glossary | None = None
    memory: TranslationMemory | None = None
    has_fragments: bool = False  # as in `Decoding`


@dataclass
class Sentence:
    """One sentence of the input, and all that is known about its translation."""

    line_number: int | None  # for warnings
    prefix: str  # the frame, with any line break
    suffix: str
    source: str  # the output if there is nothing to translate
    protected: ProtectedSentence  # with a `match`, its only spans are the markup to insert
    match: MemoryMatch | None = None
    is_fragment: bool = False
    hints: dict[int, AlignmentHint] = field(default_factory=dict)
    translations: list[Translation] = field(default_factory=list)  # the best first


def _clean_characters(line: str) -> str:
    """Return `clean_line(line)`, but with the spaces and tabs of `line`, which frames and spans keep."""
    if (cleaned := clean_line(line)) == line or not cleaned:
        return cleaned
    parts = _HORIZONTAL_SPACE.split(line)
    return "".join(part if index % 2 else clean_line(part) for index, part in enumerate(parts))


def _match_whole_text(line_number: int | None, text: str, match: MemoryMatch | None) -> list[Sentence]:
    """Return `text` as one sentence if `match` is its complete translation."""
    if match is None or match.lacks_markup:
        return []
    prefix, suffix = text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]
    return [Sentence(line_number, prefix, suffix, text.strip(), ProtectedSentence([""], []), match)]


def _match_frame(
    line_number: int | None, layout: LineLayout, frame: FramedSentence, memory: TranslationMemory
) -> Sentence | None:
    text_range = frame.text_start, frame.text_end
    source = layout.line[slice(*text_range)]
    if not (match := memory.find_match(source)):
        return None
    markup = [span for span in layout.get_spans(*text_range) if span.kind is SpanKind.MARKUP and match.lacks_markup]
    protected = ProtectedSentence(LineLayout(layout.line, markup).get_segments(*text_range), markup)
    prefix, suffix = layout.copy_text(frame.start, frame.text_start), layout.copy_text(frame.text_end, frame.end)
    return Sentence(line_number, prefix, suffix, source, protected, match)


class SentenceParser:
    """The text processing before the model, for one direction of one corpus."""

    def __init__(self, processor: TextProcessor) -> None:
        self.normalizer = SourceNormalizer(processor)
        self.is_tokenized = processor.corpus.settings["tokenizer"] == "none"
        spelling = processor.corpus.profile.spellings.get(processor.languages[0])
        self._letters = spelling["letters"] if spelling else ""
        self.words = UnicodeTokenizer(**spelling) if spelling else UnicodeTokenizer()
        self._protector = SentenceProtector(self.normalizer, None if self.is_tokenized else self.words)
        self._splitter = SentenceSplitter(processor.languages[0], processor.conventions, self.normalizer.get_usual_form)

    def parse_text(self, line_number: int | None, text: str, options: ParseOptions) -> Iterator[Sentence]:
        """Yield the sentences of `text`, which may contain line breaks."""
        parts = _LINE_BREAK.split(text)
        if options.memory and "\n" in text.strip() and (target := options.memory.get_exact(text)):
            yield from _match_whole_text(line_number, text, MemoryMatch(target))
            return
        for raw_line, line_break in zip(parts[::2], [*parts[1::2], ""], strict=True):
            line = _clean_characters(raw_line)
            match = options.memory.find_match(line.strip()) if options.memory else None
            sentences = _match_whole_text(line_number, line, match) or self._parse_line(line_number, line, options)
            sentences[-1].suffix += line_break
            yield from sentences

    def _parse_line(self, line_number: int | None, line: str, options: ParseOptions) -> list[Sentence]:
        user_spans, memory = find_user_spans(line, options.patterns), options.memory
        spans = find_spans(line, self.normalizer.is_known_word, user_spans, is_tokenized=self.is_tokenized)
        layout = without_terms = LineLayout(line, spans, self._letters)
        if options.glossary:
            layout = LineLayout(line, options.glossary.add_terms(line, spans), self._letters)
        frames = layout.find_sentences(None if self.is_tokenized else self._splitter.find_boundaries)
        whole_line = layout.find_sentences(None)[0] if memory and len(frames) > 1 else None
        if memory and whole_line and (sentence := _match_frame(line_number, without_terms, whole_line, memory)):
            return [sentence]
        return [
            (_match_frame(line_number, without_terms, frame, memory) if memory else None)
            or self._parse_sentence(line_number, layout, frame, options)
            for frame in frames
        ]

    def _parse_sentence(
        self, line_number: int | None, layout: LineLayout, frame: FramedSentence, options: ParseOptions
    ) -> Sentence:
        text_range = frame.text_start, frame.text_end
        segments, spans = layout.get_segments(*text_range), layout.get_spans(*text_range)
        if frame.start > 0 and layout.line[0].isupper():  # a later sentence is capitalized as the first one is
            segments[0] = segments[0][:1].title() + segments[0][1:]
        protected = self._protector.protect(segments, spans, options.keep)
        if not protected.has_words and options.keep != "none":  # the model's guess is then the only translation
            protected = self._protector.protect(segments, spans)
        prefix, suffix = layout.copy_text(frame.start, frame.text_start), layout.copy_text(frame.text_end, frame.end)
        source = layout.copy_text(*text_range)
        if spans and spans[0].kind is SpanKind.TERM and not segments[0] and protected.is_capitalized:
            source = capitalize_term(source)
        is_fragment = options.has_fragments and not _FINAL_TERMINAL.search("".join(segments))
        return Sentence(line_number, prefix, suffix, source, protected, is_fragment=is_fragment)
