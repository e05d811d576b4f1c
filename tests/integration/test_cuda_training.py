"""The CUDA backend inside the real fairseq-train. Without a GPU it runs eagerly on the CPU."""

import math

import pytest
import torch
from support.commands import (
    LSTM,
    RNNSEARCH,
    ROOT,
    TRANSFORMER,
    assert_same_weights,
    build_train_command,
    read_logged_values,
    run_command,
)

HAS_GPU = torch.cuda.is_available()
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="no GPU")
PACKED_ON_CPU = f"--cpu --user-dir {ROOT / 'tests' / 'support' / 'packed_on_cpu'}"
DEVICE_FLAGS = "--distributed-world-size 1" if HAS_GPU else PACKED_ON_CPU
PACKED_LOG_LINE = "Triton kernels in CUDA graphs" if HAS_GPU else "torch kernels"


def train(data, save_directory, *flags, device=DEVICE_FLAGS, model=TRANSFORMER):
    return run_command(*build_train_command(data, save_directory, *flags, model=model, device=device)).stdout


@pytest.mark.parametrize(
    "flags",
    [
        "--adam-eps 1e-4 --update-freq 2 --clip-norm 0.5 --weight-decay 0.1 --store-ema --ema-decay 0.5",
        "--optimizer sgd --momentum 0.9 --lr 0.1 --consistency-weight 1 --noise-epochs 0.5 --num-workers 1",
    ],
)
def test_checkpoints_move_between_backends_and_end_in_the_reference_weights(data, tmp_path, flags):
    flags = f"--dropout 0 {flags} --max-update"
    expected_log = train(data, tmp_path / "reference", "--no-fast-path", flags, 7)
    assert PACKED_LOG_LINE in train(data, tmp_path / "mixed", flags, 3)
    train(data, tmp_path / "mixed", "--no-fast-path", flags, 4)
    actual_log = train(data, tmp_path / "mixed", flags, 7)
    assert_same_weights(tmp_path / "reference", tmp_path / "mixed", atol=5e-5)
    for key in ("valid_loss", "train_loss", "train_gnorm", "train_wpb"):
        assert read_logged_values(actual_log, key)[-1] == pytest.approx(
            read_logged_values(expected_log, key)[-1], abs=0.002
        )


@pytest.mark.parametrize("flags", ["--optimizer tgtda_muon", pytest.param("--amp", marks=needs_gpu)])
def test_a_resume_in_mid_epoch_ends_in_the_same_weights(data, tmp_path, flags):
    flags = f"{flags} --attention-dropout 0.1 --max-update"
    train(data, tmp_path / "whole", flags, 14)
    for update_count in (8, 14):
        train(data, tmp_path / "resumed", flags, update_count)
    assert_same_weights(tmp_path / "whole", tmp_path / "resumed")


@pytest.mark.parametrize("ddp_backend", ["pytorch_ddp", "legacy_ddp"])
def test_two_ranks_match_one_process_that_accumulates(data, tmp_path, ddp_backend):
    # Seven batches, so that one rank's last is a dummy.
    flags = "--dropout 0 --max-tokens 10000 --batch-size 43 --required-batch-size-multiple 1 --adam-eps 1e-4"
    flags += " --consistency-weight 1 --max-epoch 1"
    one = train(data, tmp_path / "one", flags, "--update-freq 2", device=PACKED_ON_CPU)
    ranks = f"--distributed-world-size 2 --ddp-backend {ddp_backend}"
    two = train(data, tmp_path / "two", flags, ranks, device=PACKED_ON_CPU)
    assert "torch kernels" in two
    for key in ("train_loss", "train_wpb", "train_gnorm", "train_kl", "valid_loss"):
        assert read_logged_values(two, key) == pytest.approx(read_logged_values(one, key), abs=0.002)
    assert_same_weights(tmp_path / "one", tmp_path / "two", atol=5e-5)


@pytest.mark.parametrize(
    ("flags", "precision"),
    [
        ("--bf16 --optimizer tgtda_muon", "bfloat16"),
        *(
            pytest.param(f"{flag} --optimizer {optimizer}", precision, marks=needs_gpu)
            for flag, precision in (("--fp16", "float16"), ("--amp", "bfloat16"), ("--mixed-precision", "bfloat16"))
            for optimizer in ("adam", "tgtda_muon")
        ),
        pytest.param("--bf16", "bfloat16", marks=needs_gpu),
        pytest.param("--fp16 --fp16-init-scale 16384", "float16", marks=needs_gpu),
    ],
)
def test_each_precision_trains_like_float32_and_resumes_on_the_reference_backend(data, tmp_path, flags, precision):
    optimizer = "--optimizer tgtda_muon" if "muon" in flags else ""
    expected = train(data, tmp_path / "float32", optimizer, "--dropout 0 --no-fast-path --max-update 12")
    log = train(data, tmp_path / "half", flags, "--dropout 0 --max-update 10")
    assert f"fast path on, in {precision}, with {PACKED_LOG_LINE}" in log
    assert ("overflow detected" in log) == ("16384" in flags)
    actual = train(data, tmp_path / "half", flags, "--dropout 0 --no-fast-path --max-update 12")
    assert read_logged_values(actual, "valid_loss")[-1] == pytest.approx(
        read_logged_values(expected, "valid_loss")[-1], abs=0.1
    )


@needs_gpu
@pytest.mark.parametrize("model", [TRANSFORMER, LSTM, RNNSEARCH])
@pytest.mark.parametrize("precision", ["", "--fp16", "--amp --optimizer tgtda_muon"])
def test_every_system_trains(data, tmp_path, model, precision):
    flags = f"{precision} --augment tgt-da,src-da,tgt-gn --consistency-weight 1 --max-epoch 4"
    log = train(data, tmp_path, flags, model=model)
    losses = read_logged_values(log, "valid_loss")
    assert all(map(math.isfinite, losses)) and losses[-1] < losses[0]
    assert read_logged_values(log, "train_noise_rate")[-1] == pytest.approx(0.15, abs=0.01)


@needs_gpu
@pytest.mark.parametrize("precision", ["", "--fp16", "--amp"])
def test_the_criterion_trains_as_the_stock_one_does(data, tmp_path, precision):
    for criterion in ("tgtda_cross_entropy", "label_smoothed_cross_entropy"):
        flags = f"{precision} --criterion {criterion} --dropout 0 --adam-eps 1e-3 --max-update 4"
        train(data, tmp_path / criterion, flags)
    assert_same_weights(tmp_path / "tgtda_cross_entropy", tmp_path / "label_smoothed_cross_entropy", atol=2e-3)
