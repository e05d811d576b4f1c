"""Several directions in one model."""

import json
import os

import pytest
from support.cache import build_cached
from support.commands import (
    ROOT,
    TRAINING,
    TRANSFORMER,
    capture_error,
    read_file_lines,
    read_json,
    read_logged_values,
    run_command,
    run_tgtda,
)
from support.corpora import CYRILLIC
from support.recording import read_recorded_batches

from fairseq_tgtda import Translator
from fairseq_tgtda.data.synthetic import write_corpus
from fairseq_tgtda.data.training_text import compute_repeats
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.decoding import read_decoding
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.processor import TextProcessor
from fairseq_tgtda.utils.files import write_lines


@pytest.fixture(scope="session")
def corpora(tmp_path_factory):
    """Two corpora from English: 800 pairs into xx, and 200 into yy, which is xx in Cyrillic letters."""

    def build(directory):
        write_corpus(directory / "xx", pairs=800, held_out=12)
        write_corpus(directory / "yy", pairs=200, held_out=12, seed=2)
        for path in directory.glob("yy/*.xx"):
            write_lines(path.with_suffix(".yy"), [line.translate(CYRILLIC) for line in read_file_lines(path)])

    return build_cached(tmp_path_factory, "corpora", build)


def build_pair_flags(corpora, name):
    roles = ("train", "valid", "test")
    return [f"--pair en {name}", *(word for role in roles for word in (f"--{role}", corpora / name / role))]


@pytest.fixture(scope="session")
def multilingual(tmp_path_factory, corpora):
    def build(directory):
        model = "--encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 64 --encoder-ffn-embed-dim 128"
        flags = "--both-directions --system tgt-da --max-update 400 --max-tokens 600 --dropout 0 --bpe-merges 300"
        run_tgtda(
            "recipe corpus",
            *build_pair_flags(corpora, "xx"),
            *build_pair_flags(corpora, "yy"),
            model,
            flags,
            "--out",
            directory / "run",
        )
        run_tgtda("export", directory / "run", "--format ctranslate2 --out", directory / "converted")

    return build_cached(tmp_path_factory, "multilingual", build)


def test_a_directions_share_follows_the_root_of_its_size():
    assert compute_repeats([100, 10_000, 2_500]) == [10, 1, 2]


def test_the_small_pair_is_read_more_often_and_every_direction_is_scored(multilingual):
    sources = read_file_lines(multilingual / "run/data/train.src")
    assert sum(line.startswith("<from:en> <to:xx> ") for line in sources) == 800
    assert sum(line.startswith("<from:yy> <to:en> ") for line in sources) == 400
    scores = read_json(multilingual / "run/scores.json")
    tests = [scores["sets"][f"test-{name}"] for name in ("en-xx", "xx-en", "en-yy", "yy-en")]
    assert scores["chrf"] == pytest.approx(sum(each["chrf"] for each in tests) / 4, abs=0.01)
    assert min(each["chrf"] for each in tests) > 70


@pytest.mark.parametrize("name", ["run", "converted"])
def test_both_engines_write_the_language_asked_for_and_no_tag(multilingual, corpora, name):
    english = [*read_file_lines(corpora / "xx/test.en"), "the dog sees <to:yy>"]
    latin, cyrillic = (Translator(multilingual / name, target=target).translate(english) for target in ("xx", "yy"))
    assert all(line.isascii() for line in latin) and not any(line.isascii() for line in cyrillic)
    assert not any("<from:" in line or "<to:" in line for line in latin[:-1] + cyrillic[:-1])
    back = Translator(multilingual / name, source="yy").translate(read_file_lines(corpora / "yy/test.yy"))
    assert all(line.isascii() for line in back)


def test_the_command_translates_as_the_recipe_did_and_refuses_other_directions(multilingual, corpora):
    output = run_tgtda("translate", multilingual / "run", "-s en -t yy -i", corpora / "yy/test.en").stdout
    assert output.splitlines() == read_file_lines(multilingual / "run/test-en-yy.hyp")
    for name in ("run", "converted"):
        assert "not trained for xx to yy" in capture_error(
            "tgtda translate", multilingual / name, "-s xx -t yy", input="a\n"
        )
    with pytest.raises(UserError, match="en-xx, xx-en, en-yy, yy-en: choose one with -s and -t"):
        Translator(multilingual / "run", source="en")


def test_compare_gives_each_direction_a_table(multilingual, corpora, tmp_path):
    write_lines(tmp_path / "perfect", read_file_lines(corpora / "yy/test.yy"))
    output = run_tgtda("compare", multilingual / "run", tmp_path / "perfect", "--ref", corpora / "yy/test.yy").stdout
    tables = {table.partition(",")[0]: table for table in output.split("corpus-")[1:]}
    assert list(tables) == ["en-xx", "xx-en", "en-yy", "yy-en"]
    assert [name for name, table in tables.items() if "perfect" in table] == ["en-yy"]


def test_a_child_specializes_in_one_direction_and_keeps_its_tags(multilingual, corpora, tmp_path):
    lenpen = read_decoding(multilingual / "run", ("en", "yy")).override(beam=2).options.get("lenpen", 1)
    flags = [*build_pair_flags(corpora, "yy"), "--from", multilingual / "run", "--max-update 1 --lr 0"]
    flags.append(f"--generate-flags '--beam 2 --lenpen {lenpen}'")
    run_tgtda("recipe corpus", *flags, "--out", tmp_path / "child")
    translators = (
        Translator(path, target="yy", beam=2, keep="none") for path in (multilingual / "run", tmp_path / "child")
    )
    parent, child = (each.translate(read_file_lines(corpora / "yy/test.en")) for each in translators)
    assert child == parent and len(set(parent)) == len(parent)
    with pytest.raises(UserError, match="translates en-yy: it was not trained for any to xx"):
        Translator(tmp_path / "child", target="xx")


def test_no_direction_trains_on_anothers_held_out_references(corpora, tmp_path):
    for name in ("en", "xx"):
        write_lines(tmp_path / f"all.{name}", read_file_lines(corpora / f"xx/train.{name}"))
    write_lines(tmp_path / "all.yy", [line.translate(CYRILLIC) for line in read_file_lines(tmp_path / "all.xx")])
    pairs = [word for name in ("xx", "yy") for word in (f"--pair {name} en --train", tmp_path / "all")]
    run_tgtda("prepare", *pairs, "--out", tmp_path / "out")
    trained = set(
        map(TextProcessor(PreparedCorpus(tmp_path / "out")).decode, read_file_lines(tmp_path / "out/train.tgt"))
    )
    held_out = {line for path in tmp_path.glob("out/raw/*.en") for line in read_file_lines(path)}
    assert len(held_out) > 80 and len(trained) > 600 and not held_out & trained


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pair en xx --train T --pair en xx --train T", "en-xx is given twice"),
        ("--pair en xx --train T --pair xx en --train T --both-directions", "given twice"),
        ("--train T --pair en xx", "--pair ahead of its files"),
        ("--pair en xx --train T --pair en yy", "--train is required for en-yy"),
    ],
)
def test_inconsistent_pair_flags_are_refused(tmp_path, flags, message):
    assert message in capture_error("tgtda prepare", flags, "--out", tmp_path / "out")


def test_fairseqs_multilingual_task_gets_the_same_noise_and_keeps_its_tags(data, tmp_path):
    task = (
        "--task translation_multi_tgtda --lang-pairs en-xx,xx-en --langs en,xx --encoder-langtok src --decoder-langtok"
    )
    spy = ["--user-dir", ROOT / "tests" / "support" / "spy", "--criterion spy --save-dir", tmp_path]
    noise = "--augment tgt-da,src-da --noise-prob 0.3 --noise-random-prob 0.2 --noise-epochs 2 --max-epoch 3"
    env = {**os.environ, "SPY_FILE": str(tmp_path / "spy")}
    log = run_command(
        "fairseq-train", data, task, *spy, noise, TRAINING, TRANSFORMER, "--cpu --consistency-weight 1", env=env
    ).stdout
    assert read_logged_values(log, "train_noise_rate") == pytest.approx([0.3] * 2, abs=0.01)
    assert len(read_logged_values(log, "train_kl")) == 3 and not read_logged_values(log, "valid_noise_rate")

    rows = [json.loads(line) for line in read_file_lines(tmp_path / "spy.0")]
    first_tag = 4 + len(read_file_lines(data / "dict.en.txt"))
    for row in rows:
        assert [index for index, token in enumerate(row["source"]) if token >= first_tag] == [0]
        assert [(index, token) for index, token in enumerate(row["input"]) if token >= first_tag] == [
            (1, row["label"][0])
        ]
        assert 0 not in row["label"]
    inputs = [{tuple(row["input"]) for row in visits} for visits in read_recorded_batches(tmp_path).values()]
    assert sum(map(len, inputs)) / len(inputs) > 8  # two directions: two noisy epochs of two views, and a clean one

    flags = ["--path", tmp_path / "checkpoint_last.pt", "--user-dir fairseq_tgtda -s xx -t en --max-len-b 5 --cpu"]
    output = [
        line for line in run_command("fairseq-generate", data, task, *flags).stdout.splitlines() if line[:2] == "D-"
    ]
    assert len(output) == 12 and not any("<s>" in line or "__en__" in line for line in output)
