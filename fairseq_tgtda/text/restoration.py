"""Checks a translation for its source's protected spans, and writes each of them into it exactly once."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence

import regex

from .conventions import WORD
from .markup import AlignmentHint, Token, find_word_boundaries, insert_markup, project_offset
from .numbers import NUMBER, get_number_key
from .placeholders import SENTINEL_CHARS
from .protection import UNSPACED_LETTER, ProtectedSentence, SourcePlan
from .spans import SpanKind, capitalize_term

Range = tuple[int, int]
_SENTINEL = regex.compile(f"[{SENTINEL_CHARS}]")
_NAME_CHAR = regex.compile(r"[\p{LC}\p{M}\d_]")
_PUNCTUATION = r"\p{Terminal_Punctuation}\p{Ps}\p{Pe}\"“”«»¿¡…"
_WORD_PART = rf"[^\s{_PUNCTUATION}{UNSPACED_LETTER.pattern[1:-1]}]++"
_TOKEN = regex.compile(rf"(\s*+)({UNSPACED_LETTER.pattern}\p{{M}}*+|{_WORD_PART}(?:[.,:]{_WORD_PART})*+|\S)")


def _find_occurrences(text: str, literal: str) -> Iterator[Range]:
    """Yield the ranges of `literal` in `text` that are not part of a longer word."""
    start = text.find(literal)
    while start >= 0:
        end = start + len(literal)
        continues_left = start > 0 and _NAME_CHAR.match(literal) and _NAME_CHAR.match(text, start - 1)
        continues_right = _NAME_CHAR.match(literal[-1]) and _NAME_CHAR.match(text, end)
        if not (continues_left or continues_right):
            yield start, end
        start = text.find(literal, end)


def _index_numbers(text: str) -> defaultdict[Hashable, deque[Range]]:
    ranges: defaultdict[Hashable, deque[Range]] = defaultdict(deque)
    for match in NUMBER.finditer(text):
        ranges[get_number_key(match[0])].append(match.span())
    return ranges


def _index_numerals(text: str, number_words: Mapping[str, Sequence[str]]) -> defaultdict[frozenset[str], deque[Range]]:
    """Return the ranges of `text` that are maximal runs of number words, by the set of those words.

    So "twenty-five" is not taken for the spelling of 20 or of 5.
    """
    vocabulary = {word for spelling in number_words.values() for word in spelling}
    runs: list[list[regex.Match[str]]] = []
    for match in WORD.finditer(text) if vocabulary else ():
        if match[0].casefold() not in vocabulary:
            continue
        if runs and text[runs[-1][-1].end() : match.start()] in (" ", "-"):
            runs[-1].append(match)
        else:
            runs.append([match])
    ranges: defaultdict[frozenset[str], deque[Range]] = defaultdict(deque)
    for run in runs:
        start, end = run[0].start(), run[-1].end()
        if "-" not in (text[start - 1 : start], text[end : end + 1]):
            ranges[frozenset(match[0].casefold() for match in run)].append((start, end))
    return ranges


def locate_terms(sentence: ProtectedSentence, plan: SourcePlan, translation: str) -> dict[int, Range]:
    """Return the range in `translation` of the target term, in any case, of each shown term that has one."""
    terms = {index: sentence.spans[index] for index in plan.shown if sentence.spans[index].kind is SpanKind.TERM}
    remaining = "".join(character.lower()[0] for character in translation) if terms else ""
    ranges = {}
    for index in sorted(terms, key=lambda index: (-len(terms[index].output_text), index)):
        target = "".join(character.lower()[0] for character in terms[index].output_text)
        if bounds := next(_find_occurrences(remaining, target), None):
            ranges[index] = bounds
            remaining = remaining[: bounds[0]] + "\0" * len(target) + remaining[bounds[1] :]
    return ranges


def locate_shown_spans(
    sentence: ProtectedSentence, plan: SourcePlan, translation: str, number_words: Mapping[str, Sequence[str]]
) -> dict[int, Range] | None:
    """Return the range in `translation` of each shown span by its index, or None if one is missing or duplicated.

    A number may instead be spelled with its `number_words`.
    """
    if not plan.shown:
        return {}
    candidates = _index_numbers(translation)
    numerals = _index_numerals(translation, number_words)
    ranges, keys = locate_terms(sentence, plan, translation), set()
    for index in sorted(set(plan.shown) - ranges.keys()):
        span = sentence.spans[index]
        if span.kind is SpanKind.TERM:
            return None
        key = get_number_key(span.text) if span.kind is SpanKind.NUMBER else span.text
        if span.kind is not SpanKind.NUMBER and key not in keys:
            candidates[key].extend(_find_occurrences(translation, span.text))
        keys.add(key)
        spelling = frozenset(number_words.get(span.text, ()))
        if candidates[key]:
            ranges[index] = candidates[key].popleft()
        elif numerals[spelling]:
            ranges[index] = numerals[spelling].popleft()
        else:
            return None
    ordered = sorted(ranges.values())
    has_overlap = any(first[1] > second[0] for first, second in zip(ordered, ordered[1:], strict=False))
    # Two copies of 900 in a row read as the one number "900 900".
    unmatched_groups = {
        group
        for key in candidates.keys() - keys
        for start, end in candidates[key]
        for group in translation[start:end].split()
    }
    has_duplicate = any(candidates[key] for key in keys) or any(
        sentence.spans[i].text in unmatched_groups for i in plan.shown
    )
    return None if has_overlap or has_duplicate else ranges


def _find_duplicates(sentence: ProtectedSentence, plan: SourcePlan, translation: str) -> Iterator[Range]:
    """Yield the ranges at which the model wrote a span that it was not shown."""
    hidden = {
        (span.output_text, span.kind)
        for index, span in enumerate(sentence.spans)
        if index not in plan.shown and span.kind not in (SpanKind.MARKUP, SpanKind.TERM) and span.output_text
    }
    numbers, source = _index_numbers(translation), sentence.format_source(plan)
    for text, kind in hidden:
        if kind is SpanKind.NUMBER:
            yield from numbers.pop(get_number_key(text), ())
        elif text in translation and not any(_find_occurrences(source, text)):
            yield from _find_occurrences(translation, text)


def _tokenize_translation(
    sentence: ProtectedSentence, plan: SourcePlan, translation: str, shown_ranges: dict[int, Range]
) -> list[Token]:
    """Return the tokens of `translation`, with one token for each located span and none for a duplicate."""
    index_by_sentinel = {sentinel: index for index, sentinel in plan.sentinels.items()}
    marks: list[tuple[Range, int | None]] = [(bounds, index) for index, bounds in shown_ranges.items()]
    marks += [(match.span(), index_by_sentinel.pop(match[0], None)) for match in _SENTINEL.finditer(translation)]
    occupied = {offset for bounds, _ in marks for offset in range(*bounds)}
    for bounds in sorted(_find_duplicates(sentence, plan, translation)):
        if occupied.isdisjoint(range(*bounds)):
            occupied.update(range(*bounds))
            marks.append((bounds, None))

    tokens: list[Token] = []
    offset = 0
    for (start, end), index in sorted(marks, key=lambda mark: mark[0]):
        tokens += [Token(text, bool(space)) for space, text in _TOKEN.findall(translation, offset, start)]
        if index is not None:
            span = sentence.spans[index]
            text = translation[start:end] if index in plan.shown and span.replacement is None else span.output_text
            tokens.append(Token(text, translation[start - 1 : start].isspace(), index))
        offset = end
    tokens += [Token(text, bool(space)) for space, text in _TOKEN.findall(translation, offset)]
    return tokens


def _insert_missing_spans(sentence: ProtectedSentence, tokens: list[Token]) -> list[Token]:
    """Return `tokens` with each missing span at the relative position that it has in the source."""
    present = {token.span_index for token in tokens}
    missing = [i for i, span in enumerate(sentence.spans) if i not in present and span.kind is not SpanKind.MARKUP]
    if not missing:
        return tokens
    boundaries, word_offsets = find_word_boundaries(tokens), sentence.compute_word_offsets()
    insertions: defaultdict[int, list[int]] = defaultdict(list)
    for missing_before, index in enumerate(missing):
        # The translation lacks the missing spans, so they do not count as words.
        offset, total = word_offsets[index] - missing_before, word_offsets[-1] - len(missing)
        insertions[project_offset(offset, total, boundaries)].append(index)
    result: list[Token] = []
    for position, token in enumerate([*tokens, None]):
        for index in insertions.get(position, ()):
            follows_opener = bool(result) and position < boundaries[-1] and result[-1].text in "([“«¿¡"
            result.append(Token(sentence.spans[index].output_text, not follows_opener, index))
        if token:
            token.has_space_before |= position in insertions and position < boundaries[-1]
            result.append(token)
    return result


def _order_positional_spans(sentence: ProtectedSentence, tokens: list[Token]) -> None:
    """Put spans such as %s and %d into source order, since a program fills them in that order."""
    indices = [index for index, span in enumerate(sentence.spans) if span.kind is SpanKind.POSITIONAL]
    index_set = set(indices)
    for token, index in zip([token for token in tokens if token.span_index in index_set], indices, strict=True):
        token.text, token.span_index = sentence.spans[index].output_text, index


def _separate_spans(plan: SourcePlan, tokens: list[Token]) -> None:
    """Put a space between a copied span and an adjacent word or span, which would otherwise change the span."""
    for left, right in zip(tokens, tokens[1:], strict=False):
        is_copied = [token.span_index is not None and token.span_index not in plan.shown for token in (left, right)]
        touches_left = left.span_index is not None or _NAME_CHAR.match(left.text[-1:]) or left.text[-1:] in "-+"
        touches_right = right.span_index is not None or _NAME_CHAR.match(right.text)
        if is_copied[0] and touches_right or is_copied[1] and touches_left:
            right.has_space_before = True


def _capitalize_first_term(sentence: ProtectedSentence, tokens: list[Token]) -> None:
    first = next((token for token in tokens if token.is_word), None)
    is_term = first and first.span_index is not None and sentence.spans[first.span_index].kind is SpanKind.TERM
    if first and is_term and sentence.is_capitalized:
        first.text = capitalize_term(first.text)


def restore_spans(
    sentence: ProtectedSentence,
    plan: SourcePlan,
    translation: str,
    shown_ranges: dict[int, Range],
    hints: Mapping[int, AlignmentHint],
) -> str:
    """Return `translation` with every span of `sentence` exactly once.

    `shown_ranges` is the result of `locate_shown_spans`. `hints` helps to place markup, by opening delimiter.
    """
    if not sentence.spans:
        return " ".join(_SENTINEL.sub("", translation).split())
    tokens = _insert_missing_spans(sentence, _tokenize_translation(sentence, plan, translation, shown_ranges))
    _order_positional_spans(sentence, tokens)
    _separate_spans(plan, tokens)
    _capitalize_first_term(sentence, tokens)
    return insert_markup(sentence, tokens, hints)
