import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.text_processing import echo, rank_with

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.resources import read_glossary
from fairseq_tgtda.text.glossary import Glossary

TERMS = {"fox": "renard", "brown fox": "goupil", "fox jumps over": "bond", "RED": "ESA", "ball": "iBall"}
TERMS |= {"ship 2": "nef", "New York": "Nouvelle-York"}
GLOSSARY = Glossary(TERMS.items())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Anna sees the fox.", "Anna sees the renard."),
        ("Anna sees the brown fox.", "Anna sees the goupil."),
        ("The brown fox jumps over the dog.", "The brown bond the dog."),
        ("Two foxes see the fox.", "Two foxes see the renard."),
        ("Fox runs. Ball runs.", "Renard runs. iBall runs."),
        ("- Fox", "- Renard"),
        ("THE DOG SEES THE FOX.", "THE DOG SEES THE RENARD."),
        ("The dog sees RED and the red park.", "The dog sees ESA and the red park."),
        ("Anna sees ship 2 in new york.", "Anna sees nef in Nouvelle-York."),
        ("Anna sees `fox` and <b>the fox</b> in fox.txt", "Anna sees `fox` and <b>the renard</b> in fox.txt"),
        ("Anna sees the brown <x1/>fox in the park.", "Anna sees the goupil<x1/> in the park."),
    ],
)
def test_each_term_is_written_as_listed(any_processor, source, expected):
    assert rank_with(any_processor, source, glossary=GLOSSARY).text == expected


def test_a_term_that_the_model_translates_as_listed_needs_no_second_pass(processor):
    calls = []

    def decode(sources):
        calls.append(list(map(processor.to_text, sources)))
        return [processor.to_subwords("The dog runs.", 1)]

    assert rank_with(processor, "A fox runs.", decode, glossary=Glossary([("fox", "dog")])).text == "The dog runs."
    assert calls == [["A fox runs."]]


@given(st.lists(st.sampled_from(["fox", "dog", "the", "%s", "12"]), max_size=12), st.booleans())
def test_every_occurrence_is_used_whatever_the_model_writes(processor, words, ignores_source):
    decode = (lambda sources: [processor.to_subwords("The park.", 1)] * len(sources)) if ignores_source else echo
    output = rank_with(processor, " ".join(words), decode, glossary=GLOSSARY).text
    assert output.count("renard") == words.count("fox")


def test_a_term_is_found_in_a_script_without_spaces():
    (term,) = Glossary([("密码", "password")]).add_terms("请输入密码。", [])
    assert (term.start, term.replacement) == (3, "password")


@pytest.mark.parametrize("content", ["fox\trenard\n", "\ufeffFrench\tEnglish\r\nrenard\tfox\r\n\r\nchien\t\r\n"])
def test_a_glossary_file_is_a_word_list(tmp_path, content):
    (path := tmp_path / "terms.tsv").write_text(content)
    assert [term.replacement for term in read_glossary(str(path), ("en", "fr")).add_terms("a fox", [])] == ["renard"]


def test_two_translations_of_one_term_are_refused():
    with pytest.raises(UserError, match="'fox' has two translations, 'renard' and 'goupil'"):
        Glossary([("fox", "renard"), ("fox", "goupil")])
