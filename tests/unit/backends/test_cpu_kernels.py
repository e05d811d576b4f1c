import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_tgtda.backends.cpu.dropout import Dropout
from fairseq_tgtda.backends.cpu.loss import compute_chunked_loss
from fairseq_tgtda.backends.loss import LossOptions, compute_loss_terms
from fairseq_tgtda.backends.muon import MuonWithAdamW
from fairseq_tgtda.utils.hardware import has_bfloat16
from fairseq_tgtda.utils.matmul import apply_linear, uses_onednn


@settings(max_examples=40)
@given(
    st.integers(1, 2),
    st.integers(1, 150),
    st.sampled_from([2, 9, 17_000]),
    st.booleans(),
    st.sampled_from([0, 0.2]),
    st.sampled_from([1, 40]),
)
def test_the_chunked_loss_is_the_plain_loss(views, tokens, vocabulary, with_bias, smoothing, scale):
    torch.manual_seed(tokens)
    features, weight, bias = scale * torch.randn(views, tokens, 5), torch.randn(vocabulary, 5), torch.randn(vocabulary)
    leaves = [leaf.requires_grad_() for leaf in (features, weight, bias)[: 2 + with_bias]]
    labels = torch.randint(vocabulary, (tokens,))
    options = LossOptions(label_smoothing=smoothing, consistency_weight=1.5, report_accuracy=True)
    fast = compute_chunked_loss(features, weight, bias if with_bias else None, labels, options)
    log_probs = torch.nn.functional.linear(*(leaf.double() for leaf in leaves)).log_softmax(-1)
    plain = compute_loss_terms(log_probs, labels, labels >= 0, options)
    for actual, expected in zip(
        [*fast, *torch.autograd.grad(fast.total, leaves)],
        [*plain, *torch.autograd.grad(plain.total, leaves)],
        strict=True,
    ):
        torch.testing.assert_close(
            actual.float(),
            expected.float(),
            rtol=1e-3,
            atol=1e-4 * scale * max(1, float(expected.detach().abs().max())),
        )


@pytest.mark.parametrize("shape", [(3, 5, 7), (301, 67, 259), (301, 259, 67)])
def test_linear_is_torchs_linear(shape):
    rows, inputs, outputs = shape
    leaves = [torch.randn(size, requires_grad=True) for size in ((rows, inputs), (outputs, inputs), (outputs,))]
    actual, expected, seed = apply_linear(*leaves), torch.nn.functional.linear(*leaves), torch.randn(rows, outputs)
    results = [[result, *torch.autograd.grad(result, leaves, seed)] for result in (actual, expected)]
    torch.testing.assert_close(*results, rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.0123])
def test_dropout_has_its_rate_and_follows_torchs_seed(rate):
    x = torch.ones(2001, 2003, requires_grad=True)
    torch.manual_seed(3)
    dropout = Dropout(training=True)
    y = dropout(x, rate)
    assert 1 - 1 / float(y.detach().max()) == pytest.approx(rate, abs=1e-5)
    assert float((y == 0).double().mean()) == pytest.approx(rate, abs=4 * math.sqrt(rate / x.numel()))
    assert torch.autograd.grad(y.sum(), x)[0].equal(y)
    assert not dropout(x, rate).equal(y)
    torch.manual_seed(3)
    torch.testing.assert_close(Dropout(training=True)(x, rate, residual=x), y + 1)
    assert Dropout(training=False)(x, rate) is x


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_muon_by_shape_is_torchs_muon(dtype, monkeypatch):
    monkeypatch.setattr("fairseq_tgtda.backends.muon.has_bfloat16", lambda device: dtype == torch.bfloat16)
    results = []
    for is_batched in (False, True):
        torch.manual_seed(1)
        leaves = [torch.randn(shape) / 10 for shape in [(20, 30), (30, 20), (20, 30), (9, 9), (9, 9)]]
        muon = torch.optim.Muon(leaves, lr=0.1, weight_decay=0.5, adjust_lr_fn="match_rms_adamw")
        optimizer = MuonWithAdamW(muon, torch.optim.AdamW([torch.zeros(1)])) if is_batched else muon
        for _ in range(3):
            for leaf in leaves[:-1]:
                leaf.grad = torch.randn_like(leaf)
            optimizer.step()
        results.append((leaves, optimizer.state_dict()["state"]))
    torch.testing.assert_close(*results, rtol=0, atol=0.008)  # a step moves a weight by 0.02; torch rounds to bfloat16


def test_products_survive_a_torch_without_its_private_calls(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported", raising=False)
    assert not uses_onednn.__wrapped__() and not has_bfloat16.__wrapped__("cpu")
