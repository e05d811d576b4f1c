"""`tgtda average`."""

import shutil

import pytest
import torch
from support.commands import load_weights, run_tgtda

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.average import average_checkpoints


def test_average_is_the_mean_of_the_last_checkpoints(demo, tmp_path):
    run_tgtda("average", demo, "--last 2 --out", tmp_path / "mean.pt")
    name = "decoder.layers.0.fc1.weight"
    a, b = (load_weights(path)[name] for path in sorted(demo.glob("checkpoints/checkpoint_*_*.pt"))[-2:])
    assert not a.equal(b)
    torch.testing.assert_close(load_weights(tmp_path / "mean.pt")[name], (a + b) / 2)


@pytest.mark.parametrize("name", ["checkpoints/checkpoint_last.pt", "data/train.en", "run.json", "checkpoints"])
def test_average_replaces_no_file_of_a_run(demo, tmp_path, name):
    copy = shutil.copytree(demo, tmp_path / "run")
    with pytest.raises(UserError, match="--out"):
        average_checkpoints([copy], 2, copy / name)
