"""`tgtda preview`."""

import shutil
from argparse import ArgumentParser

from support.commands import read_json, split_arguments

from fairseq_tgtda.cli import preview
from fairseq_tgtda.utils.files import write_json


def test_a_run_is_previewed_with_its_own_seed_and_noise_unless_a_flag_overrides_them(demo, tmp_path, capsys):
    def capture_preview(*flags):
        parser = ArgumentParser()
        preview.add_arguments(parser)
        preview.run(parser.parse_args(split_arguments(flags)))
        return capsys.readouterr().out

    copy = shutil.copytree(demo, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints"))
    (copy / "protected").write_text("o\n")
    plan = read_json(copy / "run.json")
    plan["settings"]["train"] |= {"--augment": "tgt-da,src-da", "--noise-prob": "0.6", "--seed": "7"}
    plan["settings"]["train"] |= {"--noise-whole-words": "on", "--noise-protect": "protected"}
    write_json(copy / "run.json", plan)
    flags = ["--augment tgt-da,src-da --seed 7 --noise-whole-words --noise-protect", copy / "protected"]
    assert capture_preview(copy) == capture_preview(copy / "data", *flags, "--noise-prob 0.6")
    assert capture_preview(copy, "--noise-prob 0.2") == capture_preview(copy / "data", *flags, "--noise-prob 0.2")
    assert capture_preview(copy) != capture_preview(copy, "--no-noise-whole-words")
