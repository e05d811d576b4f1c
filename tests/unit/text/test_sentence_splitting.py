from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import any_script
from support.text_processing import TRAINING

from fairseq_tgtda.text.conventions import learn_conventions
from fairseq_tgtda.text.lines import clean_line
from fairseq_tgtda.text.sentences import SentenceSplitter


def split_sentences(line, language, corpus=()):
    usual_forms = {word.lower(): word for sentence in corpus for word in sentence.rstrip(".").split()[1:]}
    conventions = learn_conventions((sentence, sentence) for sentence in corpus)
    splitter = SentenceSplitter(language, conventions, lambda word: usual_forms.get(word.lower()))
    return [line[start:end].strip() for start, end in pairwise([0, *splitter.find_boundaries(line), len(line)])]


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Dr. Fox is in St. Louis.", "Is he?", "Yes, at 3.5 km!"]),
        ("en", ["a dog runs.", "a fox jumps."]),
        ("en", ["It weighs abt. five kilos."]),
        ("en", ["It was 1990.", "Anna left."]),
        ("deu_Latn", ["Am 3. Mai kam z.B. ein Hund.", "Gut so."]),
        ("de", ["Sie wohnt im 12. Stock und wurde 2. Siegerin."]),
        ("amh", ["ውሻው ይሮጣል።", "ድመቷ ተኝታለች።"]),
        ("hi", ["कुत्ता दौड़ता है।", "बिल्ली सोती है।"]),
        ("my", ["သူ၏ ခွေးသည် ပြေး၊ ကြောင်သည် အိပ်သည်။", "မိုးရွာသည်။"]),
        ("ja", ["「いいえ。」と猫が答えた。"]),
        ("zh", ["长度是２．７米。"]),
        ("hch", ["'ena p+ka.", "'ik+ xei+ya."]),
        ("en", ["See https://example.org/a?Id=7!Now for more."]),
        ("en", ['He said "Stop. Go home."', "Then he left."]),
        ("en", ['"' + TRAINING[0], TRAINING[1], TRAINING[0] + '"']),
    ],
)
def test_sentences_are_found(language, sentences):
    assert split_sentences(" ".join(sentences), language) == sentences


GERMAN = [f"Der Hund sieht dann im Stock die Zchn. Nummer {name}." for name in ("eins", "zwei", "drei")]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Er wohnt im 12. Stock."],
        ["Er zählt bis 12.", "Dann geht er."],
        ["Er liest die Zchn. Nummer vier."],
        ["Der Hund sieht.", "der Hund sieht.", "der Hund geht."],
        ["Der Hund wiegt ugf. der Katze Gewicht."],
    ],
)
def test_the_corpus_shows_where_sentences_end(sentences):
    assert split_sentences(" ".join(sentences), "de", GERMAN) == sentences


def test_a_mark_that_ends_no_training_line_ends_no_sentence():
    corpus = [f"第{number}个！然后。" for number in range(30)]
    assert len(split_sentences("第一个！然后。", "zh")) == 2
    assert len(split_sentences("第一个！然后。", "zh", corpus)) == 1


@given(st.integers(1, 999), st.sampled_from(["Stock", "Jahrestag", "Etappe"]), st.sampled_from(["de", "da", "xx"]))
def test_an_ordinal_before_a_noun_ends_no_sentence(number, noun, language):
    line = f"Das war der {number}. {noun} in Folge."
    assert split_sentences(line, language, GERMAN) == [line]


@given(any_script, st.sampled_from(["en", "zh", "deu", "zzz", "x"]))
def test_splitting_loses_nothing(text, language):
    line = clean_line(text)
    assert "".join(split_sentences(line, language)).replace(" ", "") == line.replace(" ", "")
