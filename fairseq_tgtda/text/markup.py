"""Inserts a sentence's tags into its translation, in source order and around the words that translate their content.

The model never sees a tag. The content's translation is located by comparing the translation with two others: that of
the content alone, and that of the sentence without the content.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

import regex

from .conventions import WORD
from .protection import UNSPACED_LETTER, ProtectedSentence
from .spans import SpanKind

MAX_ALIGNED_PAIRS = 8  # in one sentence; further pairs are placed by relative position
_SPAN_SCORE = 5.0
_MIN_SIMILARITY = 0.7
_PUNCTUATION = regex.compile(r"\p{Terminal_Punctuation}")
_ENDS_IN_PUNCTUATION = regex.compile(r"\p{Terminal_Punctuation}\s*$")


@dataclass
class Token:
    """A word, punctuation mark or span of a translation."""

    text: str
    has_space_before: bool
    span_index: int | None = None

    @property
    def is_word(self) -> bool:
        return self.span_index is not None or bool(WORD.search(self.text))


class AlignmentHint(NamedTuple):
    inner_translation: str  # of the text between two delimiters
    outer_translation: str  # of the sentence without that text


def find_word_boundaries(tokens: Sequence[Token]) -> list[int]:
    """Return the token index at which each word begins, then the index after the last word."""
    word_indices = [index for index, token in enumerate(tokens) if token.is_word]
    return [*word_indices, word_indices[-1] + 1] if word_indices else [0]


def project_offset(word_offset: int, word_count: int, boundaries: Sequence[int]) -> int:
    """Return the boundary that has the relative position of `word_offset` among `word_count` source words."""
    return boundaries[round((len(boundaries) - 1) * word_offset / max(word_count, 1))]


def _split_words(text: str) -> list[str]:
    return WORD.findall(UNSPACED_LETTER.sub(r" \g<0> ", text.casefold()))


def _score_tokens(
    sentence: ProtectedSentence,
    pair: tuple[int, int],
    tokens: Sequence[Token],
    expected: range,
    hint: AlignmentHint | None,
) -> list[float]:
    """Return the evidence that each token translates the content of `pair`, which is expected at `expected`."""
    opening, closing = pair
    inner_words = _split_words(" ".join(sentence.segments[opening + 1 : closing + 1]))
    has_inner_words = bool(inner_words)
    outer_counts = Counter(_split_words(hint.outer_translation) if hint else ())
    inner_words += _split_words(hint.inner_translation) if hint else []
    inner_words = list(dict.fromkeys(inner_words))[:50]
    counts = Counter(word for token in tokens for word in _split_words(token.text))
    scores = []
    for index, token in enumerate(tokens):
        if token.span_index is not None:
            scores.append(_SPAN_SCORE if opening < token.span_index < closing else -_SPAN_SCORE)
        elif not token.is_word or not has_inner_words:
            scores.append(-0.01)
        else:
            distance = max(expected.start - index, index + 1 - expected.stop, 0)
            score = 0.3 if distance == 0 else -min(0.2 * distance, 1.5)
            word = max(_split_words(token.text), key=len)
            if hint:
                is_new = counts[word] > outer_counts[word]
                score += (counts[word] - outer_counts[word]) / counts[word] * 0.7 if is_new else -0.8
            if distance < 20 and get_close_matches(word, inner_words, 1, _MIN_SIMILARITY):
                score += 0.7
            elif hint:
                score -= 0.35
            scores.append(score)
    return scores


def _find_best_range(scores: Sequence[float], tokens: Sequence[Token], lower: int, upper: int) -> tuple[int, int]:
    """Return the range within `lower:upper` that begins and ends with a word and has the largest sum of `scores`."""
    best_range, best_sum = (lower, lower), float("-inf")
    start, running_sum = None, 0.0
    for index in range(lower, upper):
        if tokens[index].is_word and (start is None or running_sum <= 0):
            start, running_sum = index, 0.0
        running_sum += scores[index]
        if start is not None and tokens[index].is_word and running_sum > best_sum:
            best_range, best_sum = (start, index + 1), running_sum
    return best_range


def _place_markup(
    sentence: ProtectedSentence, tokens: Sequence[Token], hints: Mapping[int, AlignmentHint]
) -> dict[int, int]:
    """Return the index of the token that each markup span precedes. The indices never decrease."""
    boundaries, word_offsets = find_word_boundaries(tokens), sentence.compute_word_offsets()
    expected = [project_offset(offset, word_offsets[-1], boundaries) for offset in word_offsets]
    pairs = [pair for pair in sentence.find_markup_pairs().items() if word_offsets[pair[0]] < word_offsets[pair[1]]]
    aligned_pairs = dict(pairs[:MAX_ALIGNED_PAIRS])
    positions: dict[int, int] = {}
    closing_positions: dict[int, int] = {}  # of the pairs that are open, outermost first
    lower = 0
    for index, span in enumerate(sentence.spans):
        if span.kind is not SpanKind.MARKUP:
            continue
        upper = min(closing_positions.values(), default=len(tokens))
        if index in closing_positions:
            lower = closing_positions.pop(index)
        elif (closing := aligned_pairs.get(index)) is not None:
            # Each later pair inside the same parent needs a word of its own.
            parent_closing = min(closing_positions, default=len(sentence.spans))
            later_closings = [end for start, end in aligned_pairs.items() if closing < start < parent_closing]
            word_indices = [position for position in boundaries[:-1] if lower <= position < upper]
            reserved = min(len(later_closings), len(word_indices) - 1)
            limit = word_indices[-reserved] if reserved > 0 else upper
            scores = _score_tokens(
                sentence, (index, closing), tokens, range(expected[index], expected[closing]), hints.get(index)
            )
            if word_offsets[closing] - word_offsets[index] == word_offsets[-1]:
                scores = [1.0] * len(tokens)
            lower, end = _find_best_range(scores, tokens, lower, limit)
            if _ENDS_IN_PUNCTUATION.search(sentence.segments[closing]):
                while end < upper and not tokens[end].is_word:
                    end += 1
            closing_positions[closing] = end
        else:
            position = min(max(expected[index], lower), upper)
            if _PUNCTUATION.match(sentence.segments[index + 1]):  # a footnote mark stays with its word
                while position > lower and not tokens[position - 1].is_word:
                    position -= 1
            lower = position
        positions[index] = lower
    return positions


def insert_markup(sentence: ProtectedSentence, tokens: Sequence[Token], hints: Mapping[int, AlignmentHint]) -> str:
    """Return the text of `tokens` with the markup of `sentence`. `hints` is keyed by opening delimiter."""
    markup_by_position: defaultdict[int, list[int]] = defaultdict(list)
    if any(span.kind is SpanKind.MARKUP for span in sentence.spans):
        for index, position in _place_markup(sentence, tokens, hints).items():
            markup_by_position[position].append(index)
    parts = []
    for position, token in enumerate([*tokens, Token("", False)]):
        space = " " if token.has_space_before and position > 0 else ""
        for index in markup_by_position.get(position, ()):
            span = sentence.spans[index]
            is_unpaired = span.partner_start is None
            if span.is_opening or is_unpaired and sentence.segments[index].endswith(" "):
                parts.append(space)
                space = ""
            parts.append(span.output_text)
            following = sentence.segments[index + 1]
            if is_unpaired and following.startswith(" "):
                space = " " if token.is_word else ""
            elif is_unpaired and WORD.match(following):  # a break, such as <br>, replaces the space
                space = ""
        parts += [space, token.text]
    return "".join(parts)
