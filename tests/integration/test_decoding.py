"""MBR, ensembles and n-best lists."""

import json
import shutil

import pytest
import torch
from support.cache import build_cached
from support.commands import (
    LSTM,
    PLUGIN,
    RNNSEARCH,
    SMALL_RUN,
    capture_error,
    read_file_lines,
    run_command,
    run_tgtda,
    run_training,
)

from fairseq_tgtda import Translator
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.decoding import read_decoding
from fairseq_tgtda.storage import checkpoints


@pytest.fixture
def shuffled_sources(demo):
    """Sentences with their words in the wrong order, so that the model has choices."""
    return [" ".join(sorted(line.strip(".").split())) for line in read_file_lines(demo / "data/raw/test.en")[:20]]


@pytest.fixture(scope="session")
def untrained_run(tmp_path_factory, text):
    flags = ["-s en -t xx --train", text / "train", SMALL_RUN, "--generate-flags '--mbr 4'"]
    return build_cached(
        tmp_path_factory, "untrained_run", lambda directory: run_tgtda("recipe corpus", *flags, "--out", directory)
    )


def test_a_users_own_search_is_not_tuned_and_is_what_translate_does(untrained_run):
    assert not (untrained_run / "decoding.json").exists() and read_decoding(untrained_run).options["mbr"] == 4
    assert Translator(untrained_run).translate(read_file_lines(untrained_run / "data/raw/test.en")) == read_file_lines(
        untrained_run / "test.hyp"
    )


@pytest.mark.parametrize("name", ["plain", "fp32"])
def test_mbr_follows_from_the_seed_and_the_line_alone(exports, demo, shuffled_sources, name):
    translator = Translator(exports / name, mbr=3)
    first = translator.translate(shuffled_sources)
    assert list(translator.stream(shuffled_sources[::-1], buffer=3))[::-1] == first
    assert (
        run_tgtda("translate", exports / name, "--mbr 3", input="\n".join(shuffled_sources)).stdout.splitlines()
        == first
    )
    assert Translator(exports / name, mbr=3, seed=2).translate(shuffled_sources) != first
    actual = Translator(exports / name, mbr=16).translate(read_file_lines(demo / "data/raw/test.en")[:20])
    assert sum(map(str.__eq__, actual, read_file_lines(demo / "data/raw/test.xx")[:20], strict=True)) >= 16


def test_fairseq_generate_takes_mbr(demo):
    flags = [demo / "bin", PLUGIN, "--path", demo / "model.pt", "--cpu --mbr 4 --num-shards 10"]
    rows = [line.split("\t") for line in run_command("fairseq-generate", *flags).stdout.splitlines()]
    expected, actual = ([row[-1] for row in rows if row[0].startswith(kind)] for kind in ("T-", "H-"))
    assert sum(map(str.__eq__, actual, expected, strict=True)) > 0.7 * len(actual)


def test_both_engines_list_the_same_candidates_as_json_lines(exports, shuffled_sources):
    text = "\n".join([shuffled_sources[0], "", *shuffled_sources[1:]])
    outputs = (
        run_tgtda("translate", exports / name, "--nbest 3 --beam 5", input=text).stdout for name in ("plain", "fp32")
    )
    plain, converted = ([json.loads(line) for line in output.splitlines()] for output in outputs)
    assert [record["line"] for record in plain] == list(range(1, 22))
    assert plain.pop(1)["translations"] == converted.pop(1)["translations"] == [{"text": "", "score": 0}]
    assert [each["translations"][0]["text"] for each in plain] == Translator(exports / "plain", beam=5).translate(
        shuffled_sources
    )
    match_count = 0
    for plain_candidates, converted_candidates in zip(
        *([each["translations"] for each in side] for side in (plain, converted)), strict=True
    ):
        assert 1 < len({each["text"] for each in plain_candidates}) == len(plain_candidates) <= 3
        assert plain_candidates == sorted(plain_candidates, key=lambda each: -each["score"])
        match_count += (
            plain_candidates[0]["text"] == converted_candidates[0]["text"]
            and abs(plain_candidates[0]["score"] - converted_candidates[0]["score"]) < 0.01
        )
    assert match_count >= 18
    assert max(map(len, Translator(exports / "plain", beam=2).nbest(shuffled_sources, 6))) == 6


def test_an_ensemble_averages_its_models_probabilities(demo, exports, untrained_run, shuffled_sources, tmp_path):
    flat = shutil.copytree(exports / "plain", tmp_path / "flat")  # a model that finds every subword as likely
    checkpoint = checkpoints.load_checkpoint(flat / "model.pt")
    for name in ("weight", "bias"):
        checkpoint["model"][f"decoder.layer_norm.{name}"].zero_()
    torch.save(checkpoint, flat / "model.pt")
    easy = read_file_lines(demo / "data/raw/test.en")[:5]
    alone = [best for (best,) in Translator(demo, beam=1).nbest(easy, 1)]  # a wider beam may end on other subwords
    output = run_tgtda("translate", demo, flat, "--beam 1 --nbest 1", input="\n".join(easy)).stdout
    for best, (mixed,) in zip(alone, (json.loads(line)["translations"] for line in output.splitlines()), strict=True):
        assert mixed == {"text": best.text, "score": pytest.approx(best.score - 0.693, abs=0.02)}
    assert Translator([demo, exports / "plain"], mbr=3).translate(shuffled_sources) == Translator(
        demo, mbr=3
    ).translate(shuffled_sources)
    assert "same prepared data" in capture_error("tgtda translate", demo, untrained_run, input="")
    with pytest.raises(UserError, match="CTranslate2 has no ensembles"):
        Translator([demo, exports / "fp32"])


@pytest.mark.parametrize("options", [{"beam": 2, "mbr": 2}, {"mbr": 10**6}, {"keep": "all"}, {"seed": -1}])
def test_impossible_searches_are_refused(demo, options):
    with pytest.raises(UserError):
        Translator(demo, **options)


@pytest.mark.parametrize("model", [LSTM, RNNSEARCH])
def test_recurrent_models_decode_by_mbr(data, tmp_path, model):
    run_training(data, tmp_path, "--max-update 1", model=model)
    flags = [data, PLUGIN, "--path", tmp_path / "checkpoint_last.pt", "--cpu --mbr 100 --max-len-b 6"]
    assert run_command("fairseq-generate", *flags).stdout.count("\nH-") == 12
