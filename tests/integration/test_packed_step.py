"""The CUDA backend's step against fairseq's own pass. Without a GPU it runs on the CPU, with Triton's interpreter."""

import logging
from dataclasses import replace
from importlib.util import find_spec

import pytest
import torch
from fairseq import utils
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.optim.adam import Adam
from support.training import ODD_SIZES, PRE_NORM, TRANSFORMER_VARIANTS, build_training, compute_gradients
from torch._subclasses.fake_tensor import FakeTensorMode

from fairseq_tgtda.backends.cuda.backend import CudaBackend
from fairseq_tgtda.backends.cuda.fused.kernels import FusedKernels
from fairseq_tgtda.backends.cuda.graphs import GraphedFunction
from fairseq_tgtda.backends.cuda.kernels import TorchKernels
from fairseq_tgtda.backends.cuda.parameters import FlatParameters
from fairseq_tgtda.backends.cuda.step import PackedStep
from fairseq_tgtda.backends.cuda.updates import build_update, find_master_weights
from fairseq_tgtda.backends.cuda.verification import VerificationError, verify_gradients, verify_replays
from fairseq_tgtda.backends.loss import LossSums, build_step_output
from fairseq_tgtda.plugin.muon import FairseqMuon, MuonConfig

DEVICE = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
SHALLOW = "--encoder-layers 1 --decoder-layers 1 --encoder-attention-heads 2 --decoder-attention-heads 3"
needs_gpu = pytest.mark.skipif(DEVICE.type != "cuda", reason="no GPU")
needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")
both_kernels = pytest.mark.parametrize("kernels_class", [TorchKernels, pytest.param(FusedKernels, marks=needs_triton)])


def build_step(data, flags, kernels_class=TorchKernels, dtype=torch.float32, sentence_count=23):
    """Return the training objects on the device, the step, and the step's inputs on the host."""
    training = build_training(data, flags, sentence_count=sentence_count)
    model = training.model.to(DEVICE)
    step = PackedStep(model, FlatParameters(model, dtype), kernels_class, training.criterion.loss_options)
    packed = step.packer(training.batch)
    inputs = [torch.from_numpy(packed[key]) for key in ("packed", "packed_noise") if key in packed]
    return training._replace(batch=utils.apply_to_sample(lambda each: each.to(DEVICE), training.batch)), step, inputs


def run_step(step, inputs):
    """Return the sums, and the same gradients as `compute_gradients`."""
    step.parameters.gradients.zero_()
    sums = LossSums(*step(*(tensor.to(DEVICE) for tensor in inputs))[:-1])
    names = {parameter: name for name, parameter in step.model.named_parameters()}
    gradients = {names[each]: step.parameters.get_view(each).gradient / 100 for each in step.parameters.parameters}
    return sums, {"loss": sums.loss / 100} | gradients


def assert_matches_reference(training, step, inputs):
    _, model, criterion, batch = training
    sums, actual = run_step(step, inputs)
    loss, _, expected_log = criterion(model, batch)
    torch.testing.assert_close(actual, compute_gradients(model, loss), rtol=1e-4, atol=1e-5)
    actual_log = build_step_output(sums.loss, sums, batch, criterion.loss_options)[2]
    assert {key: float(value) for key, value in actual_log.items()} == pytest.approx(
        {key: float(value) for key, value in expected_log.items()}, rel=1e-4
    )


@pytest.mark.parametrize("flags", TRANSFORMER_VARIANTS)
def test_the_loss_and_every_gradient_match_stock_fairseq(data, flags):
    (task, model, _, batch), step, inputs = build_step(data, flags)
    expected = compute_gradients(model, LabelSmoothedCrossEntropyCriterion(task, False, 0.1)(model, batch)[0])
    torch.testing.assert_close(run_step(step, inputs)[1], expected, rtol=1e-4, atol=1e-5)


@both_kernels
@pytest.mark.parametrize(
    "flags",
    [
        "--report-accuracy --ignore-prefix-size 2",
        f"{PRE_NORM} --share-all-embeddings --consistency-weight 0.7 --augment tgt-da,src-da,tgt-gn --report-accuracy",
    ],
)
def test_two_views_embedding_noise_and_the_logged_sums_match_the_reference(data, kernels_class, flags, monkeypatch):
    monkeypatch.setattr(kernels_class, "max_chunk_logits", 1 << 13)
    training, step, inputs = build_step(data, f"{ODD_SIZES} {SHALLOW} {flags}", kernels_class, sentence_count=11)
    if "embedding_noise" in training.batch:
        training.task._embedding_noise.current = training.batch["embedding_noise"]
    assert_matches_reference(training, step, inputs)


@needs_gpu
@pytest.mark.parametrize("flags", TRANSFORMER_VARIANTS)
def test_the_fused_kernels_match_the_reference_on_every_variant(data, flags):
    assert_matches_reference(*build_step(data, f"{flags} --consistency-weight 1", FusedKernels, sentence_count=90))


@both_kernels
def test_gradients_under_dropout_are_those_of_the_sampled_function(data, kernels_class):
    flags = f"{ODD_SIZES} {SHALLOW} --dropout 0.2 --attention-dropout 0.3 --activation-fn gelu"
    _, step, inputs = build_step(data, flags, kernels_class, sentence_count=5)

    def compute_loss():
        torch.manual_seed(5)
        return float(run_step(step, inputs)[0].loss)

    compute_loss()
    gradient, step_size = step.parameters.gradients.clone(), 0.01
    direction = gradient / gradient.norm()
    step.parameters.values.add_(direction, alpha=step_size)
    above = compute_loss()
    step.parameters.values.add_(direction, alpha=-2 * step_size)
    assert (above - compute_loss()) / (2 * step_size) == pytest.approx(float(gradient.norm()), rel=0.005)


@pytest.mark.parametrize("optimizer_name", ["adam", "muon"])
def test_the_step_and_the_update_need_no_value_from_the_device(data, optimizer_name):
    """FakeTensorMode raises at a synchronization with the host, and at a shape that depends on data."""
    flags = f"{ODD_SIZES} --dropout 0.1 --consistency-weight 1 --augment tgt-da,tgt-gn --report-accuracy"
    _, step, inputs = build_step(data, flags)
    weights = list(step.model.parameters())
    if optimizer_name == "adam":
        optimizer = Adam(weights, weight_decay=0.1)
    else:
        optimizer = FairseqMuon(MuonConfig(lr=[0.1]), weights).optimizer
    update = build_update(optimizer, find_master_weights(None, step.parameters))
    tensors = [tensor.to(DEVICE) for tensor in (*inputs, torch.tensor(update.advance()))]
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        *inputs, scalars = map(mode.from_tensor, tensors)
        sums = step(*inputs)
        update.apply(scalars)
        assert sums.shape == (len(LossSums._fields) + 1,)
        with pytest.raises(RuntimeError):
            sums[0].item()


class DoubledAttention(TorchKernels):
    name = "faulty"

    def attend_to_keys(self, *arguments):
        output = super().attend_to_keys(*arguments)
        return 2 * output - output.detach()  # the right value, with a wrong gradient


class FrozenDropout(TorchKernels):
    def apply_dropout(self, inputs, rate):
        return inputs * (torch.arange(inputs.size(1), device=inputs.device) % 4 > 0)


def test_the_check_rejects_a_wrong_gradient_and_a_repeated_dropout_mask(data):
    training, step, _ = build_step(data, ODD_SIZES, DoubledAttention)
    with pytest.raises(VerificationError, match="gradient differs"):
        verify_gradients(step, training.batch)
    _, step, inputs = build_step(data, f"{ODD_SIZES} --dropout 0.25", FrozenDropout)
    with pytest.raises(VerificationError, match="same dropout masks"):
        verify_replays(step, GraphedFunction(step, DEVICE, use_graphs=DEVICE.type == "cuda"), inputs)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_passes_the_check(data, dtype):
    training, step, _ = build_step(data, f"{ODD_SIZES} {PRE_NORM} --consistency-weight 1", dtype=dtype)
    assert 0 < verify_gradients(step, training.batch) < 0.1


@pytest.mark.parametrize("kernel_classes", [(DoubledAttention, TorchKernels), (DoubledAttention,)])
def test_a_failed_check_is_logged_and_the_next_slower_path_is_taken(data, kernel_classes, monkeypatch, caplog):
    monkeypatch.setattr(CudaBackend, "kernel_classes", kernel_classes)
    training, _, _ = build_step(data, ODD_SIZES)
    optimizer = FairseqMuon(MuonConfig(lr=[0.1]), list(training.model.parameters()))
    with caplog.at_level(logging.INFO, "fairseq_tgtda"):
        backend = CudaBackend.start(replace(training.context, optimizer=optimizer), training.batch)
    assert "faulty kernels failed its check: a parameter's gradient differs" in caplog.text
    assert (backend is not None) == ("with torch kernels" in caplog.text) == (TorchKernels in kernel_classes)


@needs_gpu
def test_a_function_that_cannot_be_captured_runs_eagerly():
    function = GraphedFunction(lambda x: torch.rand_like(x) + x.sum().item(), DEVICE, use_graphs=True)
    outputs = [function(torch.full((4,), value)).floor().tolist() for value in (1.0, 2.0, 3.0)]
    assert function.failure and outputs == [[4] * 4, [8] * 4, [12] * 4]
