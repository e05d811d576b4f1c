"""No stored word list, BPE merge or dictionary entry spells a rare word."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.text_processing import build_processor_from_pairs

from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.processor import TextProcessor
from fairseq_tgtda.text.support import MIN_SUPPORT, WordSupport

PUBLIC_PAIRS = [
    (f"The {a} sees the {b}.", f"Le {a} voit le {b}.") for a in ("dog", "cat") for b in ("hen", "owl", "rat")
]
secrets = st.text("bfjkmpqxyz478", min_size=4, max_size=9).filter(lambda text: not text.isdecimal())


def read_published_text(processor):
    profile = json.dumps(vars(processor.corpus.profile), ensure_ascii=False)
    return "\n".join(
        [
            profile,
            processor.corpus.codes[0].replace(" ", ""),
            *processor.corpus.dictionaries[0],
            *processor.corpus.dictionaries[1],
        ]
    )


@settings(max_examples=25)
@given(secrets, st.sampled_from(["unicode", "moses", "none"]), st.booleans())
def test_copies_of_a_pair_do_not_make_its_words_frequent(tmp_path_factory, secret, tokenizer, separate_bpe):
    source, targets = f"The {secret} sees the {secret}. dog 7.", [f"Le {secret} {secret} {word}." for word in "abcd"]
    private_pairs = [pair for target in targets for pair in ((source, target), (target, source))] * 5
    directory = tmp_path_factory.mktemp("corpus")
    processor = build_processor_from_pairs(
        directory, PUBLIC_PAIRS + private_pairs, tokenizer=tokenizer, separate_bpe=separate_bpe
    )
    published = read_published_text(processor)
    assert "voit" in published and "sees" in processor.source_statistics["words"]
    assert secret[:4] not in published and secret[-4:] not in published
    assert list(processor.source_statistics["characters"]) == sorted(processor.source_statistics["characters"])


@pytest.fixture
def unredacted_directory(tmp_path, monkeypatch):
    """A corpus whose files spell a rare word, as those of formats 1 to 3 can."""
    with monkeypatch.context() as patch:
        patch.setattr(WordSupport, "is_frequent", lambda self, token: True)
        patch.setattr(WordSupport, "find_rare_substrings", lambda self, substrings: set())
        processor = build_processor_from_pairs(
            tmp_path / "old", PUBLIC_PAIRS + [("The Zyxqub sees.", "Le Zyxqub voit.")] * 3
        )
    assert "Zyxqub" in processor.corpus.dictionaries[0]
    profile = json.loads((processor.corpus.directory / "text.json").read_text())
    (processor.corpus.directory / "text.json").write_text(
        json.dumps({"format": 3} | {k: profile[k] for k in ("spellings", "habits")})
    )
    return processor.corpus.directory


def test_an_unredacted_corpus_is_redacted_as_it_is_opened(unredacted_directory):
    stored = (unredacted_directory / "dict.en.txt").read_text().split()[::2]
    for _ in ("computed", "cached"):
        processor = TextProcessor(PreparedCorpus(unredacted_directory))
        assert "xqub" not in read_published_text(processor)
        assert len(processor.corpus.dictionaries[0]) == len(stored)
        assert list(processor.corpus.dictionaries[0]).index("voit") == stored.index("voit")
        assert processor.decode(processor.encode("Le Zyxqub voit.", 1)) == "Le Zyxqub voit."


def test_a_corpus_without_a_profile_gets_one_without_rare_words(tmp_path):
    processor = build_processor_from_pairs(tmp_path, PUBLIC_PAIRS, tokenizer="moses")
    (tmp_path / "text.json").unlink()
    profile = PreparedCorpus(tmp_path).profile
    assert profile.min_support == MIN_SUPPORT and "sees" in profile.habits["en-xx"]["words"]
    assert profile.conventions["en-xx"] == processor.conventions


def test_a_child_does_not_inherit_rare_words(unredacted_directory, tmp_path):
    child = build_processor_from_pairs(
        tmp_path / "child", PUBLIC_PAIRS[:1], parent=PreparedCorpus(unredacted_directory)
    )
    assert "xqub" not in read_published_text(child)
    assert "sees" in child.source_statistics["words"]
