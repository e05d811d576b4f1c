"""Nothing in a checkpoint runs. The expressions here only make a file in the test's own directory."""

import pickle
import shutil
import sys
from argparse import Namespace

import numpy as np
import pytest
import torch
from fairseq import checkpoint_utils, utils
from fairseq.data.fasta_dataset import FastaDataset
from fairseq.dataclass.utils import override_module_args
from support.commands import build_train_command, capture_error, run_training

from fairseq_tgtda.compat.expressions import evaluate
from fairseq_tgtda.compat.settings import refuse_interpolations
from fairseq_tgtda.storage import checkpoints


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[(512, 3)] * 2 + [(1024, 1)]", [(512, 3), (512, 3), (1024, 1)]),
        ("2 * [True]", [True, True]),
        (" (0.9, 0.98)\n", (0.9, 0.98)),
        ("1000,2000", (1000, 2000)),
        ("2 ** -10", 2**-10),
        ("-1e-3", -0.001),
        ("{'beam': 5, 'unit': None}", {"beam": 5, "unit": None}),
    ],
)
def test_plain_data_is_read(text, value):
    assert evaluate(text) == value


@pytest.mark.parametrize(
    "text",
    [
        "print(1)",
        "().__class__",
        "[x for x in ()]",
        "f'{1}'",
        "'%s' % 1",
        "9**9**9",
        "[[0] * 999] * 999",
        "1/0",
        "(",
        "",
    ],
)
def test_anything_else_is_refused_in_one_line(text):
    with pytest.raises(ValueError, match=r"\Aerror: the setting .* was not run\Z"):
        evaluate(text)


def test_no_module_of_fairseq_has_the_builtin_eval():
    modules = [module for name, module in sys.modules.items() if name.startswith("fairseq.")]
    modules = [module for module in modules if str(module.__file__).endswith(".py")]  # the compiled ones call no eval
    assert len(modules) > 200
    assert {module.eval.__name__ for module in modules} == {"evaluate"}
    assert utils.eval_bool("True") and utils.eval_bool(False, default=True)


@pytest.mark.parametrize(
    "text", ["${env:HOME}", "a/${oc.env:HOME}", "${a}{env:HOME}", r"$\{env:HOME\}", r"'\x24' '{env:HOME}'"]
)
def test_a_reference_to_another_setting_is_the_only_interpolation(text):
    refuse_interpolations({"model": Namespace(tpu="${common.tpu}", bleu='{"beam": 5}', path="it's $5")})
    with pytest.raises(ValueError, match="interpolation"):
        refuse_interpolations({"model": Namespace(layers=[text])})


def test_hydra_is_given_no_path_for_a_name():
    with pytest.raises(ValueError, match="not the name of a bpe"):
        override_module_args(Namespace(bpe="../../other"))


def test_a_fasta_path_is_not_read_by_the_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a$(touch ran).fasta").write_text(">one\nACGT\n")
    assert FastaDataset("a$(touch ran)").sizes.tolist() == [4]
    assert not (tmp_path / "ran").exists()


def test_arrays_load_but_not_as_pointers(tmp_path):
    class Pointers:
        def __reduce__(self):
            return np.ndarray, ((1,), "O", "\0" * 8)

    torch.save([np.arange(6).reshape(2, 3), np.float32(0.5), Pointers()], tmp_path / "a.pt")
    numbers, half, pointers = torch.load(tmp_path / "a.pt", weights_only=True)
    assert (numbers.tolist(), half, pointers.size) == ([[0, 1, 2], [3, 4, 5]], 0.5, 0)
    torch.save(np.array([None]), tmp_path / "b.pt")
    with pytest.raises(pickle.UnpicklingError):
        torch.load(tmp_path / "b.pt", weights_only=True)


@pytest.fixture(scope="module")
def stock_checkpoint(data, tmp_path_factory):
    """A checkpoint that needs no plugin."""
    directory = tmp_path_factory.mktemp("stock_checkpoint")
    stock = "--task translation --criterion label_smoothed_cross_entropy --arch transformer --max-update 1"
    run_training(data, directory, stock)
    return directory / "checkpoint_last.pt"


def format_expression(directory):
    return f"open({str(directory / 'ran')!r}, 'w').close()"


def alter_checkpoint(path, directory, **settings):
    checkpoint = checkpoints.load_checkpoint(path)
    vars(checkpoint["cfg"]["model"]).update(settings)
    torch.save(checkpoint, directory / "model.pt")
    return directory / "model.pt"


@pytest.mark.parametrize(
    "command",
    [
        "fairseq-generate {data} --path {model}",
        "fairseq-interactive {data} --path {model}",
        "fairseq-validate {data} --task translation --max-tokens 600 --path {model}",
        "ct2-fairseq-converter --data_dir {data} --model_path {model} --output_dir {model}.ct2",
    ],
    ids=lambda command: command.split()[0],
)
def test_a_command_refuses_an_expression(data, stock_checkpoint, tmp_path, command):
    model = alter_checkpoint(stock_checkpoint, tmp_path, adaptive_softmax_cutoff=format_expression(tmp_path))
    assert "was not run" in capture_error(command.format(data=data, model=model), input="")
    assert not (tmp_path / "ran").exists()


def test_from_pretrained_refuses_an_expression_and_ignores_a_saved_user_dir(data, stock_checkpoint, tmp_path):
    from fairseq.models.transformer import TransformerModel

    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "__init__.py").write_text(format_expression(tmp_path))
    alter_checkpoint(stock_checkpoint, tmp_path, user_dir=str(tmp_path / "theirs"))
    assert TransformerModel.from_pretrained(str(tmp_path), "model.pt", str(data)).models
    alter_checkpoint(
        stock_checkpoint, tmp_path, _name="fconv", arch="fconv", encoder_layers=format_expression(tmp_path)
    )
    with pytest.raises(ValueError, match="was not run"):
        TransformerModel.from_pretrained(str(tmp_path), "model.pt", str(data))
    assert not (tmp_path / "ran").exists()


def test_loading_and_fine_tuning_refuse_an_interpolation(data, stock_checkpoint, tmp_path):
    model = alter_checkpoint(stock_checkpoint, tmp_path, encoder_embed_path="${oc.env:HOME}")
    with pytest.raises(ValueError, match="interpolation"):
        checkpoint_utils.load_checkpoint_to_cpu(str(model))
    assert "interpolation" in capture_error(
        *build_train_command(data, tmp_path, "--max-update 1 --finetune-from-model", model)
    )


def test_tgtda_refuses_an_expression(demo, tmp_path):
    directory = shutil.copytree(demo, tmp_path / "run")
    alter_checkpoint(directory / "model.pt", directory, adaptive_softmax_cutoff=format_expression(tmp_path))
    assert "was not run" in capture_error("tgtda translate", directory, input="a dog\n")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(ValueError, match="interpolation"):
        checkpoints.load_checkpoint(alter_checkpoint(demo / "model.pt", tmp_path, encoder_embed_path="${oc.env:HOME}"))
