import pytest
from support.text_processing import rank_with

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.memory import TranslationMemory
from fairseq_tgtda.inference.resources import read_memory
from fairseq_tgtda.inference.translation import Flag, Origin
from fairseq_tgtda.text.glossary import Glossary

PAIRS = {
    "A dog runs.": "Un chien court\u00a0!",
    "One. Two.": "Un et deux.",
    "The fox\nruns.": "Le renard\ncourt.",
    "Anna sees 1500 foxes in '%s'.": "Dans “%s”, Anna voit 1 500 renards.",
    "Anna sees 2 dogs.": "Anna voit deux chiens.",
    "{a} sees {b} run.": "{b} court devant {a}.",
    "Anna sees <b>the park</b> now.": "Voici <b>le parc</b> d'Anna.",
    "Anna sees the ship now.": "Now Anna sees the ship.",
}
MEMORY = TranslationMemory([PAIRS.items()])


@pytest.mark.parametrize(
    ("source", "expected", "has_replaced_spans"),
    [
        *((source, target, False) for source, target in PAIRS.items()),
        ("  2. <i>A  dog runs.</i>", "  2. <i>Un chien court\u00a0!</i>", False),
        ("- One. Two.", "- Un et deux.", False),
        ("The fox <x1/>runs.", "Le renard <x1/>court.", False),
        ("The fox runs.", "Le renard court.", False),
        ("Anna sees 7 foxes in '/tmp/a'.", "Dans “/tmp/a”, Anna voit 7 renards.", True),
        ("{b} sees {a} run.", "{a} court devant {b}.", True),
        ("Anna sees <x1>the park</x1> now.", "Voici <x1>le parc</x1> d'Anna.", False),
        ("Anna sees the park now.", "Voici le parc d'Anna.", False),
        ("Anna sees the <x1>ship</x1> now.", "Now Anna sees the <x1>ship</x1>.", False),
    ],
)
def test_a_stored_sentence_gets_its_translation_with_its_own_spans(processor, source, expected, has_replaced_spans):
    actual = rank_with(processor, source, memory=MEMORY, glossary=Glossary([("dog", "toutou"), ("fox runs", "x")]))
    assert (actual.text, actual.origin) == (expected, Origin.MEMORY)
    assert actual.flags == ({Flag.SPANS_REPLACED} if has_replaced_spans else set())


@pytest.mark.parametrize("source", ["Anna sees 3 dogs.", "%s sees %d run.", "A dog runs?", "No dog runs."])
def test_a_stored_translation_that_would_be_wrong_is_not_used(processor, source):
    assert rank_with(processor, source, memory=MEMORY).origin is Origin.MODEL


def test_each_sentence_of_a_line_is_looked_up(processor):
    actual = rank_with(processor, "Two dogs run. A dog runs.", memory=MEMORY)
    assert (actual.text, actual.origin) == ("Two dogs run. Un chien court\u00a0!", Origin.MIXED)


def test_the_first_corpus_and_its_most_frequent_translation_win():
    memory = TranslationMemory([[("a", "rare"), ("a", "usual"), ("a", "usual")], [("a", "later")] * 3])
    assert memory.get_exact("a") == "usual"


def test_a_memory_without_an_approved_pair_is_refused(tmp_path):
    (path := tmp_path / "fr.po").write_text('#, fuzzy\nmsgid "a"\nmsgstr "b"\n')
    with pytest.raises(UserError, match="fr.po has no approved pair of en and fr"):
        read_memory([str(path)], ("en", "fr"), ())
