"""The flags that presets choose."""

from dataclasses import replace

import pytest

from fairseq_tgtda.config.flags import serialize_flags
from fairseq_tgtda.config.presets import CorpusProfile, LowResourcePreset, PaperPreset, PresetInputs
from fairseq_tgtda.config.schedule import EpochLayout
from fairseq_tgtda.config.systems import MODELS, get_system

CORPUS = CorpusProfile(
    pair_count=10_000,
    token_count=200_000,
    max_sentence_tokens=1024,
    direction_count=1,
    has_joint_dictionary=True,
    is_pretokenized=False,
    is_lowercased=False,
    copy_prob=0.1,
    new_pair_fraction=None,
)


def build_flags(preset, system="recommended", model="tiny", rank_count=1, **corpus_changes):
    inputs = PresetInputs(
        corpus=replace(CORPUS, **corpus_changes),
        system=get_system(system),
        model=MODELS[model],
        rank_count=rank_count,
        is_rank_count_fixed=False,
        float32=False,
        lr_scheduler=None,
    )
    layout = EpochLayout(100)
    update_count = preset.choose_update_count(inputs, layout)
    flags = serialize_flags(preset.configure_training(inputs), preset.configure_schedule(inputs, layout, update_count))
    return flags | {"updates": update_count}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, {"updates": 4000, "--dropout": "0.1", "--noise-epochs": "30", "--both-directions-epochs": "30"}),
        ({"system": "tgt-da+src-da"}, {"updates": 3000, "--dropout": "0.2", "--noise-epochs": None}),
        ({"system": "rdrop", "token_count": 300_001}, {"updates": 8000, "--dropout": "0.15", "--max-tokens": "4096"}),
        ({"has_joint_dictionary": False}, {"--noise-epochs": "30", "--both-directions-epochs": None}),
        ({"model": "base", "rank_count": 4}, {"--lr": "0.003", "--max-tokens": "1024"}),
        ({"new_pair_fraction": 0.01}, {"updates": 800, "--lr": "0.005", "--warmup-updates": "160"}),
    ],
)
def test_the_low_resource_preset(arguments, expected):
    flags = build_flags(LowResourcePreset(), **arguments)
    assert {name: flags.get(name) for name in expected} == expected


@pytest.mark.parametrize("gpu_count", range(1, 10))
def test_the_paper_preset_keeps_its_update_size_on_any_number_of_gpus(gpu_count):
    flags = build_flags(PaperPreset(2, 8000, 200_000, 8), model="base", rank_count=gpu_count)
    assert int(flags["--distributed-world-size"]) * int(flags["--update-freq"]) == 8
    assert (flags["--lr"], flags["--warmup-updates"], flags["updates"]) == ("0.000988212", "8000", 200_000)
