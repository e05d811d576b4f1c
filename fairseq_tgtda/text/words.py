"""The default tokeniser: words by Unicode's properties and by how the corpus spells, for any language.

Punctuation is separated from words, and carries ⁀ on the side where it touched its neighbour: `(⁀ yes ⁀) ⁀.`
So spacing costs no token. Chinese and Japanese characters touch their neighbours unless a lone ⁀ stands for a space.
"""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import TypedDict

import regex
lazy import rjieba

from .placeholders import SENTINEL_CHARS
from .spacing import JOINER
from .tokenizer import Escapes

APOSTROPHES = "'’‘"
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u30ff\uff00-\uffef]"
_LETTER = rf"[[\p{{L}}\p{{M}}]--{UNSPACED}]"
_INNER = r"[\-‐‑'\p{Word_Break=MidLetter}\p{Word_Break=MidNumLet}]|(?<=\d)\p{Word_Break=MidNum}(?=\d)"
_NEVER_LETTER = r"\w\s\p{Terminal_Punctuation}\p{Quotation_Mark}\p{Pd}\p{Ps}\p{Pe}…"
_BETWEEN_LETTERS = regex.compile(rf"(?V1)(?<={_LETTER})[^{_NEVER_LETTER}](?={_LETTER})")
_OPENING = regex.compile(rf"(?V1)(?<![\w{APOSTROPHES}])[{APOSTROPHES}](?=\w)")
_CLOSING = regex.compile(rf"(?V1)(?<=\S)[{APOSTROPHES}](?!\w)")
_MIN_LETTER_FREQUENCY = 0.005  # of the corpus's words
_HAN = regex.compile(r"\p{Han}")
_SPACED_HAN = regex.compile(r"\p{Han} (?=\p{Han})")


class Spelling(TypedDict):
    letters: str  # signs that this language writes as letters
    segmented: bool  # whether its Han words already stand between spaces


def learn_spelling(lines: Iterable[str]) -> Spelling:
    """Return the spelling of `lines`.

    A sign is a letter if it is frequent between letters. An apostrophe is one if it is often unpaired at a word's edge.
    """
    text = "\n".join(lines)
    counts = Counter(text.split())
    inner_sign_counts: Counter[str] = Counter()
    unpaired_count = 0
    for word, count in counts.items():
        if not word.isalnum():
            inner_sign_counts.update(dict.fromkeys(_BETWEEN_LETTERS.findall(word), count))
            unpaired_count += count * (len(_OPENING.findall(word)) - len(_CLOSING.findall(word)))
    min_count = _MIN_LETTER_FREQUENCY * counts.total()
    letters = "".join(sorted(sign for sign, count in inner_sign_counts.items() if count > min_count))
    segmented = 5 * _SPACED_HAN.subn("", text)[1] > _HAN.subn("", text)[1]
    if abs(unpaired_count) > min_count:
        letters += APOSTROPHES
    return {"letters": letters, "segmented": segmented}


class UnicodeTokenizer:
    """`detokenize(tokenize(line))` is the line itself, for any clean line."""

    def __init__(self, letters: str = "", segmented: bool = False) -> None:
        unspaced = r"[^\s\S]" if segmented else UNSPACED
        signs = "".join(f"\\U{ord(sign):08x}" for sign in letters)
        letter = rf"[[\p{{L}}\p{{M}}\p{{N}}\p{{Cf}}{signs}]--{unspaced}]"
        han, kana = rf"[\p{{Han}}&&{unspaced}]", rf"[[\w&&{unspaced}]--\p{{Han}}]"
        self._tokens = regex.compile(
            rf"(?V1s)(?P<han>{han}+)|(?P<word>{letter}++(?:(?:{_INNER}){letter}++)*+|{kana}+|[{SENTINEL_CHARS}])"
            r"|(?P<sign>.)(?P=sign)*+\p{M}*+"
        )
        self._unspaced = regex.compile(unspaced)
        self._tight_space = regex.compile(rf"(?<={unspaced}) | (?={unspaced})")
        self._escapes = Escapes(moses=False)
        self._tokenize_cached = lru_cache(maxsize=1 << 18)(self._tokenize_word)

    def split(self, text: str) -> list[tuple[str, bool]]:
        """Return substrings that concatenate to `text`, each with whether it is a word."""
        parts = []
        for match in self._tokens.finditer(text):
            if match["han"]:
                parts += [(word, True) for word in rjieba.cut(match[0])]
            else:
                parts.append((match[0], not match["sign"]))
        return parts

    def is_unspaced_boundary(self, left: str, right: str) -> bool:
        """Return True if the script normally has no space between `left` and `right`."""
        return bool(self._unspaced.search(left[-1:] + right[:1]))

    def _tokenize_word(self, text: str) -> str:
        if text.isascii() and text.isalnum():
            return self._escapes.escape(text)
        parts, previous, has_word = [], "", False
        for token, is_word in self.split(text):
            if previous and self.is_unspaced_boundary(previous, token):
                parts.append(" ")
            elif previous:
                parts.append(f" {JOINER}" if has_word and not is_word else f"{JOINER} ")
            parts.append(self._escapes.escape(token))
            previous, has_word = token, has_word or is_word
        return "".join(parts)

    def tokenize(self, line: str) -> str:
        runs = [line] if line.isascii() else self._tight_space.split(line)
        return f" {JOINER} ".join(" ".join(map(self._tokenize_cached, run.split())) for run in runs)

    def detokenize(self, line: str) -> str:
        parts: list[str] = []
        previous, is_joined, is_spaced = "", True, False
        for marked in line.split():
            if not (token := self._escapes.unescape(marked.replace(JOINER, ""))):
                is_spaced = bool(parts)
                continue
            if is_spaced or not (is_joined or marked[0] == JOINER or self.is_unspaced_boundary(previous, token)):
                parts.append(" ")
            parts.append(token)
            previous, is_joined, is_spaced = token, marked[-1] == JOINER, False
        return "".join(parts)
