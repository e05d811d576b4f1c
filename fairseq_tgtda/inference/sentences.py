"""Translates raw lines with any decoder. `Translator` and a recipe's own scores both use this module."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from math import sumprod

from ..errors import UserError
from ..text.conventions import WORD
from ..text.endings import restore_ending
from ..text.languages import get_base_language
from ..text.lines import MAX_LINE_CHARS, clean_line
from ..text.markup import MAX_ALIGNED_PAIRS, AlignmentHint
from ..text.processor import TextProcessor
from ..text.protection import ProtectedSentence, SourcePlan
from ..text.restoration import locate_shown_spans, locate_terms, restore_spans
from ..text.spans import Span, SpanKind, compile_user_patterns
from .confidence import compute_features
from .decoding import Decoding
from .engines import Subwords
from .parsing import ParseOptions, Sentence, SentenceParser
from .subword_model import Decode, ModelOutput, SubwordModel, combine_candidates
from .translation import Flag, Origin, Translation
lazy from ..text.glossary import Glossary
lazy from .memory import MemoryMatch, TranslationMemory

_MAX_SHOWN_SPAN_CHARS = 64
_NumberedLine = tuple[int | None, str]


def _merge_translations(text: str, parts: Sequence[Translation], score: float) -> Translation:
    """Return the translation `text`, whose sentences are `parts`. Features are averaged by length."""
    origins, modelled = {part.origin for part in parts} - {Origin.COPY}, [part for part in parts if part.features]
    total_length = sum(len(part.text) + 1 for part in modelled)
    weights = [(len(part.text) + 1) / total_length for part in modelled]
    return Translation(
        text,
        origins.pop() if len(origins) == 1 else Origin.MIXED if origins else Origin.COPY,
        frozenset(chain.from_iterable(part.flags for part in parts)),
        tuple(dict.fromkeys(chain.from_iterable(part.untranslated_words for part in parts))),
        score=score,
        features=tuple(sumprod(values, weights) for values in zip(*(part.features for part in modelled), strict=True)),
    )


def _flag_untranslated(translation: Translation, words: Sequence[str]) -> Translation:
    if not words:
        return translation
    return replace(translation, flags=translation.flags | {Flag.UNTRANSLATED}, untranslated_words=tuple(words))


def _list_kept_words(sentence: ProtectedSentence) -> list[str]:
    """Return the words that are spans because the training text lacks them or their letters."""
    return [span.text for span in sentence.spans if span.start < 0 and any(map(str.isalpha, span.text))]


def _restore_match(sentence: Sentence, match: MemoryMatch) -> Translation:
    text = match.text
    if sentence.protected.spans:
        text = restore_spans(sentence.protected, SourcePlan((), {}), text, {}, sentence.hints)
    return Translation(text, Origin.MEMORY, frozenset([Flag.SPANS_REPLACED] if match.has_replaced_spans else []))


class _LineTranslator:
    """The text processing around the model, for one direction of one corpus."""

    def __init__(self, processor: TextProcessor) -> None:
        self._processor, self._conventions = processor, processor.conventions
        self.parser = SentenceParser(processor)
        self._normalizer = self.parser.normalizer

    def _can_show_span(self, span: Span) -> bool:
        """A model that copies a number or chooses a term itself also adapts the words around it."""
        if span.kind is SpanKind.TERM:
            is_suitable = not span.text.isupper()
        else:
            is_literal = span.kind is SpanKind.LITERAL and not self._processor.corpus.has_placeholders
            is_suitable = (span.kind is SpanKind.NUMBER or is_literal) and span.replacement is None
        is_short = len(span.text) <= _MAX_SHOWN_SPAN_CHARS
        return is_suitable and is_short and self._normalizer.seen_characters.issuperset(span.text)

    def _plan_source(
        self, sentence: ProtectedSentence, is_shown: Callable[[Span], bool] = lambda _: False
    ) -> SourcePlan:
        return sentence.plan_source(is_shown, has_placeholders=self._processor.corpus.has_placeholders)

    def _encode(self, sentence: ProtectedSentence, plan: SourcePlan) -> Subwords:
        subwords = self._processor.to_subwords(sentence.format_source(plan))
        return subwords if self.parser.is_tokenized else self._processor.replace_unknown_subwords(subwords)

    def translate_sentences(self, model: SubwordModel, sentences: list[Sentence]) -> None:
        """Fill in the `translations`. A sentence whose shown spans fail the check is translated again with fewer."""
        modelled = [each for each in sentences if each.protected.has_words and not each.match]
        pending = [(each, self._plan_source(each.protected, self._can_show_span)) for each in modelled]
        pending = self._run_pass(model, pending, sentences, keeps_terms=True)
        while pending:
            pending = self._run_pass(model, pending, [], keeps_terms=False)
        for sentence in sentences:
            if sentence.match:
                sentence.translations = [_restore_match(sentence, sentence.match)]

    def _run_pass(
        self,
        model: SubwordModel,
        pending: list[tuple[Sentence, SourcePlan]],
        needing_hints: list[Sentence],
        *,
        keeps_terms: bool,
    ) -> list[tuple[Sentence, SourcePlan]]:
        """Translate `pending` in one call of the decoder. Return those that fail the check, with their next plan.

        That plan shows nothing, or with `keeps_terms` the terms that the model has translated as listed.
        """
        sources = [(sentence.line_number, self._encode(sentence.protected, plan)) for sentence, plan in pending]
        hint_keys = []
        for sentence in needing_hints:
            for opening, closing in islice(sentence.protected.find_markup_pairs().items(), MAX_ALIGNED_PAIRS):
                parts = sentence.protected.split_at_pair(opening, closing)
                if all(part.has_words for part in parts):
                    hint_keys.append((sentence, opening))
                    sources += [(None, self._encode(part, self._plan_source(part))) for part in parts]
        outputs = model.translate(sources)
        hint_texts = (self._processor.to_text(output.hypotheses[0][0]) for output in outputs[len(pending) :])
        for sentence, opening in hint_keys:
            sentence.hints[opening] = AlignmentHint(next(hint_texts), next(hint_texts))
        failed = []
        for (sentence, plan), (_, source), output in zip(pending, sources, outputs, strict=False):
            sentence.translations = self._restore_hypotheses(sentence, plan, source, output)
            if not sentence.translations:
                protected, text = sentence.protected, self._processor.to_text(output.hypotheses[0][0])
                terms = {protected.spans[index] for index in locate_terms(protected, plan, text) if keeps_terms}
                failed.append((sentence, self._plan_source(protected, terms.__contains__)))
        return failed

    def _restore_hypotheses(
        self, sentence: Sentence, plan: SourcePlan, source: Subwords, output: ModelOutput
    ) -> list[Translation]:
        """Return the hypotheses of `output` that pass the check; none if the best one fails."""
        protected, translations = sentence.protected, []
        for subwords, score in output.hypotheses:
            text = self._processor.to_text(subwords)
            text = text.rstrip(".。") if sentence.is_fragment else text
            text = text.upper() if protected.is_upper_case else text
            text = self._restore_ending(text, protected.ending) if protected.ending else text
            shown_ranges = locate_shown_spans(protected, plan, text, self._conventions["number_words"])
            if shown_ranges is not None:
                has_unaligned_pair = len(protected.find_markup_pairs()) > MAX_ALIGNED_PAIRS
                uses_position = has_unaligned_pair or protected.has_missing_span(plan, text)
                flags = output.flags | ({Flag.SPAN_BY_POSITION} if uses_position else set())
                restored = restore_spans(protected, plan, text, shown_ranges, sentence.hints)
                translation = Translation(restored, flags=flags, score=score)
                words = _list_kept_words(protected)
                translations.append(
                    self.assess_output(" ".join(protected.segments), source, subwords, translation, words)
                )
            elif not translations:
                break
        return translations

    def assess_output(
        self, source: str, source_subwords: Subwords, subwords: Subwords, translation: Translation, kept: Sequence[str]
    ) -> Translation:
        """Return `translation` with its features, and with the words that were `kept` or that the model has copied."""
        unknown = [word for word in WORD.findall(source) if not self._normalizer.is_known_word(word)]
        output_words = set(WORD.findall(translation.text.casefold())) if unknown else set()
        copied = [word for word in unknown if len(word) > 1 and word.casefold() in output_words]
        unknown_fraction = (len(unknown) + len(kept)) / max(len(WORD.findall(source)) + len(kept), 1)
        features = compute_features(source_subwords, subwords, translation.score, unknown_fraction)
        return _flag_untranslated(replace(translation, features=features), [*kept, *copied])

    def _restore_ending(self, text: str, ending: str) -> str:
        forms = self._conventions["endings"]
        if self.parser.is_tokenized:
            forms = {"?": " ?", "!": " !", "…": " ..."} | forms
        return restore_ending(text, ending, forms, get_base_language(self._processor.languages[1]))

    def assemble_text(self, sentences: list[Sentence]) -> list[Translation]:
        """Return the translations of one input. A sentence with nothing to translate has no part in the score."""
        results = []
        scored = [[(each, each.score) for each in sentence.translations] for sentence in sentences]
        for translations, score in combine_candidates(list(filter(None, scored))):
            remaining, parts, texts = iter(translations), [], []
            for sentence, following in zip(sentences, [*sentences[1:], None], strict=True):
                if sentence.translations:
                    part = next(remaining)
                else:
                    part = _flag_untranslated(
                        Translation(sentence.source, Origin.COPY), _list_kept_words(sentence.protected)
                    )
                text = part.text
                if sentence.suffix.startswith(": ") and not sentence.source.endswith("."):
                    text = text.removesuffix(".")  # the model took "message" in "message: %s" for a sentence
                suffix = self._adapt_separator(text, sentence, following) if following else sentence.suffix
                parts.append(part)
                texts += [sentence.prefix, text, suffix]
            results.append(_merge_translations("".join(texts), parts, score))
        return results

    def _adapt_separator(self, text: str, sentence: Sentence, following: Sentence) -> str:
        """Return the suffix of `sentence`. Whether a space separates sentences depends on the script of `text`."""
        if not sentence.translations or sentence.suffix.strip(" "):
            return sentence.suffix
        if not text or self.parser.words.is_unspaced_boundary(text, ""):
            return ""
        is_source_unspaced = not sentence.source[-1].isascii() and not following.prefix.startswith("<")
        return sentence.suffix or (" " if is_source_unspaced else "")


_get_line_translator = lru_cache(maxsize=1)(_LineTranslator)


def _translate_unprocessed(model: SubwordModel, lines: list[_NumberedLine]) -> list[list[Translation]]:
    processor, translator = model.processor, _get_line_translator(model.processor)
    sources = [(number, processor.to_subwords(clean_line(line))) for number, line in lines]
    results = []
    for (_, line), (_, source), output in zip(lines, sources, model.translate(sources), strict=True):
        translations = []
        for subwords, score in output.hypotheses:
            translation = Translation(processor.decode(" ".join(subwords)), flags=output.flags, score=score)
            translations.append(translator.assess_output(line, source, subwords, translation, ()))
        results.append(translations if source else [Translation("", Origin.COPY)])
    return results


def _translate_processed(
    model: SubwordModel, lines: list[_NumberedLine], options: ParseOptions
) -> list[list[Translation]]:
    translator = _get_line_translator(model.processor)
    parsed = [list(translator.parser.parse_text(number, line, options)) for number, line in lines]
    translator.translate_sentences(model, list(chain.from_iterable(parsed)))
    return list(map(translator.assemble_text, parsed))


def strip_line_terminator(text: str) -> str:
    """Return a line as read from a file without its terminator. Text of several lines keeps all its line breaks."""
    return text.removesuffix("\n").removesuffix("\r") if "\n" not in text[:-1] else text


def _select_distinct_texts(translations: list[Translation]) -> list[Translation]:
    best_by_text: dict[str, Translation] = {}
    for translation in sorted(translations, key=lambda translation: -translation.score):
        best_by_text.setdefault(translation.text, translation)
    return list(best_by_text.values())


def rank_translations(
    processor: TextProcessor,
    lines: Sequence[str],
    decode: Decode,
    decoding: Decoding,
    *,
    first_line_number: int | None = 1,
    glossary: Glossary | None = None,
    memory: TranslationMemory | None = None,
) -> list[list[Translation]]:
    """Return the translations of each line, the best first, at most as many as `decode` returns for a source.

    `decode` is called at most twice, or three times with a `glossary`, and never with an empty batch, an empty source
    or one over MAX_SUBWORDS. Without `first_line_number`, no warning is logged. With `decoding.line_by_line`, as for
    the paper's scores, lines reach the model unchanged unless there is a `decoding.protect`, `glossary` or `memory`.
    """
    numbered_lines: list[_NumberedLine] = []
    for number, line in enumerate(map(strip_line_terminator, lines), first_line_number or 1):
        if len(line) > MAX_LINE_CHARS:
            raise UserError(f"line {number}: longer than the limit of {MAX_LINE_CHARS:,} characters")
        numbered_lines.append((first_line_number and number, line))
    removes_loops = not decoding.line_by_line and processor.corpus.settings["tokenizer"] != "none"
    model = SubwordModel(
        processor, decode, limits_to_training_length=not decoding.line_by_line, removes_loops=removes_loops
    )
    if decoding.line_by_line and not (decoding.protect or glossary or memory):
        results = _translate_unprocessed(model, numbered_lines)
    else:
        options = ParseOptions(
            decoding.keep, compile_user_patterns(decoding.protect), glossary, memory, decoding.has_fragments
        )
        results = _translate_processed(model, numbered_lines, options)
    return list(map(_select_distinct_texts, results))


def translate_lines(processor: TextProcessor, lines: Sequence[str], decode: Decode, decoding: Decoding) -> list[str]:
    """Return the best translation of each line."""
    return [translations[0].text for translations in rank_translations(processor, lines, decode, decoding)]
