"""`tgtda translate`, `Translator` and exports."""

import json
import os
import shlex
import shutil
import sys

import pytest
import torch
from support.commands import (
    PLUGIN,
    capture_error,
    load_weights,
    read_file_lines,
    read_json,
    run_command,
    run_tgtda,
    run_training,
)

from fairseq_tgtda import Translator
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.decoding import Decoding, write_decoding
from fairseq_tgtda.inference.export import export_model
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.processor import TextProcessor


@pytest.fixture
def sources(demo):
    return read_file_lines(demo / "data/raw/test.en")


def compute_agreement(first, second):
    return sum(a == b for a, b in zip(first, second, strict=True)) / len(first)


def test_a_moved_run_translates_as_its_recipe_did(demo, sources, tmp_path):
    moved = shutil.copytree(
        demo, tmp_path / 'moved: "我的" run\'s', ignore=shutil.ignore_patterns("checkpoints", "bin")
    )
    text = "\ufeff" + "\r\n".join([sources[0], "", *sources[1:]])
    output = run_tgtda("translate", moved, input=text).stdout.split("\n")[:-1]
    assert output.pop(1) == ""
    assert output == read_file_lines(demo / "test.hyp")


def test_exported_models_agree_with_fairseq(demo, exports, sources):
    greedy = Translator(demo, beam=1).translate(sources)
    assert Translator(exports / "plain", beam=1).translate(sources) == greedy
    assert compute_agreement(Translator(exports / "fp32", beam=1).translate(sources), greedy) >= 0.99
    assert compute_agreement(Translator(exports / "int8", beam=1).translate(sources), greedy) >= 0.95


def copy_with_decoding_flags(demo, directory, flags):
    """A copy of the run, as if its recipe had been given these decoding flags."""
    copy = shutil.copytree(
        demo, directory / "run", ignore=shutil.ignore_patterns("checkpoints", "bin", "decoding.json")
    )
    plan = read_json(copy / "run.json")
    plan["settings"]["generate"].update(flags)
    (copy / "run.json").write_text(json.dumps(plan))
    return copy


def test_both_engines_and_exports_follow_the_runs_decoding_settings(demo, sources, tmp_path):
    sources = [
        " ".join(sorted(line.strip(".").split())) for line in sources[:60]
    ]  # shuffled_sources, so that the beam holds choices
    copy = copy_with_decoding_flags(demo, tmp_path, {"--beam": "4", "--length-penalty-alpha": "6"})
    expected = Translator(copy).translate(sources)
    converted = export_model(copy, ctranslate2=True)
    assert Translator(export_model(copy)).translate(sources) == expected
    assert compute_agreement(Translator(converted).translate(sources), expected) >= 0.95
    assert compute_agreement(Translator(converted, beam=1).translate(sources), expected) < 0.95
    write_decoding(converted, {("en", "xx"): Decoding({"beam": 4})})
    assert compute_agreement(Translator(converted).translate(sources), expected) < 0.95


def test_a_device_is_chosen_or_refused_by_name(demo, exports, sources):
    for directory in (demo, exports / "fp32"):
        assert Translator(directory, device="cpu").translate(sources[:1]) == read_file_lines(demo / "test.hyp")[:1]
        for device in ("gpu", "cuda:99"):
            with pytest.raises(UserError, match=device):
                Translator(directory, device=device)


def test_no_line_is_lost_or_silently_cut(exports, sources, caplog):
    translator = Translator(exports / "fp32")
    long, odd = " ".join(sources), "<s> </s> @@ \u2028 😀\r<unk>"
    whole, strange, blank, endless = translator.translate([long, odd, " \t", long.replace(".", "")])
    assert whole == " ".join(translator.translate(sources))
    assert "😀" in strange and "\n" not in strange and blank == ""
    assert len(endless) > len(long) / 20
    assert "line 4 is longer" in caplog.text and "line 1" not in caplog.text
    with pytest.raises(UserError, match="line 2: longer than"):
        translator.translate(["", "a" * 100_001])


def test_the_api_streams(exports, sources):
    remaining = iter(sources)
    next(Translator(exports / "fp32").stream(remaining, buffer=10))
    assert len(list(remaining)) == len(sources) - 10


def test_bad_input_leaves_the_output_file_alone(exports, tmp_path):
    (tmp_path / "in").write_text("a dog", encoding="utf-16")
    (tmp_path / "out").write_text("earlier output")
    command = ["tgtda translate", exports / "fp32", "-i", tmp_path / "in", "-o", tmp_path / "out"]
    assert "--encoding" in capture_error(*command)
    assert (tmp_path / "out").read_text() == "earlier output"
    run_command(*command, "--encoding utf-16")
    assert len(read_file_lines(tmp_path / "out")) == 1


def test_a_plain_export_loads_without_the_plugin(demo, exports, sources):
    script = f"""
import sys
sys.modules["fairseq_tgtda"] = None
from fairseq.models.transformer import TransformerModel
model = TransformerModel.from_pretrained({str(exports / "plain")!r}, "model.pt", bpe=None)
print(model.translate({TextProcessor(PreparedCorpus(demo)).encode(sources[0])!r}))"""
    subwords = run_command(sys.executable, "-", input=script).stdout.splitlines()[-1]
    assert TextProcessor(PreparedCorpus(demo)).decode(subwords) == read_file_lines(demo / "test.hyp")[0]


def test_from_pretrained_and_interactive_take_raw_text(demo, sources, tmp_path):
    expected = read_file_lines(demo / "test.hyp")[0]
    script = f"""
import fairseq_tgtda  # before fairseq: the order that fairseq's own search trips over
from fairseq.models.transformer import TransformerModel
model = TransformerModel.from_pretrained({str(demo)!r}, "model.pt", "./bin", user_dir="fairseq_tgtda",
                                         bpe="tgtda", tgtda_folder={str(demo)!r})
print(model.translate({sources[0]!r}))"""
    assert run_command(sys.executable, "-", input=script, cwd=tmp_path).stdout.splitlines()[-1] == expected
    output = run_command(
        "fairseq-interactive bin", PLUGIN, "--path model.pt --bpe tgtda", input=sources[0], cwd=demo
    ).stdout
    assert [line.split("\t")[2] for line in output.splitlines() if line.startswith("D-")] == [expected]


def test_a_stock_checkpoint_is_fine_tuned_with_noise(data, tmp_path):
    run_training(data, tmp_path / "a", "--task translation --criterion label_smoothed_cross_entropy --max-update 2")
    log = run_training(
        data, tmp_path / "b", "--lr 1e-5 --max-update 1 --finetune-from-model", tmp_path / "a/checkpoint_last.pt"
    )
    before, after = (load_weights(tmp_path / name)["decoder.embed_tokens.weight"] for name in "ab")
    assert 0 < (before - after).abs().max() < 2e-5
    assert "train_noise_rate" in log


class PickledCommand:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_foreign_objects_are_refused_and_never_run(demo, corpus_flags, tmp_path):
    shutil.copytree(demo / "data", tmp_path / "data")
    (tmp_path / "checkpoints").mkdir()
    for name in ("model.pt", "checkpoints/checkpoint_last.pt"):
        torch.save({"model": {}, "cfg": PickledCommand(tmp_path / "ran")}, tmp_path / name)
    for command in ("translate", "export", "export --int8", "average"):
        assert "pickled objects" in capture_error("tgtda", command, tmp_path, input="")
    flags = ["--finetune-from-model", tmp_path / "model.pt", "--out", tmp_path / "tuned"]
    assert "pickled objects" in capture_error("tgtda recipe corpus", *corpus_flags, *flags)
    assert not (tmp_path / "ran").exists()


def test_a_later_format_is_refused_by_name(demo, tmp_path):
    (tmp_path / "settings.json").write_text(json.dumps({"format": 99}))
    assert "format 99" in capture_error("tgtda translate", tmp_path)


def test_output_to_dev_stdout_is_appended_to_the_redirected_file(demo, exports, sources, tmp_path):
    (tmp_path / "all.txt").write_text("earlier\n")
    script = 'tgtda translate "$0" -o /dev/stdout >> all.txt'
    run_command("sh -c", shlex.quote(script), exports / "fp32", input=sources[0], cwd=tmp_path)
    assert read_file_lines(tmp_path / "all.txt") == ["earlier", read_file_lines(demo / "test.hyp")[0]]
