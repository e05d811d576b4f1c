"""The text processing of one direction: raw line to subwords, and subwords to raw line."""

import unicodedata
from collections.abc import Sequence

from .conventions import Conventions, create_empty_conventions
from .corpus import Direction, PreparedCorpus, build_tokenizers
from .lines import clean_line
from .placeholders import PLACEHOLDERS, SENTINEL_CHARS
from .spacing import JOINER
from .statistics import SourceStatistics
from .subwords import merge_subwords
from .tags import format_direction_tags
from .tokenizer import VerbatimTokenizer

_PLACEHOLDER_BY_SENTINEL = dict(zip(SENTINEL_CHARS, PLACEHOLDERS, strict=True))
_SENTINEL_BY_PLACEHOLDER = dict(zip(PLACEHOLDERS, SENTINEL_CHARS, strict=True))


class TextProcessor:
    """`languages` is `direction`, or by default the first direction of `corpus`."""

    def __init__(self, corpus: PreparedCorpus, direction: Direction | None = None) -> None:
        self.corpus, self.languages = corpus, direction or corpus.directions[0]
        self.tags = format_direction_tags(*self.languages) if corpus.has_direction_tags else corpus.language_tags[0]
        kind = corpus.settings["tokenizer"]
        is_verbatim = corpus.is_external and kind == "none"
        self._tokenizers = (
            [VerbatimTokenizer()] * 2 if is_verbatim else build_tokenizers(kind, self.languages, corpus.stored_profile)
        )

    @property
    def source_statistics(self) -> SourceStatistics:
        return self.corpus.profile.habits["-".join(self.languages)]

    @property
    def conventions(self) -> Conventions:
        return self.corpus.profile.conventions.get("-".join(self.languages)) or create_empty_conventions()

    def encode(self, line: str, side: int = 0) -> str:
        """Return the raw `line` as the training text would have it."""
        tags = self.tags if side == 0 else self.corpus.language_tags[1]
        return " ".join(tags + self.to_subwords(clean_line(line), side))

    def decode(self, line: str) -> str:
        """Return the raw text of a line of target subwords, without placeholders."""
        return self.to_text([subword for subword in line.split() if subword not in PLACEHOLDERS])

    def to_subwords(self, text: str, side: int = 0) -> list[str]:
        """Return the subwords of clean `text`. Each sentinel character becomes its placeholder."""
        if self.corpus.pretrained:
            return self.corpus.pretrained_tokenizer.split(text)
        text = unicodedata.normalize("NFC", text.lower()) if self.corpus.settings["lowercase"] else text
        subwords = self.corpus.segmenters[side].split(self._tokenizers[side].tokenize(text)).split()
        return [_PLACEHOLDER_BY_SENTINEL.get(subword, subword) for subword in subwords]

    def replace_unknown_subwords(self, subwords: list[str]) -> list[str]:
        """Return source `subwords`, each unknown one replaced by the same characters with other boundary marks."""
        dictionary = self.corpus.dictionaries[0]
        result = []
        for subword in subwords:
            if subword in dictionary:
                result.append(subword)
            elif text := subword.removesuffix("@@").strip(JOINER):
                variants = (text, f"{text}@@", JOINER + text, text + JOINER, JOINER + text + JOINER)
                result.append(next((variant for variant in variants if variant in dictionary), subword))
        return result

    def to_text(self, subwords: Sequence[str]) -> str:
        """Return the text of target `subwords`. Each placeholder becomes its sentinel character."""
        if self.corpus.pretrained:
            return self.corpus.pretrained_tokenizer.join(subwords)
        line = " ".join(_SENTINEL_BY_PLACEHOLDER.get(subword, subword) for subword in subwords)
        return self._tokenizers[1].detokenize(merge_subwords(line))
