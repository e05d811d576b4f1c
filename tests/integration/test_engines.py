"""What both engines must do alike."""

import random
import shutil
from functools import partial

import pytest
import torch
from support.commands import read_file_lines

from fairseq_tgtda.inference.engines import (
    CTranslate2Engine,
    FairseqEngine,
    ctranslate2_engine,
    decode_sources,
    search_hypotheses,
)
from fairseq_tgtda.inference.export import export_model
from fairseq_tgtda.storage import checkpoints
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.processor import TextProcessor


def build_engines(directory, corpus, converted):
    return FairseqEngine([directory / "model.pt"], corpus), CTranslate2Engine(converted, corpus)


@pytest.fixture(scope="module")
def subwords(demo):
    return [
        TextProcessor(PreparedCorpus(demo)).to_subwords(line)
        for line in read_file_lines(demo / "data/raw/test.en")[:12]
    ]


@pytest.mark.parametrize("search", [{"beam": 1}, {"beam": 3}, {"beam": 100}, {"mbr": 3}])
def test_each_source_has_its_own_length_limit(demo, exports, subwords, search):
    corpus, rng = PreparedCorpus(demo), random.Random(str(search))
    options = search | {"max_len_a": rng.uniform(0.3, 0.6), "max_len_b": rng.randrange(2)}
    limits = [max(int(options["max_len_a"] * len(source)) + options["max_len_b"], 1) for source in subwords]
    assert len(set(limits)) > 2
    for engine in build_engines(demo, corpus, exports / "fp32"):
        results = search_hypotheses(engine, corpus, options, subwords)
        assert [max(len(output) for output, _ in hypotheses) for hypotheses in results] == limits


@pytest.mark.parametrize("search", [{}, {"mbr": 3}])
def test_both_engines_keep_to_the_minimum_length(demo, exports, subwords, search):
    corpus, options = PreparedCorpus(demo), search | {"min_len": 25, "max_len_a": 0.0, "max_len_b": 26}
    for engine in build_engines(demo, corpus, exports / "fp32"):
        assert {len(output) for ((output, _),) in decode_sources(engine, corpus, options, 1, subwords[:5])} <= {25, 26}


def test_a_source_longer_than_a_wide_beams_batch_is_decoded(demo, exports):
    corpus, options = PreparedCorpus(demo), {"beam": 100, "max_len_a": 0, "max_len_b": 2}
    for engine in build_engines(demo, corpus, exports / "fp32"):
        assert [len(beam) for beam in search_hypotheses(engine, corpus, options, [["the"] * 110, ["the"]])] == [
            100,
            100,
        ]


def test_no_engine_writes_the_mask_or_a_filler_though_the_model_prefers_them(exports, subwords, tmp_path):
    directory = shutil.copytree(exports / "plain", tmp_path / "plain")
    corpus = PreparedCorpus(directory)
    symbols = ["<s>", "<pad>", "</s>", "<unk>", *corpus.dictionaries[1]]
    suppressed = [index for index, symbol in enumerate(symbols) if index < 2 or symbol.startswith("madeupword")]
    assert len(suppressed) > 2
    checkpoint = checkpoints.load_checkpoint(directory / "model.pt")
    parameters = checkpoint["model"]
    parameters["decoder.layer_norm.weight"].zero_()
    parameters["decoder.layer_norm.bias"].fill_(1)
    parameters["decoder.output_projection.weight"][suppressed] = 1  # the highest logits at every step
    torch.save(checkpoint, directory / "model.pt")
    for engine in build_engines(directory, corpus, export_model(directory, tmp_path / "converted", ctranslate2=True)):
        for search in ({"beam": 1}, {"beam": 3}, {"mbr": 3}):
            results = search_hypotheses(engine, corpus, search, subwords[:2])
            written = {subword for hypotheses in results for output, _ in hypotheses for subword in output}
            assert written and not written & {"<blank>", *(symbols[index] for index in suppressed)}


def test_ctranslate2_draws_the_same_samples_on_any_number_of_cores(demo, exports, subwords, monkeypatch):
    corpus, sources, results = PreparedCorpus(demo), [sorted(source) for source in subwords], []
    for core_count in (1, 5):
        monkeypatch.setattr(ctranslate2_engine, "count_cores", partial(int, core_count))
        results.append(search_hypotheses(CTranslate2Engine(exports / "fp32", corpus), corpus, {"mbr": 8}, sources))
    assert results[0] == results[1]
    assert all(len({tuple(output) for output, _ in samples}) > 1 for samples in results[0])
