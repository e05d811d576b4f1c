from collections import Counter

import pytest
from sacremoses import MosesTokenizer
from support.commands import SHARED, needs_shared_data

from fairseq_tgtda.config.corpus import CorpusSettings
from fairseq_tgtda.data.training_text import TrainingText
from fairseq_tgtda.text.lines import read_lines
from fairseq_tgtda.text.tokenizer import Tokenizer


@needs_shared_data
@pytest.mark.parametrize("language", ["en", "de"])
def test_word_by_word_tokenisation_is_moses_on_newstest(language):
    tokenizer, moses = Tokenizer(language, reversible=False), MosesTokenizer(language)
    lines = list(read_lines(SHARED / "wmt-en-de" / f"newstest2014.{language}"))
    assert [tokenizer.tokenize(line).split() for line in lines] == [moses.tokenize(line) for line in lines]


@needs_shared_data
@pytest.mark.parametrize("target", ["yor", "bzd", "hch", "cni", "aym"])
def test_it_takes_few_more_subwords_than_no_tokeniser(target, tmp_path):
    source, directory = ("en", "mafand-en-yor") if target == "yor" else ("es", f"americasnlp/{target}")
    rows = list(zip(*(read_lines(SHARED / directory / f"train.{name}") for name in (source, target)), strict=True))

    def count_subwords(kind):
        settings = CorpusSettings(source, target, tokenizer=kind).to_json()
        (tmp_path / kind).mkdir()
        text = TrainingText(tmp_path / kind, settings, None, Counter())
        text.add((source, target), iter(rows[::4]))
        return text.finish()["pieces"][1]

    assert count_subwords("unicode") <= 1.1 * count_subwords("none")
