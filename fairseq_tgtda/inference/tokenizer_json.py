"""Expresses this project's word tokenizer and subword-nmt's BPE as a tokenizer of the `tokenizers` library.

The normalizer inserts the spaces and joiners of `UnicodeTokenizer`. That library's regular expressions have no
replacement groups, so each rule matches a token boundary by its context.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ..text.placeholders import FAIRSEQ_SYMBOLS
from ..text.spacing import JOINER
from ..text.subwords import END_OF_WORD
from ..text.words import UnicodeTokenizer

# Control characters, which the first rule removes from the text.
_BOUNDARY, _BOUNDARY_AFTER_WORD = "\x01", "\x02"
_NON_TEXT = r"[\x{0}-\x{8}\x{e}-\x{1b}\x{7f}-\x{84}\x{86}-\x{9f}\x{feff}]"
_MAX_SIGN_DISTANCE = 24  # characters between a word and a sign that follows it; the bound keeps the search linear
_ESCAPES = {"&": "&amp;", "<": "&lt;", "@@": "&#64;&#64;", "madeupword": "&#109;adeupword", JOINER: "&#8256;"}
_ESCAPED_AMPERSAND = "&(?=amp;|lt;|#)"


def _build_replacement(pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _format_characters(characters: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in characters)


def _list_inner_signs(left: str, right: str) -> str:
    """Return the signs that stay inside a word between the characters `left` and `right`."""
    tokenizer, signs = UnicodeTokenizer(), (chr(code) for code in range(0x10000) if not chr(code).isalnum())
    return "".join(sign for sign in signs if sign.isprintable() and len(tokenizer.split(left + sign + right)) == 1)


def _build_boundary_rules(letters: str) -> list[dict[str, Any]]:
    """Return the rules that mark each boundary between two tokens that no space separates."""
    letter = rf"[\p{{L}}\p{{M}}\p{{N}}\p{{Cf}}{_format_characters(letters)}]"
    inner, digit_inner = (f"[{_format_characters(_list_inner_signs(side, side))}]" for side in "a0")
    inside_token = [
        f"(?<={letter}){letter}",
        *(
            f"(?<={side}){signs}{side}|(?<={side}{signs}){side}"
            for side, signs in ((letter, inner), (r"\d", digit_inner))
        ),
        r"\p{M}",
    ]
    repeated_sign = r"(?<=(.))\1"
    follows_word = f"(?<={letter}[^ ]{{0,{_MAX_SIGN_DISTANCE}}})"
    return [
        _build_replacement(f"(?<=[^ ])(?=[^ ])(?!{'|'.join([*inside_token, repeated_sign])})", _BOUNDARY),
        _build_replacement(f"{follows_word}{_BOUNDARY}(?!{letter})", _BOUNDARY_AFTER_WORD),
    ]


def _build_normalizer(letters: str | None, lowercase: bool) -> dict[str, Any]:
    rules = [_build_replacement(_NON_TEXT, ""), _build_replacement(r"[\s\x{1c}-\x{1f}]+", " ")]
    rules += [{"type": "Lowercase"}, {"type": "NFC"}] if lowercase else [{"type": "NFC"}]
    if letters is not None:
        rules += _build_boundary_rules(letters)
    rules += [_build_replacement(_ESCAPED_AMPERSAND if text == "&" else text, code) for text, code in _ESCAPES.items()]
    rules += [_build_replacement(_BOUNDARY, f"{JOINER} "), _build_replacement(_BOUNDARY_AFTER_WORD, f" {JOINER}")]
    return {"type": "Sequence", "normalizers": rules}


def _build_decoder() -> dict[str, Any]:
    rules = [_build_replacement(END_OF_WORD, " "), {"type": "Fuse"}, _build_replacement(r" \z", "")]
    rules.append(_build_replacement(f" ?{JOINER}(?: ?{JOINER})* ?", _BOUNDARY))  # an escape lies inside one token
    rules += [_build_replacement(code, text) for text, code in reversed(_ESCAPES.items())]
    rules.append(_build_replacement(_BOUNDARY, ""))
    return {"type": "Sequence", "decoders": rules}


def convert_subword_to_token(subword: str) -> str:
    """Return the token for a dictionary's `subword`: it marks the end of a word where `subword` marks the others."""
    return subword.removesuffix("@@") if subword.endswith("@@") else subword + END_OF_WORD


def convert_token_to_subword(token: str) -> str:
    """Return the inverse of `convert_subword_to_token`."""
    return token.removesuffix(END_OF_WORD) if token.endswith(END_OF_WORD) else token + "@@"


def build_tokenizer_json(
    token_indices: Mapping[str, int], merges: Sequence[Sequence[str]], *, letters: str | None, lowercase: bool
) -> dict[str, Any]:
    """Return a tokenizer.json for BPE `merges`. `letters` is that of `Spelling`, or None for tokenized text."""
    model = {"type": "BPE", "vocab": token_indices, "merges": merges, "end_of_word_suffix": END_OF_WORD}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": _build_normalizer(letters, lowercase),
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": model | {"unk_token": FAIRSEQ_SYMBOLS[-1]},
        "decoder": _build_decoder(),
    }
