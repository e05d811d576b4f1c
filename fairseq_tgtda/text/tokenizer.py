"""Moses tokenisation, Chinese word segmentation, and the escapes that keep text from being read as markup."""

import re
from functools import cached_property, lru_cache
from typing import Any

lazy import rjieba
lazy from sacremoses import MosesTokenizer

from . import spacing
from .languages import get_base_language
from .lines import MAX_WORD_CHARS
from .placeholders import FAIRSEQ_SYMBOLS

TOKENIZER_KINDS = ("unicode", "moses", "none")  # the first is the default
# "<" begins each of fairseq's and CTranslate2's symbols, and subword-nmt's end-of-word mark.
_MARKUP = {"<": "&lt;", "@@": "&#64;&#64;", "madeupword": "&#109;adeupword", spacing.JOINER: "&#8256;"}
_MOSES = {"&": "&amp;", "|": "&#124;", ">": "&gt;", "'": "&apos;", '"': "&quot;", "[": "&#91;", "]": "&#93;"}
_HAN = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")


class Escapes:
    def __init__(self, moses: bool) -> None:
        self._escape_by_text = {**_MARKUP, **(_MOSES if moses else {"&": "&amp;"})}
        self._text_by_escape = {escape: text for text, escape in self._escape_by_text.items()}
        # Text that comes tokenised keeps its own "&quot;"; only an "&" that would be read as our escape is escaped.
        ampersand = "&" if moses else "&(?=amp;|lt;|#)"
        self._text_pattern = re.compile(
            "|".join(ampersand if text == "&" else re.escape(text) for text in self._escape_by_text)
        )
        self._escape_pattern = re.compile("|".join(self._text_by_escape))

    def escape(self, text: str) -> str:
        return self._text_pattern.sub(lambda match: self._escape_by_text[match[0]], text)

    def unescape(self, text: str) -> str:
        return self._escape_pattern.sub(lambda match: self._text_by_escape[match[0]], text)


class VerbatimTokenizer:
    """For text that is already as a model's dictionary has it, escapes included."""

    def tokenize(self, line: str) -> str:
        return " ".join("<unk>" if token in FAIRSEQ_SYMBOLS else token for token in line.split())

    def detokenize(self, line: str) -> str:
        return line


class Tokenizer:
    """`kind` is "moses", which also segments Chinese, or "none" for text that is already tokenised.

    With `reversible`, `detokenize(tokenize(line))` is the line itself, for any clean line.
    `moses_language` selects the Moses rules. By default it is the shortest code of `language`.
    """

    def __init__(
        self, language: str, kind: str = "moses", *, reversible: bool = True, moses_language: str | None = None
    ) -> None:
        self.language = moses_language or get_base_language(language)
        self.moses, self.reversible = kind == "moses", reversible
        self._escapes = Escapes(self.moses)
        self._split = lru_cache(maxsize=1 << 18)(self._split_word)

    @cached_property
    def _moses(self) -> Any:
        return MosesTokenizer(self.language)

    def _split_word(self, word: str, is_first: bool, following: str) -> tuple[str, ...]:
        """Return the tokens of `word`. Moses reads only the next word's first letter, so the result can be cached."""
        if self.language == "zh" and _HAN.search(word):
            tokens = rjieba.cut(word)
        elif len(word) > MAX_WORD_CHARS:
            tokens = [word]
        else:
            tokens = self._moses.tokenize(f"{'' if is_first else 'A'} {word} {following}", escape=False)
            tokens = tokens[0 if is_first else 1 : -1 if following else None]
        # Moses rewrites a few strings that it uses as its own marks.
        return tuple(tokens) if "".join(tokens) == word else (word,)

    def split_words(self, line: str) -> list[tuple[str, ...]]:
        """Return the unescaped tokens of each space-separated word."""
        words = line.split()
        split: list[tuple[str, ...]] = []
        for index, word in enumerate(words):
            if word.isascii() and word.isalnum():
                split.append((word,))
                continue
            letter = words[index + 1][0] if index + 1 < len(words) else ""
            following = letter and ("a" if letter.islower() else "1" if letter.isdigit() else "A")
            split.append(self._split(word, index == 0, following))
        return split

    def tokenize(self, line: str) -> str:
        if not self.moses:
            return self._escapes.escape(line)
        words = self.split_words(line)
        tokens = spacing.mark_spacing(words) if self.reversible else [token for word in words for token in word]
        # A clean line holds no line feed, so one can represent the mark while the text is escaped.
        return self._escapes.escape(" ".join(token or "\n" for token in tokens)).replace("\n", spacing.JOINER)

    def detokenize(self, line: str) -> str:
        if not self.moses:
            return self._escapes.unescape(line)
        return spacing.join_tokens(
            [None if token == spacing.JOINER else self._escapes.unescape(token) for token in line.split()]
        )
