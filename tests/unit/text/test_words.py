"""The default tokeniser."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.strategies import any_script, encode_and_decode

from fairseq_tgtda.text.corpus import build_tokenizers
from fairseq_tgtda.text.lines import clean_line
from fairseq_tgtda.text.placeholders import PLACEHOLDERS
from fairseq_tgtda.text.profile import TextProfile
from fairseq_tgtda.text.words import UnicodeTokenizer, learn_spelling

TOKENIZERS = [UnicodeTokenizer(), UnicodeTokenizer("+'’‘&@<⁀#"), UnicodeTokenizer(segmented=True)]


def tokenize_line(line):
    return UnicodeTokenizer(**learn_spelling([clean_line(line)])).tokenize(clean_line(line))


@given(any_script | st.text(), st.sampled_from(TOKENIZERS), st.sampled_from([1, 200]))
@example("." * 1200 + " a" + "@" * 999, TOKENIZERS[0], 200)
@example("猫 ⁀ 猫⁀ ⁀a &lt; &#8256; a@@ @@@ </w>", TOKENIZERS[1], 200)
def test_any_text_comes_back_exactly(text, words, merges):
    assert encode_and_decode(clean_line(text), words, merges) == clean_line(text)


@given(any_script)
def test_text_comes_back_under_the_spelling_that_it_teaches(text):
    line = clean_line(text)
    words = UnicodeTokenizer(**learn_spelling([line]))
    assert words.detokenize(words.tokenize(line)) == line


@given(st.text())
def test_text_cannot_spell_a_placeholder(text):
    assert not set(PLACEHOLDERS) & set(UnicodeTokenizer("<>").tokenize(clean_line(text + " <copy1>")).split())


@pytest.mark.parametrize(
    "line",
    [
        "Ẹ̀gbọ́n mi fẹ́ràn ẹran-ọ̀sìn rẹ̀",  # tone marks that have no composed form
        "'ena p+ka 'ik+ xei+ya 'aix+",  # + and ' are letters
        "be' shkà e̱'tã sa' ù",
        "mba'éichapa reime ko'ág̃a",
        "نمی\u200cدانم کتاب\u200cها",
        "ශ්\u200dරී ලංකා",
        "น้ำแข็งเย็นมาก",
        "សួស្តីអ្នកទាំងអស់គ្នា",
        "မင်္ဂလာပါ",
        "བཀྲ་ཤིས་བདེ་ལེགས",
        "ሰላም ለዓለም",
        "고양이를 좋아해요",
    ],
)
def test_a_word_is_one_token(line):
    assert tokenize_line(line) == clean_line(line)


@pytest.mark.parametrize(
    ("line", "tokens"),
    [
        ('Li\'s "dog" (3.5 kg), too...', 'Li\'s "⁀ dog ⁀" (⁀ 3.5 kg ⁀) ⁀, too ⁀...'),
        ("She said 'yes' and 'no, thanks.'", "She said '⁀ yes ⁀' and '⁀ no ⁀, thanks ⁀. ⁀'"),
        ("¿Qué? Oui !", "¿⁀ Qué ⁀? Oui !"),
        ("我喜欢猫，也喜欢 Tom。", "我 喜欢 猫 ， 也 喜欢 ⁀ Tom 。"),
        ("我 喜欢 猫 。", "我 喜欢 猫 。"),
        ("猫がすきです。", "猫 がすきです 。"),
        ("ሰላም ነው።", "ሰላም ነው ⁀።"),
    ],
)
def test_punctuation_is_separated_from_words_and_spacing_costs_no_token(line, tokens):
    assert tokenize_line(line) == tokens


def test_a_rare_sign_is_no_letter():
    assert learn_spelling(["a+b and the dogs' bowls", *["one more plain line"] * 100])["letters"] == ""


@pytest.mark.parametrize("code", ["en", "fr", "kor", "zh", "yue_Hant", "xx"])
@pytest.mark.parametrize("side", [0, 1])
def test_tokens_follow_the_spelling_and_neither_the_side_nor_the_language_code(code, side):
    direction = ("other", code) if side else (code, "other")
    spellings = {code: {"letters": "+", "segmented": False}, "other": {"letters": "", "segmented": True}}
    tokenizers = build_tokenizers("unicode", direction, TextProfile(spellings))
    assert tokenizers[side].tokenize("l'eau p+ka, 我喜欢猫") == "l'eau p+ka ⁀, ⁀ 我 喜欢 猫"
    assert tokenizers[1 - side].tokenize("l'eau p+ka, 我喜欢猫") == "l'eau p ⁀+⁀ ka ⁀, 我喜欢猫"
