"""Detokenizes Moses tokens exactly.

A fixed rule predicts whether there is a space between two tokens. Where the text differs, `mark_spacing` inserts the
token ⁀, which makes `join_tokens` invert the prediction. So ordinary text has plain, unaltered Moses tokens.
"""

from collections import Counter
from functools import lru_cache

import regex

JOINER = "⁀"
_ATTACHES_LEFT = regex.compile(r"[\p{Pe}.,;:!?%…”»’/]+$|'\p{L}")
_ATTACHES_RIGHT = regex.compile(r"[\p{Ps}\p{Sc}¿¡«‘/’]$|.*\p{L}'$")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef]")
_QUOTES = frozenset("\"'“„")


@lru_cache(maxsize=1 << 17)
def _get_attachment(token: str) -> tuple[bool, bool]:
    """Return whether `token` usually attaches to the token on its left, and to the token on its right."""
    return (
        bool(_ATTACHES_LEFT.match(token) or _UNSPACED.match(token[0])),
        bool(_ATTACHES_RIGHT.match(token) or _UNSPACED.match(token[-1])),
    )


def _predict_spaces(tokens: list[str]) -> list[bool]:
    """Return, for each token, whether the rule puts a space before it."""
    spaces, follows_opener = [], True
    quote_counts: Counter[str] = Counter()
    for token in tokens:
        if token in _QUOTES:
            closing = (
                quote_counts["„"] > quote_counts["“"] if token == "“" else token != "„" and quote_counts[token] % 2 == 1
            )
            left, right = closing, not closing
            quote_counts[token] += 1
        else:
            left, right = _get_attachment(token)
        spaces.append(not (follows_opener or left))
        follows_opener = right
    return spaces


def mark_spacing(words: list[tuple[str, ...]]) -> list[str | None]:
    """Return the tokens of the space-separated words, with None wherever the guess is wrong."""
    tokens = [token for word in words for token in word]
    spaces = [index == 0 for word in words for index in range(len(word))]
    marked: list[str | None] = []
    for token, space, guess in zip(tokens, spaces, _predict_spaces(tokens), strict=True):
        if marked and space != guess:
            marked.append(None)
        marked.append(token)
    return marked


def join_tokens(marked: list[str | None]) -> str:
    tokens = [token for token in marked if token is not None]
    flips = [before is None for before, token in zip(["", *marked], marked, strict=False) if token is not None]
    parts = zip(tokens, _predict_spaces(tokens), flips, strict=True)
    return "".join(" " + token if guess != flip else token for token, guess, flip in parts).lstrip(" ")
