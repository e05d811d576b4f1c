"""Parsing of a recipe's settings and its user's options."""

import shlex

import pytest

from fairseq_tgtda.cli.run import parse_run_config
from fairseq_tgtda.config.flags import serialize_flags
from fairseq_tgtda.config.run import Step

RECIPE = "-s en -t de --train a --limit 5 --max-update 9 --dropout 0.1 --for lstm '--lr 1 --epochs 2 --max-length 7'"


def parse_options(options):
    return parse_run_config(shlex.split(f"{RECIPE} -- {options}"))


@pytest.mark.parametrize("name", ["tgt-da", "src-da", "none"])
def test_a_system_is_not_taken_for_the_file_of_the_same_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).touch()
    config = parse_options(f"--system {name} --augment {name}")
    assert serialize_flags(config.system.augmentation) == {"--augment": name}
    assert config.user.get_flags(Step.TRAIN) == {"--system": name, "--augment": name}


def test_the_users_options_override_the_recipes_and_stay_separate():
    config = parse_options("--train b c --dropout 0.3 --seed 0 --fp16 --generate-flags '--beam 2'")
    assert config.corpus.language_pairs[0].corpus_names["train"] == ("b", "c")
    assert config.corpus.overrides == {"limit": 5} and config.seed == 0
    assert config.recipe.passthrough[Step.TRAIN] == {"--dropout": "0.1"}
    assert config.get_passthrough_flags(Step.TRAIN) == {"--dropout": "0.3", "--fp16": True}
    assert config.get_passthrough_flags(Step.GENERATE) == {"--beam": "2"}


def test_settings_for_a_model_reach_tgtda_prepare_and_fairseq():
    config = parse_options("--model lstm")
    assert (config.recipe.options.epochs, config.corpus.overrides["max_length"]) == (2, 7)
    assert config.get_passthrough_flags(Step.TRAIN) == {"--dropout": "0.1", "--lr": "1"}
