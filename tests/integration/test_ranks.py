"""Several CPU ranks, started by fairseq-train itself."""

import math
import os
import signal
import subprocess
from argparse import Namespace
from contextlib import contextmanager, suppress

import pytest
import torch
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.optim.sgd import SGD
from support.commands import (
    assert_same_weights,
    build_train_command,
    load_weights,
    read_logged_values,
    run_command,
    run_training,
    split_arguments,
    wait_until,
)

TWO = "--distributed-world-size 2"
# Seven batches, so that one rank's last is a dummy: by then the dev set's, since validation has run in mid-epoch.
UNEVEN_BATCHES = (
    "--max-tokens 10000 --batch-size 43 --required-batch-size-multiple 1 --save-interval-updates 3 --max-update 12 "
    "--augment tgt-da,src-da,tgt-gn --consistency-weight 1 --noise-epochs 1.5 --report-accuracy"
)


def list_processes(job):
    """The command lines of what still runs in the job's session, by process id."""
    table = run_command("ps -A -ww -o pid=,pgid=,stat=,args=").stdout
    rows = [line.split(maxsplit=3) for line in table.splitlines()]
    return {int(row[0]): row[-1] for row in rows if int(row[1]) == job.pid and not row[2].startswith("Z")}


@contextmanager
def start_training(data, save_directory, *flags):
    """A job that has saved its first checkpoint. By the block's end, all of its processes must be ending."""
    job = subprocess.Popen(
        split_arguments(build_train_command(data, save_directory, *flags)),
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        wait_until(lambda: (save_directory / "checkpoint_last.pt").exists() or job.poll() is not None)
        yield job
        assert job.wait(timeout=120)
        wait_until(lambda: not list_processes(job), seconds=40)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)


@pytest.mark.parametrize("backend", ["pytorch_ddp --optimizer tgtda_muon", "legacy_ddp"])
def test_ranks_end_with_their_parent_and_resume_to_the_same_weights(data, tmp_path, backend):
    flags = f"{TWO} {UNEVEN_BATCHES} --ddp-backend {backend}"
    log = run_training(data, tmp_path / "whole", flags)
    assert "fast path on" in log
    assert read_logged_values(log, "train_bsz")[0] == 300 / 4
    assert len(read_logged_values(log, "train_noise_rate")) == 2 and len(read_logged_values(log, "train_accuracy")) == 3

    with start_training(data, tmp_path / "killed", flags) as job:
        job.kill()
    log = run_training(data, tmp_path / "killed", flags)
    assert "Loaded checkpoint" in log and read_logged_values(log, "train_num_updates")[0] < 12
    assert_same_weights(tmp_path / "whole", tmp_path / "killed")


def test_all_ranks_end_when_one_dies(data, tmp_path):
    with start_training(data, tmp_path, TWO, "--no-epoch-checkpoints --num-workers 1") as job:
        ranks = [pid for pid, line in list_processes(job).items() if "spawn_main" in line]
        os.kill(min(ranks), signal.SIGKILL)


@pytest.mark.parametrize("start", ["--restore-file", "--no-fast-path --finetune-from-model"])
def test_two_ranks_take_up_one_processs_checkpoint_as_it_would(data, tmp_path, start):
    flags = "--dropout 0 --batch-size 30 --required-batch-size-multiple 1 --adam-eps 1e-4 --max-epoch"
    run_training(data, tmp_path / "first", flags, 1, "--update-freq 2")
    rest = [flags, 2, start, tmp_path / "first" / "checkpoint1.pt"]
    run_training(data, tmp_path / "one", *rest, "--update-freq 2")
    assert "Loaded checkpoint" in run_training(data, tmp_path / "two", *rest, TWO)
    assert_same_weights(tmp_path / "one", tmp_path / "two", atol=5e-5)
    name = "decoder.embed_tokens.weight"
    assert not load_weights(tmp_path / "two")[name].equal(load_weights(tmp_path / "first")[name])


def test_amp_unscales_gradients_once_and_skips_an_overflow():
    weight = torch.nn.Parameter(torch.zeros(3))
    sgd = SGD(Namespace(lr=[1.0], momentum=0, weight_decay=0), [weight])
    cfg = Namespace(optimizer=None, common=Namespace(fp16_init_scale=128, min_loss_scale=1e-4))
    optimizer = AMPOptimizer(cfg, [weight], sgd)
    optimizer._grad_scaler = torch.amp.GradScaler("cpu", init_scale=128)  # fairseq's own is off without a GPU
    for gradient in (2.0, math.inf, 1.0):
        optimizer.zero_grad()
        optimizer.backward((weight * gradient).sum())
        optimizer.clip_grad_norm(0)
        optimizer.step()
    assert weight.tolist() == [-3, -3, -3]
    assert optimizer.scaler.get_scale() == 64
