"""Subwords, dictionaries and held-out pairs of a corpus that has a parent."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import any_script

from fairseq_tgtda.data.fingerprints import compute_fingerprint
from fairseq_tgtda.data.holdout import hold_out_sets
from fairseq_tgtda.data.subwords import build_dictionary
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.pipeline.parent import decompose_subword
from fairseq_tgtda.text.lines import clean_line
from fairseq_tgtda.text.subwords import SubwordSegmenter, extend_codes, learn_codes, merge_subwords
from fairseq_tgtda.text.tokenizer import Escapes, Tokenizer
from fairseq_tgtda.text.words import UnicodeTokenizer

word_counts = st.dictionaries(st.text("abcd", min_size=1, max_size=8), st.integers(1, 50), min_size=1).map(Counter)


def test_a_new_subword_is_composed_of_the_longest_old_ones():
    known = {"un@@": 4, "u@@": 5, "known": 6, "known@@": 7, "s": 8}
    assert decompose_subword("unknown", known) == [4, 6]
    assert decompose_subword("unknown@@", known) == [4, 7]
    assert decompose_subword("uЖs@@", known) == [5, 8]
    assert decompose_subword("Ж", known) == decompose_subword("<to:us>", known) == []


@given(word_counts, word_counts)
def test_a_dictionary_grows_only_at_its_end(old, new):
    before = build_dictionary(old, ["<copy1>"], {})
    after = build_dictionary(new, ["<copy1>"], before)
    assert list(after)[: len(before)] == list(before) and new.keys() <= after.keys()
    assert (len(after) + 4) % 8 == 0


@given(word_counts, word_counts)
def test_codes_grow_only_at_their_end_and_not_for_their_own_text(old, new):
    codes = learn_codes(old, 10)
    grown = extend_codes(codes, new, 10)
    assert grown.startswith(codes)
    assert all(merge_subwords(SubwordSegmenter(grown).split(word)) == word for word in new)
    plain = Counter({word: count for word, count in old.items() if len(set(word)) == len(word)})
    assert extend_codes(learn_codes(plain, 10), plain, 10) == learn_codes(plain, 10)


@given(any_script)
def test_a_sentence_and_its_tokens_have_one_fingerprint(text):
    line = clean_line(text)
    for tokenizer, moses in ((UnicodeTokenizer(), False), (Tokenizer("en"), True), (Tokenizer("en", "none"), False)):
        assert compute_fingerprint(Escapes(moses).unescape(tokenizer.tokenize(line))) == compute_fingerprint(line)


def test_held_out_pairs_are_those_that_the_parent_knows_least():
    rows = [(f"source {number}", f"target {number}") for number in range(400)]
    trained = {compute_fingerprint(text) for row in rows[:300] for text in row} | {
        compute_fingerprint(s) for s, _ in rows[:360]
    }
    valid, test = hold_out_sets(rows, 2, 1, trained)
    assert sorted(valid + test) == rows[360:]
    with pytest.raises(UserError, match="0 pairs that the parent has not trained on"):
        hold_out_sets(rows[:300], 2, 1, trained)
