"""facebook/bart-large-cnn through the import. It downloads 1.6 GB and needs 12 GB of memory, so it runs on request."""

import os
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from support.commands import GREEDY, read_json, run_tgtda
from support.corpora import get_all_set_flags, run_prepare, write_aligned_files
from support.pretrained_models import assert_same_outputs, load_pretrained_model

from fairseq_tgtda.data.pretrained_vocabulary import PretrainedVocabulary
from fairseq_tgtda.pipeline.pretrained import write_pretrained_weights
from fairseq_tgtda.storage.run_directory import RunDirectory
from fairseq_tgtda.text.corpus import PreparedCorpus

pytestmark = pytest.mark.skipif(not os.environ.get("TGTDA_TEST_DOWNLOADS"), reason="TGTDA_TEST_DOWNLOADS is not set")
MODEL = "facebook/bart-large-cnn"
COLUMNS = [
    ["The old bridge was closed on Monday.", "A café owner won $1,500."],
    ["Die alte Brücke wurde am Montag gesperrt.", "Ein Cafébesitzer gewann 1.500 Dollar."],
]


@pytest.fixture
def corpus_flags(tmp_path):
    return [*get_all_set_flags(write_aligned_files(tmp_path, "text", *map("\n".join, COLUMNS))), "--skip-checks"]


@pytest.mark.parametrize("is_trimmed", [True, False])
def test_logits_and_greedy_output_are_those_of_transformers(is_trimmed, corpus_flags, tmp_path, monkeypatch):
    if not is_trimmed:
        monkeypatch.setattr(PretrainedVocabulary, "remove_other_scripts", lambda *arguments: None)
    counts = run_prepare(tmp_path, *corpus_flags, "--from", MODEL, out="data")["vocabulary"]
    assert (counts["kept"] < counts["original"]) == is_trimmed
    run, corpus = RunDirectory(tmp_path), PreparedCorpus(tmp_path)
    assert corpus.pretrained["license"] == "mit" and len(corpus.pretrained["revision"]) == 40
    write_pretrained_weights(Path(MODEL), run, corpus)
    snapshot = hf_hub_download(MODEL, "config.json", revision=corpus.pretrained["revision"])
    assert_same_outputs(*load_pretrained_model("bart", Path(snapshot).parent), run, corpus, COLUMNS)


def test_it_is_fine_tuned(corpus_flags, tmp_path):
    run = tmp_path / "run"
    print(
        run_tgtda("recipe corpus -s en -t de --max-update 3 --from", MODEL, *corpus_flags, GREEDY, "--out", run).stdout
    )
    scores = read_json(run / "scores.json")
    assert scores["updates"] == 3 and scores["chrf"] > read_json(run / "scores.untuned.json")["chrf"]
