import io
from collections import Counter

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from subword_nmt.learn_bpe import learn_bpe
from support.strategies import any_text, encode_and_decode
from support.text_processing import build_processor

from fairseq_tgtda.text.corpus import build_tokenizers
from fairseq_tgtda.text.lines import clean_line
from fairseq_tgtda.text.profile import TextProfile
from fairseq_tgtda.text.subwords import learn_codes
from fairseq_tgtda.text.tokenizer import Tokenizer

TOKENIZERS = [Tokenizer("en"), Tokenizer("fr"), Tokenizer("zh"), Tokenizer("de", "none")]


@given(any_text)
def test_a_clean_line_is_one_line_to_every_reader_and_stays_clean(text):
    line = clean_line(text)
    assert len(line.splitlines()) <= 1
    assert line.split() == list(filter(None, line.split(" ")))
    assert clean_line(line) == line


@given(any_text, st.sampled_from(TOKENIZERS), st.sampled_from([1, 200]))
@example("." * 1200 + " a" + "@" * 999, TOKENIZERS[0], 200)
@example("&@@ &&lt; a@@ @@@ <s>", TOKENIZERS[3], 200)
def test_undoing_bpe_and_tokenization_gives_the_text_back(text, tokenizer, merges):
    assert encode_and_decode(clean_line(text), tokenizer, merges) == clean_line(text)


@pytest.mark.parametrize(
    ("language", "line", "tokens"),
    [
        ("en", 'Mr. Li\'s "dog" (3.5 kg), too.', "Mr. Li &apos;s &quot; dog &quot; ( 3.5 kg ) , too ."),
        ("de", "Er sagte „ja“.", "Er sagte „ ja “ ."),
        ("fr", "l'eau !", "l&apos; eau ⁀ !"),
        ("zh", "我喜欢猫。", "我 喜欢 猫 。"),
    ],
)
def test_ordinary_text_gets_plain_moses_tokens(language, line, tokens):
    assert Tokenizer(language).tokenize(line) == tokens


@pytest.mark.parametrize("code", ["fra", "fre", "fra_Latn", "fr_CA"])
def test_every_code_of_a_language_selects_its_moses_rules(tmp_path, code):
    processor = build_processor(tmp_path, ["l'eau"], source=code, tokenizer="moses")
    assert processor.encode("l'eau") == Tokenizer(code).tokenize("l'eau") == "l&apos; eau"


def test_a_corpus_that_was_tokenized_without_those_rules_keeps_its_tokens():
    source_tokenizer, _ = build_tokenizers("moses", ("fra", "en"), TextProfile())
    assert source_tokenizer.tokenize("l'eau") == "l &apos; eau"


@given(
    st.dictionaries(st.text("abcé", min_size=2, max_size=9), st.integers(2, 9), min_size=1, max_size=30),
    st.integers(1, 60),
)
def test_codes_are_those_of_subword_nmt(words, merges):
    expected = io.StringIO()
    learn_bpe([f"{word} {count}" for word, count in words.items()], expected, merges, is_dict=True)
    assert learn_codes(Counter(words), merges) == expected.getvalue()
