"""The text processing around a decoder. The decoders here are expected functions: `echo` copies its source."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.strategies import any_script
from support.text_processing import (
    TRAINING,
    build_constant_decoder,
    build_processor,
    build_processor_from_pairs,
    echo,
    record_calls,
    translate_with,
)

from fairseq_tgtda.inference.decoding import Decoding
from fairseq_tgtda.inference.loops import remove_loops
from fairseq_tgtda.inference.sentences import rank_translations
from fairseq_tgtda.text.lines import clean_line
from fairseq_tgtda.text.placeholders import PLACEHOLDERS


def get_source(processor, line):
    ((source,),) = record_calls(processor, [line])[1]
    return source


def test_each_sentence_is_translated_alone_and_lines_keep_their_order(any_processor):
    lines = [" ".join(TRAINING[:3]), "", TRAINING[4]]
    assert record_calls(any_processor, lines) == (lines, [[*TRAINING[:3], TRAINING[4]]])


def test_a_sentence_without_its_capital_is_found_and_capitalized(processor):
    assert record_calls(processor, ["A dog runs. the fox jumps."])[1] == [["A dog runs.", "The fox jumps."]]


def test_chinese_sentences_are_joined_without_spaces(tmp_path):
    processor = build_processor(tmp_path, ["我喜欢猫。", "你呢？"], source="zho")
    assert record_calls(processor, ["我喜欢猫。你呢？"]) == (["我喜欢猫。你呢？"], [["我喜欢猫。", "你呢？"]])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (TRAINING[1].upper(), TRAINING[1]),
        (TRAINING[1].title(), TRAINING[1]),
        ("Two Dogs Run in the Park", "Two dogs run in the park"),
        ("Two Red-brown Dogs Run.", "Two red-brown dogs run."),
        ("TWO DOGS SEE A NASA SHIP.", "Two dogs see a NASA ship."),
        ("The fox JUMPS over Anna.", "The fox jumps over Anna."),
        ("Anna runs in New York.", "Anna runs in New York."),
        ("Quick dogs run.", "quick dogs run."),  # training has no Q
    ],
)
def test_the_model_reads_the_case_that_it_was_trained_on(any_processor, line, expected):
    assert get_source(any_processor, line) == expected


def test_capitals_in_give_capitals_out_but_a_link_keeps_its_own(any_processor):
    lines = ["THE DOG SEES https://example.org/a IN THE PARK. The fox runs."]
    assert translate_with(any_processor, lines, echo) == lines


def test_a_lowercased_corpus_knows_capitals(tmp_path):
    assert get_source(build_processor(tmp_path, lowercase=True), "Quick Anna runs.") == "quick anna runs."


def test_spans_follow_their_placeholders(processor):
    output, calls = record_calls(processor, ["Çağla sees www.example.org"], lambda sources: [s[::-1] for s in sources])
    assert (output, calls) == (["www.example.org sees Çağla"], [["_ sees _"]])


def test_a_span_is_never_glued_to_a_word(processor):
    assert translate_with(processor, ["Anna sees Çağla"], lambda _: [["s@@", PLACEHOLDERS[0]]]) == ["s Çağla"]


def test_more_spans_than_placeholders_all_survive_in_order(processor):
    line = "A dog sees " + " and ".join(f"www.example.org/{number}" for number in range(9)) + "."
    assert translate_with(processor, [line], echo) == [line]


def test_a_placeholder_that_the_source_lacks_is_never_output(processor):
    def invent(sources):
        return [[*source, *source[:1], PLACEHOLDERS[2]] for source in sources]

    assert translate_with(processor, ["Çağla runs"], invent) == ["Çağla runs"]
    assert processor.decode(f"dog {PLACEHOLDERS[0]} ⁀.") == "dog."


def test_an_emoji_at_the_end_is_kept_from_the_model(processor):
    lines = ["A dog runs 🦊.", "A dog runs. 🦊", "A dog runs.🦊"]
    outputs, calls = record_calls(processor, lines)
    assert (outputs, calls) == (lines, [["A dog runs."] * 3])


def test_a_line_with_nothing_to_translate_is_itself(any_processor):
    lines = ["2027", "---", "😀", "3 + 4 = 7", "1. 2. 3.", "https://example.org", "“…”", "Ґалаґан", ""]
    assert record_calls(any_processor, lines) == (lines, [])


def test_quotes_become_those_of_the_training_text(any_processor, tmp_path):
    straight, curly = TRAINING[2], "The fox doesn’t see the “red” ball in New York."
    assert (
        get_source(any_processor, curly)
        == get_source(any_processor, curly.replace("“", "«").replace("”", "»"))
        == straight
    )
    styles = curly, curly.replace("“", "”"), curly.replace("’", "ʼ").replace("“", "„").replace("”", "“")
    for index, trained in enumerate(styles):
        assert get_source(build_processor(tmp_path / str(index), [trained]), straight) == trained


def test_a_quotation_that_began_in_another_sentence_is_closed(tmp_path):
    processor = build_processor(tmp_path, ["The “red” fox."])
    assert get_source(processor, 'The red fox".') == "The red fox”."


def test_unseen_forms_become_plain_ones(processor):
    assert get_source(processor, "The ｆox – a qu\xadick dog; runs!") == "The fox - a quick dog runs."


@pytest.mark.parametrize(
    ("output", "source", "expected"),
    [
        ("a b b b b c", "x", "a b c"),
        ("a b c b c b c b", "x", "a b c"),
        ("a la@@ la@@ la@@ la@@ la .", "x", "a la@@ la ."),
        ("a b c d a b c d e", "x", "a b c d e"),
        ("a a a b c c c c", "x", "a b c"),
        ("die die Katze sieht", "x", "die die Katze sieht"),
        ("1@@ 0@@ 0@@ 0@@ 0@@ 0", "x", "1@@ 0@@ 0@@ 0@@ 0@@ 0"),
        ("1@@ " + "0@@ " * 40, "x", "1@@ 0@@"),
        ("Schi@@ f@@ f@@ f@@ ahrt 7 7 7", "gra@@ s@@ s@@ y", "Schi@@ f@@ f@@ f@@ ahrt 7"),
        ("nein , nein , nein , nein", "No , no , no , no", "nein , nein , nein , nein"),
        ("a gbo@@ n@@ gbo@@ n gbo@@ n@@ gbo@@ n", "x", "a gbo@@ n@@ gbo@@ n gbo@@ n@@ gbo@@ n"),
        ("ha " * 30, "Ha ha ha", "ha ha ha"),
    ],
)
def test_no_loop_is_left_that_the_source_lacks(output, source, expected):
    assert remove_loops(output.split(), source.split(), {}) == expected.split()


@pytest.mark.parametrize("unit", ["wara", "wara ⁀,", "wara ni ile ⁀,"])
def test_what_the_target_corpus_repeats_may_be_repeated(tmp_path, unit):
    pairs = [(f"The {name}.", f"{name} ni wara ile") for name in ("dog", "fox", "cat")]
    repeated = " ".join([unit] * 3)
    processor = build_processor_from_pairs(tmp_path, [*pairs, ("A dog runs.", repeated.replace(" ⁀", ""))])
    outputs = [repeated.split(), unit.split() * 9, ["ile"] * 3]
    expected = [processor.decode(repeated)] * 2 + ["ile"]
    assert translate_with(processor, ["The dog."] * 3, lambda _: outputs) == expected


def test_a_loop_is_removed_from_a_translation(any_processor, caplog):
    assert translate_with(any_processor, ["A dog"], lambda sources: [s + s[-1:] * 50 for s in sources]) == ["A dog"]
    assert not caplog.text


def test_tokenized_text_and_the_papers_runs_are_decoded_line_by_line(processor, tmp_path):
    lines = ["THE DOG. The fox. 2 2 2"]
    assert record_calls(build_processor(tmp_path, tokenizer="none"), lines) == (lines, [lines])
    lines += ["1234", " ".join(TRAINING * 3)]
    assert record_calls(processor, lines, line_by_line=True) == (lines, [lines])


fragments = any_script | st.sampled_from(
    [*TRAINING, "<b>", "</b>", "**", "%s", "-1.5", "?", "www.example.org", "Ґалаґан"]
)


@settings(max_examples=80)
@given(st.lists(st.lists(fragments, max_size=4).map(" ".join), max_size=3))
def test_any_lines_give_as_many_lines_without_control_characters_in_at_most_two_calls(any_processor, lines):
    lines = [line.replace("\n", " ") for line in lines]
    outputs, calls = record_calls(any_processor, lines)
    assert [" ".join(output.split()) for output in outputs] == list(map(clean_line, outputs))
    assert len(outputs) == len(lines) and all(len(output.splitlines()) <= 1 for output in outputs)
    assert len(calls) <= 2


@pytest.mark.parametrize(
    ("keep", "line", "source"),
    [
        ("none", "A dog sees the wolf in Ness.", "A dog sees the wolf in Ness."),
        ("names", "A dog sees the wolf in Banff Ness.", "A dog sees the wolf in _."),
        ("names", "Wolves see Anna in New York.", "Wolves see Anna in New York."),
        ("unknown", "Two wolves see a lazy sad wolf.", "Two _ see a lazy _ _."),
        ("unknown", "Dogs see a brown FOX.", "Dogs see a brown FOX."),
        ("unknown", "A DOG SEES THE WOLF.", "A dog sees the _."),
        ("unknown", "Wolves howl.", "Wolves howl."),
    ],
)
def test_words_that_training_lacks_are_kept_as_asked(tmp_path, keep, line, source):
    processor = build_processor(tmp_path, [*TRAINING, "Why the Big Wet FOX?"])
    assert record_calls(processor, [line], keep=keep) == ([line], [[source]])


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["the", "dog", "wolf", "sad", "Banff", "48207", ",", "🦊"]), min_size=1, max_size=14))
def test_no_kept_word_is_lost_or_doubled_whatever_the_model_writes(processor, words):
    line = " ".join(["The", *words])
    (output,) = translate_with(processor, [line], lambda s: [["fox", PLACEHOLDERS[1]] for _ in s], keep="unknown")
    assert all(output.count(word) == words.count(word) for word in ("wolf", "sad", "Banff", "48207"))


def test_a_lines_candidates_are_the_best_mixes_of_its_sentences(processor):
    choices = {"dog": [("fox", -1.0), ("ball", -2.0), ("ship", -9.0)], "fox": [("dog", -1.0), ("park", -4.0)]}

    def decode(sources):
        return [[(processor.to_subwords(word), score) for word, score in choices[source[1]]] for source in sources]

    ranked = rank_translations(processor, ["A dog runs. A fox runs.", "", "48207"], decode, Decoding())
    assert [[(each.text, each.score) for each in translations] for translations in ranked] == [
        [("fox dog", -1.0), ("ball dog", -1.5), ("fox park", -2.5)],
        [("", 0.0)],
        [("48207", 0.0)],
    ]


def test_a_candidate_that_garbles_a_number_is_left_out(processor):
    candidates = [(processor.to_subwords(text), -1.0) for text in ("48207 dogs", "48200 dogs", "48207 foxes")]
    (actual,) = rank_translations(processor, ["48207 dogs"], lambda _: [candidates], Decoding())
    assert [translation.text for translation in actual] == ["48207 dogs", "48207 foxes"]


@pytest.mark.parametrize(("source", "expected"), [("The red ball", "A dog"), ("The red <b>ball.</b>", "A <b>dog.</b>")])
def test_a_heading_of_a_document_gets_no_period(processor, source, expected):
    decode = build_constant_decoder(processor, "A dog.")
    assert translate_with(processor, [source], decode, has_fragments=True) == [expected]


def test_a_marker_before_a_pair_does_not_join_two_words(processor):
    line = "Anna sees <x1/><x2>the red ball</x2><x3/> in the park<x4/>, and runs."
    assert translate_with(processor, [line]) == [line]
