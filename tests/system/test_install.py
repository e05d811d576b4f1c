import shutil
import sys

import pytest
import torch
from fairseq.models.transformer import TransformerConfig
from fairseq.modules.transformer_layer import TransformerEncoderLayerBase
from support.commands import ROOT, run_command


def test_the_start_up_hook_loads_nothing_and_leaves_other_dataclasses_alone(tmp_path):
    script = """
import dataclasses, sys
assert not {"fairseq_tgtda", "fairseq", "torch"} & set(sys.modules)
before = dataclasses.dataclass
import fairseq
assert dataclasses.dataclass is before and "fairseq_tgtda" not in sys.modules
import fairseq_tgtda
print("translation_tgtda" in fairseq.tasks.TASK_REGISTRY)"""
    assert run_command(sys.executable, "-", input=script, cwd=tmp_path).stdout.split()[-1] == "True"


def test_user_dir_loads_the_checkout_that_it_names_or_stops(tmp_path):
    copy = shutil.copytree(ROOT / "fairseq_tgtda", tmp_path / "clone" / "fairseq_tgtda")
    script = """
import argparse, sys
from fairseq.utils import import_user_module
for name in sys.argv[1:]:
    import_user_module(argparse.Namespace(user_dir=name))
    print(sys.modules["fairseq_tgtda.plugin.task"].__file__)"""
    (tmp_path / "load.py").write_text(script)
    load = [sys.executable, tmp_path / "load.py"]
    assert (
        run_command(*load, copy, "fairseq_tgtda", copy).stdout.splitlines()[-3:] == [str(copy / "plugin/task.py")] * 3
    )
    # The bare name is the installed package, even from a clone's root.
    result = run_command(*load, "fairseq_tgtda ./fairseq_tgtda", cwd=copy.parent, fails=True)
    assert result.stdout.splitlines()[-1] == str(ROOT / "fairseq_tgtda" / "plugin/task.py")
    assert "is already loaded from" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("version", ["2.9.0a0+50eac811a6.nv25.09", "2.14.0.dev20260101+cu130", "2.13.0rc1"])
def test_a_transformer_builds_under_any_torch_version(monkeypatch, version):
    monkeypatch.setattr(torch, "__version__", version)
    assert TransformerEncoderLayerBase(TransformerConfig()).embed_dim == 512
    assert torch.__version__ == version
