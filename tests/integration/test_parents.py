"""Training from existing resources: an earlier model and a reverse model."""

import shutil

import pytest
import torch
from support.cache import build_cached
from support.commands import GREEDY, LSTM, SMALL_RUN, capture_error, load_weights, read_file_lines, read_json, run_tgtda
from support.corpora import CYRILLIC

from fairseq_tgtda import Translator
from fairseq_tgtda.data.synthetic import write_corpus
from fairseq_tgtda.inference.export import export_model
from fairseq_tgtda.pipeline.parent import decompose_subword
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.processor import TextProcessor
from fairseq_tgtda.utils.files import write_lines

NO_LEARNING = "--max-update 1 --lr 0 --generate-flags '--beam 5'"


@pytest.fixture(scope="session")
def extended_text(tmp_path_factory, demo):
    """The demo's training pairs, then 600 others."""

    def write_text(directory):
        write_corpus(directory, pairs=600, held_out=1, seed=7)
        for name in ("en", "xx"):
            write_lines(
                directory / f"all.{name}",
                read_file_lines(demo / f"synthetic/train.{name}") + read_file_lines(directory / f"train.{name}"),
            )

    return build_cached(tmp_path_factory, "extended-text", write_text)


@pytest.mark.parametrize("kind", ["run", "export"])
def test_with_more_pairs_and_no_learning_a_child_translates_as_its_parent(demo, extended_text, tmp_path, kind):
    parent = demo if kind == "run" else export_model(demo, tmp_path / "export")
    child = tmp_path / "child"
    run_tgtda("recipe corpus -s en -t xx --train", extended_text / "all", "--from", parent, NO_LEARNING, "--out", child)
    sources = read_file_lines(child / "data/raw/test.en")
    assert read_file_lines(child / "test.hyp") == Translator(demo, beam=5, keep="none").translate(sources)
    scores = read_json(child / "scores.json")
    assert len(sources) >= 200 and scores["bleu"] > 95
    assert scores["train_seconds"] < read_json(demo / "scores.json")["train_seconds"]
    assert scores["sets"]["test"]["training_text_known"] == (kind == "run")
    if kind == "run":
        assert (
            sources == read_file_lines(demo / "data/raw/test.en") and scores["sets"]["test"]["lines_in_training"] == 0
        )


def test_a_new_language_gets_new_subwords_and_the_run_outlives_its_parent(demo, text, tmp_path):
    parent, child = shutil.copytree(demo, tmp_path / "parent"), tmp_path / "child"
    shutil.copy(text / "train.en", tmp_path)
    write_lines(
        tmp_path / "train.yy",
        ["kanoivelloi " + line.translate(CYRILLIC) for line in read_file_lines(text / "train.xx")],
    )
    command = ["recipe corpus -s en -t yy --train", tmp_path / "train", "--from", parent, "--max-update 4 --out", child]
    run_tgtda(*command)
    old, new = PreparedCorpus(parent), PreparedCorpus(child)
    assert list(new.dictionaries[1])[: len(old.dictionaries[1])] == list(old.dictionaries[1])
    assert len(TextProcessor(new).to_subwords("регина", 1)) <= 2

    before, start = (
        load_weights(path)["decoder.embed_tokens.weight"] for path in (parent / "model.pt", child / "start.pt")
    )
    assert start[: len(before)].equal(before) and len(start.unique(dim=0)) > len(start) - 8
    rows = {subword: index for index, subword in enumerate(old.dictionaries[1], 4)}
    compositions = {
        index: parts
        for index, subword in enumerate(new.dictionaries[1], 4)
        if len(parts := decompose_subword(subword, rows)) > 1
    }
    assert max(compositions) >= len(before)
    torch.testing.assert_close(start[max(compositions)], before[compositions[max(compositions)]].mean(dim=0))

    shutil.copy(child / "start.pt", parent / "model.pt")
    assert "does not fit the dictionaries" in capture_error("tgtda", *command)
    shutil.rmtree(parent)
    assert "Training" not in run_tgtda(*command).stdout


def test_a_recurrent_parent_with_a_dictionary_a_side_trains_for_a_fifth_of_a_run(text, tmp_path):
    flags = ["recipe corpus -s en -t xx --train", text / "train", "--system baseline --generate-flags '--beam 1'"]
    model = "--model lstm --separate-bpe --max-update 2", *LSTM.split()[2:]
    run_tgtda(*flags, *model, "--out", tmp_path / "parent")
    run_tgtda(*flags, "--from", tmp_path / "parent", "--out", tmp_path / "child", "--stop-time-hours 1e-9")
    manifest = read_json(tmp_path / "child/run.json")
    assert (manifest["model"], manifest["settings"]["train"]["--max-update"]) == ("lstm", "200")
    for name in ("valid.en", "test.en"):
        assert read_file_lines(tmp_path / "child/data/raw" / name) == read_file_lines(
            tmp_path / "parent/data/raw" / name
        )

    run_tgtda(*flags, *model, "--seed 2 --out", tmp_path / "other")
    assert "other weights" in capture_error("tgtda", *flags, "--from", tmp_path / "other", "--out", tmp_path / "child")


def test_what_a_parent_cannot_give_is_refused(demo, text, tmp_path):
    command = ["tgtda recipe corpus -s en -t xx --train", text / "train", "--out", tmp_path / "out", "--from"]
    assert "keeps its own text processing" in capture_error(*command, demo, "--tokenizer moses")
    assert "is not a run" in capture_error(*command, text)
    assert "cannot be trained" in capture_error(*command, export_model(demo, tmp_path / "converted", ctranslate2=True))
    sets = ["--valid", text / "valid", "--test", text / "test"]
    assert "--from keeps its model" in capture_error(*command, demo, *sets, "--model base")


def test_back_translation_takes_a_reverse_model_and_continues_from_a_forward_one(demo, extended_text, text, tmp_path):
    flags = ["-s en -t xx --train", text / "train", "--valid", text / "valid", "--test", text / "test"]
    run_tgtda("recipe corpus", *flags, "--reverse", SMALL_RUN, GREEDY, "--out", tmp_path / "reverse")
    write_lines(tmp_path / "mono", read_file_lines(extended_text / "train.xx")[:30])
    command = ["recipe backtranslation", *flags, "--mono", tmp_path / "mono", "--from", demo, NO_LEARNING]
    command += ["--out", tmp_path / "out", "--reverse-model"]
    assert "not trained for xx to en" in capture_error("tgtda", *command, demo)
    run_tgtda(*command, tmp_path / "reverse")
    assert not (tmp_path / "out/reverse").exists() and len(read_file_lines(tmp_path / "out/synthetic/pairs.en")) == 30
    assert read_json(tmp_path / "out/forward/scores.json")["bleu"] > 95
    assert "changed since" in capture_error("tgtda", *command, export_model(tmp_path / "reverse", tmp_path / "other"))
