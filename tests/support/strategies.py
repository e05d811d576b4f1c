"""Hypothesis strategies for text."""

from collections import Counter

from hypothesis import strategies as st

from fairseq_tgtda.text.placeholders import FILLER
from fairseq_tgtda.text.subwords import SubwordSegmenter, learn_codes, merge_subwords

MARKUP = [
    "<s>",
    "</s>",
    "<unk>",
    "<pad>",
    "<blank>",
    "</w>",
    "@@",
    "@",
    "&amp;",
    "&lt;",
    "&#64;",
    "&",
    "⁀",
    "DOTMULTI",
    "...",
]
MARKUP += [
    "madeupword0000",
    "#fairseq:overwrite",
    "#version:",
    "'",
    '"',
    "„",
    "“",
    ".",
    ",",
    "我喜欢",
    "猫",
    "a",
    "B",
    "1",
]
BREAKS = [" ", "\r", "\t", "\x0b", "\x0c", "\x1c", "\x85", "\u2028", "\u2029", "\xa0", "\x00", "\ufeff"]
SCRIPTS = [
    "e\u0323\u0301",
    "\u200c",
    "\u200d",
    "👩🏽‍🔬",
    "ที่",
    "་",
    "。",
    "ー",
    "の",
    "Ａ１",
    "々",
    "+",
    "’",
    "<copy1>",
    " ",
]
any_text = st.lists(st.sampled_from(MARKUP + BREAKS + [" "] * 8) | st.text(max_size=4), max_size=14).map("".join)


def encode_and_decode(line, tokenizer, merges):
    """Return `line` after segmentation and merging. No subword may be one of the dictionary's own symbols."""
    tokens = tokenizer.tokenize(line)
    subwords = SubwordSegmenter(learn_codes(Counter(tokens.split() * 2), merges)).split(tokens)
    assert not any(subword.startswith("<") or FILLER.fullmatch(subword) for subword in subwords.split())
    return tokenizer.detokenize(merge_subwords(subwords))


any_script = st.lists(st.sampled_from(SCRIPTS) | any_text, max_size=6).map("".join)
