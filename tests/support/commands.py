"""Runs the real commands."""

import json
import os
import shlex
import signal
import subprocess
import sysconfig
import time
from pathlib import Path

import pytest
import torch

from fairseq_tgtda.storage import checkpoints
from fairseq_tgtda.utils.fairseq_log import parse_log_record

os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the real corpora are not here")

PLUGIN = "--user-dir fairseq_tgtda --task translation_tgtda"
LAYERS = "--encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 32 --encoder-ffn-embed-dim 48"
TRANSFORMER = f"--arch tgtda_transformer_tiny {LAYERS}"
LSTM = "--arch tgtda_lstm_attention --encoder-embed-dim 16"
RNNSEARCH = "--arch tgtda_rnnsearch --embed-dim 12 --hidden-size 16 --maxout-size 10"
TRAINING = "--optimizer adam --lr 0.003 --label-smoothing 0.1 --max-tokens 600 --log-format json --num-workers 0"
SMALL_RUN = f"{LAYERS} --max-update 4"
GREEDY = "--generate-flags '--beam 1'"  # choosing how an untrained model decodes takes long


def split_arguments(parts):
    """Return `parts` as command-line arguments. A string is split as by a shell; a path or number stays whole."""
    return [word for part in parts for word in (shlex.split(part) if isinstance(part, str) else [str(part)])]


def run_command(*parts, fails=False, **options):
    result = subprocess.run(split_arguments(parts), capture_output=True, encoding="utf-8", timeout=600, **options)
    assert bool(result.returncode) == fails, result.stdout[-3000:] + result.stderr[-3000:]
    return result


def run_tgtda(*parts, **options):
    return run_command("tgtda", *parts, **options)


def start_tgtda(*parts):
    def restore_sigint():  # a shell's background jobs ignore Ctrl-C
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = split_arguments(["tgtda", *parts])
    return subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL, preexec_fn=restore_sigint)


def wait_until(ready, process=None, seconds=300):
    deadline = time.monotonic() + seconds
    while not ready():
        assert process is None or process.poll() is None, "the command ended too soon"
        assert time.monotonic() < deadline
        time.sleep(0.01)


def kill_when(ready, *parts, by=signal.SIGKILL):
    """Signals a tgtda command and all that it started, as a terminal does."""
    process = start_tgtda(*parts)
    wait_until(ready, process)
    os.killpg(process.pid, by)
    process.wait()


def capture_error(*parts, **options):
    """Return the stderr of a command that must fail without a traceback."""
    result = run_command(*parts, fails=True, **options)
    assert "Traceback" not in result.stdout + result.stderr
    return result.stderr


def build_train_command(data, save, *flags, model=TRANSFORMER, device="--cpu"):
    common = f"{PLUGIN} --criterion tgtda_cross_entropy {TRAINING} {model} {device}"
    return ["fairseq-train", data, common, "--save-dir", save, *flags]


def run_training(data, save, *flags, model=TRANSFORMER, **options):
    return run_command(*build_train_command(data, save, *flags, model=model), **options).stdout


def read_logged_values(log, key):
    return [float(metrics[key]) for metrics in map(parse_log_record, log.splitlines()) if key in metrics]


def load_weights(path):
    return checkpoints.load_checkpoint(path / "checkpoint_last.pt" if path.is_dir() else path)["model"]


def assert_same_weights(first, second, atol=0.0):
    """With a tolerance, key biases are left out: their gradient is pure rounding error, which Adam scales up."""
    first, second = (
        {k: v for k, v in load_weights(path).items() if "_float_tensor" not in k and not (atol and "k_proj.bias" in k)}
        for path in (first, second)
    )
    torch.testing.assert_close(first, second, rtol=0, atol=atol)


def read_file_lines(path):
    return path.read_bytes().decode().split("\n")[:-1]


def read_json(path):
    return json.loads(path.read_text())
