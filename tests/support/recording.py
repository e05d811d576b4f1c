"""Records the batches that fairseq-train gives the model."""

import json
import os
from collections import defaultdict

from support.commands import (
    ROOT,
    build_train_command,
    read_file_lines,
    run_command,
)

SPY = ["--user-dir", ROOT / "tests" / "support" / "spy", "--criterion spy"]


def read_recorded_batches(directory, training=True):
    """For each sentence, what the model was given each time."""
    batches = defaultdict(list)
    for path in directory.glob("spy.*"):
        for row in map(json.loads, read_file_lines(path)):
            if row.pop("training") == training:
                batches[row.pop("id")].append(row)
    return batches


def record_training(data, directory, *flags, launcher=()):
    directory.mkdir(exist_ok=True)
    command = build_train_command(data, directory, *SPY, "--max-epoch 2", *flags)
    log = run_command(*launcher, *command, env={**os.environ, "SPY_FILE": str(directory / "spy")}).stdout
    return read_recorded_batches(directory), log


def get_clean_input(row):
    return [2, *row["label"][:-1]]
