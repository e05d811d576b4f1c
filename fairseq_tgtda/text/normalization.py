"""Rewrites a sentence's case and punctuation as the training text had them."""

import unicodedata
from collections import Counter
from functools import cached_property

import regex

from .placeholders import SPAN_MARKER
from .processor import TextProcessor
from .words import APOSTROPHES

_QUOTE_STYLES = ('""', "“”", "„“", "„”", "””", "«»", "「」")
_HIGH_QUOTES = '"“”„'
_DOUBLE_QUOTE = regex.compile('["“”„‟«»「」『』]')
_OPENING_CONTEXT, _CLOSING_CONTEXT = regex.compile(r"(?<![^\s\p{Ps}])"), regex.compile(r".(?![^\s\p{P}])")
_OPENING_APOSTROPHE = regex.compile(r"(?<!\S)'(?=\w)")
_SENTENCE_TERMINAL = regex.compile(r"\p{Sentence_Terminal}")
_OPTIONAL_PUNCTUATION = regex.compile(r"[\p{Terminal_Punctuation}\p{Quotation_Mark}\p{Pd}\p{Ps}\p{Pe}¿¡…]")
_CASED_WORD = regex.compile(r"\p{LC}[\p{LC}\p{M}]*+(?:['’][\p{LC}\p{M}]++)*+")
_WORD_SUFFIX = regex.compile(r"(?<=\w)[\-/]\w++|(?<=\d)\w++")  # title case leaves these in lower case
_LETTER = regex.compile(r"\p{L}")
_SHORT_WORD_LENGTH = 4  # title case may skip such words, and a shorter upper-case word may be an acronym
_MIN_MARK_FRACTION = 0.005  # of the count of the most frequent sentence terminal


def is_upper_case(text: str) -> bool:
    """Return True if `text` is upper case. Uncased letters count against it."""
    return text.isupper() and 2 * sum(map(str.isupper, text)) > len(_LETTER.findall(text)) + 1


def _is_emphasized(word: str) -> bool:
    return len(word) >= _SHORT_WORD_LENGTH and word.isupper()


class SourceNormalizer:
    def __init__(self, processor: TextProcessor) -> None:
        self._processor, self._statistics = processor, processor.source_statistics
        self._counts = counts = Counter(self._statistics["characters"])
        self.seen_characters = {*counts, " ", SPAN_MARKER}
        if processor.corpus.settings["lowercase"]:
            self.seen_characters |= {character.upper() for character in counts}
        pair_counts = {
            style: min(counts[style[0]], counts[style[1]]) / style.count(style[0]) for style in _QUOTE_STYLES
        }
        self._quotes = max(pair_counts, key=pair_counts.__getitem__)
        self._apostrophe = max("'’ʼ", key=counts.__getitem__)
        self._period = max(sorted(filter(_SENTENCE_TERMINAL.match, counts)), key=counts.__getitem__, default=" ")

    @cached_property
    def _usual_forms(self) -> dict[str, str]:
        return {word.lower(): word for word in self._statistics["words"]}

    @cached_property
    def _known_words(self) -> set[str]:
        words = (*self._usual_forms, *self._statistics["openers"])
        return {part for word in words for part in _CASED_WORD.findall(word)}

    def get_usual_form(self, word: str) -> str | None:
        """Return `word` in the case that it has inside training sentences, or None if it is unknown."""
        lower = word.lower()
        return self._usual_forms.get(lower, lower if lower in self._known_words else None)

    def is_known_word(self, word: str) -> bool:
        """Return False if `word` has a cased part that is not a frequent word of the training text, in any case."""
        return self._known_words.issuperset(_CASED_WORD.findall(word.lower()))

    def is_frequent_mark(self, marks: str) -> bool:
        """Return True if the model has seen the one character of `marks` often enough to translate it."""
        count = max(self._counts[marks], self._counts[unicodedata.normalize("NFKC", marks)])
        return count >= max(1, _MIN_MARK_FRACTION * self._counts[self._period])

    def normalize(self, text: str) -> str:
        """Return `text` with the training text's quotes, characters and case. Each SPAN_MARKER is kept."""
        text = self._normalize_quotes(text)
        if not self.seen_characters.issuperset(text):
            text = "".join(map(self._replace_unseen_character, text))
        return text if self._processor.corpus.settings["lowercase"] else self._normalize_case(text)

    def _normalize_quotes(self, text: str) -> str:
        is_inside = False

        def replace_quote(match: regex.Match[str]) -> str:
            nonlocal is_inside
            opens, closes = (bool(side.match(text, match.start())) for side in (_OPENING_CONTEXT, _CLOSING_CONTEXT))
            is_inside = opens if opens != closes else not is_inside
            is_equivalent = match[0] in _HIGH_QUOTES and self._quotes[0] in _HIGH_QUOTES
            if is_equivalent or match[0] not in self.seen_characters:
                return self._quotes[0 if is_inside else 1]
            return match[0]

        if not set(_DOUBLE_QUOTE.findall(text)) <= set(self._quotes):
            text = _DOUBLE_QUOTE.sub(replace_quote, text)
        if self._apostrophe != "’":
            return text.translate(dict.fromkeys(map(ord, APOSTROPHES), self._apostrophe))
        return (_OPENING_APOSTROPHE.sub("‘", text) if "‘" in self.seen_characters else text).replace("'", "’")

    def _replace_unseen_character(self, character: str) -> str:
        """Return the plain form of an unseen ligature, wide form or dash. Other unseen punctuation is dropped."""
        category = unicodedata.category(character)
        if character in self.seen_characters or category[0] == "S" or category == "No":
            return character
        plain = "-" if category == "Pd" else self._apostrophe if character == "ʼ" else character
        if self.seen_characters.issuperset(plain := unicodedata.normalize("NFKC", plain)):
            return plain
        if not _OPTIONAL_PUNCTUATION.match(character):
            return "" if category == "Cf" else character
        if _SENTENCE_TERMINAL.match(character):
            return self._period
        return "" if character in APOSTROPHES else " "

    def _normalize_case(self, text: str) -> str:
        seen = self.seen_characters
        changes_all = is_upper_case(text) or self._is_title_case(_CASED_WORD.findall(_WORD_SUFFIX.sub("", text)))
        if not changes_all and seen.issuperset(text) and not any(map(_is_emphasized, _CASED_WORD.findall(text))):
            return text
        first_match = _CASED_WORD.search(text)

        def replace_word(match: regex.Match[str]) -> str:
            word = match[0]
            if not (changes_all or _is_emphasized(word) or not seen.issuperset(word)):
                return word
            usual = self._usual_forms.get(word.lower()) or (self._guess_case(word) if changes_all else word)
            capitalized = usual[0].title() + usual[1:]
            is_first = first_match is not None and match.start() == first_match.start()
            return capitalized if is_first and word[0].isupper() and seen.issuperset(capitalized) else usual

        return _CASED_WORD.sub(replace_word, text)

    def _is_title_case(self, words: list[str]) -> bool:
        lower_words = [word for word in words if word[0].islower()]
        if any(len(word) > _SHORT_WORD_LENGTH for word in lower_words) or len(lower_words) >= len(words) - 1:
            return False
        unusual_count = sum(
            word[0].isupper() and self._usual_forms.get(word.lower(), word)[0].islower() for word in words[1:]
        )
        return unusual_count >= (max(2, len(lower_words) / 2) if lower_words else 1)

    def _guess_case(self, word: str) -> str:
        """Return an unknown `word` in the case that needs the fewest subwords. One with unseen letters is kept."""
        forms = [form for form in (word.lower(), word.capitalize(), word) if self.seen_characters.issuperset(form)]
        return min(forms, key=lambda form: len(self._processor.to_subwords(form)), default=word)
