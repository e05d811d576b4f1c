"""The CPU backend against fairseq's own model, criterion and Adam."""

import logging
import os

import numpy as np
import pytest
import torch
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from support.commands import LSTM, RNNSEARCH, assert_same_weights, run_training
from support.training import ODD_SIZES, PRE_NORM, TRANSFORMER_VARIANTS, build_training, compute_gradients

from fairseq_tgtda.augment.pairs import Pair
from fairseq_tgtda.backends.cpu.attention import choose_group_sizes
from fairseq_tgtda.backends.cpu.backend import CpuBackend
from fairseq_tgtda.backends.cpu.kernels import CpuKernels
from fairseq_tgtda.backends.reference import ReferenceBackend
from fairseq_tgtda.backends.selection import select_backend
from fairseq_tgtda.backends.transformer import compute_features
from fairseq_tgtda.utils.hardware import has_bfloat16


def build_backend(data, flags):
    """Return the task, the model, the loss function of the backend that the flags select, and a batch."""
    training = build_training(data, flags)
    backend_class = CpuBackend if training.criterion.allows_fast_path else ReferenceBackend
    assert backend_class.get_unsupported_reason(training.context) is None
    return training._replace(criterion=backend_class(training.context).compute_loss)


@pytest.mark.parametrize("flags", [*TRANSFORMER_VARIANTS, LSTM, f"{LSTM} --share-all-embeddings", RNNSEARCH])
def test_loss_and_every_gradient_match_stock_fairseq(data, flags):
    task, model, criterion, batch = build_backend(data, flags)
    loss, size, log = criterion(model, batch)
    stock_loss, stock_size, stock_log = LabelSmoothedCrossEntropyCriterion(task, "--sentence-avg" in flags, 0.1)(
        model, batch
    )
    assert size == stock_size
    assert log["nll_loss"] == pytest.approx(float(stock_log["nll_loss"]), rel=1e-5)
    torch.testing.assert_close(
        compute_gradients(model, loss), compute_gradients(model, stock_loss), rtol=1e-4, atol=1e-5
    )


@pytest.mark.parametrize("flags", [ODD_SIZES, f"{ODD_SIZES} --left-pad-target", f"{ODD_SIZES} --no-fast-path", LSTM])
@pytest.mark.parametrize("prefix", [0, 2, 500])
def test_accuracy_and_an_ignored_prefix_match_stock_fairseq(data, flags, prefix):
    task, model, criterion, batch = build_backend(data, f"{flags} --report-accuracy --ignore-prefix-size {prefix}")
    # An untrained model is hardly ever right, so every other label becomes its guess.
    guesses = model(**batch["net_input"])[0].argmax(dim=-1)
    agreed = (batch["target"] != 1) & (guesses != 1) & (torch.arange(guesses.shape[1]) % 2 == 0)
    batch["target"] = guesses.where(agreed, batch["target"])
    loss, size, log = criterion(model, batch)
    stock_loss, stock_size, stock_log = LabelSmoothedCrossEntropyCriterion(task, False, 0.1, prefix, True)(model, batch)
    assert size == stock_size
    assert (0 < log["n_correct"] < log["total"]) == (prefix < 500)
    assert {key: float(log[key]) for key in stock_log} == pytest.approx(
        {k: float(v) for k, v in stock_log.items()}, rel=1e-5
    )
    torch.testing.assert_close(
        compute_gradients(model, loss), compute_gradients(model, stock_loss), rtol=1e-4, atol=1e-5
    )


@pytest.mark.parametrize("path", ["", "--no-fast-path"])
def test_every_batch_logs_the_same_keys_and_kinds(data, path):
    flags = f"{ODD_SIZES} {path} --augment tgt-da,src-da --consistency-weight 1 --noise-epochs 1 --report-accuracy"
    task, model, criterion, noisy = build_backend(data, flags)
    late = task.build_augmentation()(noisy["clean"], epoch=2)
    logs = [criterion(model, batch)[2] for batch in (noisy, late, noisy["clean"])]
    first, *others = ([(key, torch.is_tensor(value)) for key, value in log.items()] for log in logs)
    assert others == [first, first]
    assert [bool(log["tgt_selected"]) for log in logs] == [True, False, False]


@pytest.mark.parametrize(
    "flags", [ODD_SIZES, f"{ODD_SIZES} --left-pad-target", f"{ODD_SIZES} --no-fast-path", RNNSEARCH]
)
def test_two_views_match_the_formula(data, flags):
    task, model, criterion, batch = build_backend(data, f"{flags} --consistency-weight 0.7")
    loss, size, _ = criterion(model, batch)

    lprobs = model(**batch["net_input"])[0].log_softmax(dim=-1)
    p, q, non_padding_mask = lprobs[0::2], lprobs[1::2], batch["clean"]["target"] != 1
    both_kls = sum(
        torch.nn.functional.kl_div(a[non_padding_mask], b[non_padding_mask], reduction="sum", log_target=True)
        for a, b in ((p, q), (q, p))
    )
    both_entropies = LabelSmoothedCrossEntropyCriterion(task, False, 0.1)(model, batch)[0]
    assert size == non_padding_mask.sum()
    assert both_kls > 0
    expected = both_entropies / 2 + 0.7 * both_kls / 2
    torch.testing.assert_close(compute_gradients(model, loss), compute_gradients(model, expected), rtol=1e-4, atol=1e-5)


def test_two_views_and_embedding_noise_hold_when_the_dataset_is_built_first(data):
    task, _, _, batch = build_training(data, f"{ODD_SIZES} --augment tgt-gn --consistency-weight 1", dataset_first=True)
    assert batch["views"] == 2 and batch["embedding_noise"].shape == (*batch["target"].shape, 30)


def test_embedding_noise_reaches_only_the_decoder_with_its_variance_on_both_paths(data):
    task, model, criterion, batch = build_backend(data, f"{ODD_SIZES} --share-all-embeddings --augment tgt-gn")
    tokens = batch["net_input"]["prev_output_tokens"]
    clean = model.decoder.embed_tokens(tokens)
    task._embedding_noise.current = batch["embedding_noise"]
    added = (model.decoder.embed_tokens(tokens) - clean).detach()[tokens != 1] * model.decoder.embed_scale
    assert float(added.var()) == pytest.approx(0.01, rel=0.1)
    assert model.encoder.embed_tokens(tokens).equal(clean)
    torch.testing.assert_close(
        criterion(model, batch)[0], LabelSmoothedCrossEntropyCriterion(task, False, 0.1)(model, batch)[0]
    )


def test_validation_on_a_training_batch_is_clean(data):
    task, model, criterion, batch = build_backend(data, f"{ODD_SIZES} --augment tgt-da,src-da --consistency-weight 1")
    stock = LabelSmoothedCrossEntropyCriterion(task, False, 0.1)
    torch.testing.assert_close(task.valid_step(batch, model, criterion)[0], stock(model, batch["clean"])[0])


@pytest.mark.skipif(not has_bfloat16("cpu"), reason="this CPU has no bfloat16")
def test_bfloat16_gradients_point_the_same_way(data):
    results = []
    for precision in ("", "--cpu-bf16"):
        _, model, criterion, batch = build_backend(data, f"{ODD_SIZES} {PRE_NORM} --consistency-weight 1 {precision}")
        gradients = compute_gradients(model, criterion(model, batch)[0])
        results.append(torch.cat([value.flatten() for name, value in gradients.items() if name != "loss"]))
    assert 0.99 < torch.cosine_similarity(*results, dim=0) < 1


@pytest.mark.parametrize("flag", ["--encoder-layerdrop 0.1", "--cross-self-attention", "--checkpoint-activations"])
def test_an_uncovered_option_falls_back_with_one_line(data, flag, caplog):
    training = build_training(data, f"{ODD_SIZES} {flag}")
    with caplog.at_level(logging.INFO, "fairseq_tgtda"):
        backend = select_backend(training.context, training.batch)
    assert type(backend) is ReferenceBackend and backend.compute_loss(training.model, training.batch)[0].isfinite()
    assert [flag.split()[0] in line for line in caplog.messages if "fast path" in line] == [True]


def test_muon_gets_the_layers_matrices(data):
    _, model, _, _ = build_backend(data, RNNSEARCH)
    left = {name for name, weight in model.named_parameters() if weight.ndim == 2 and not weight.layer_matrix}
    assert left == {"encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "decoder.fc_out.weight"}


@pytest.mark.parametrize(
    ("flags", "processes"),
    [("", 2), ("--consistency-weight 1 --left-pad-target --report-accuracy", 3), ("--ignore-prefix-size 9", 16)],
)
def test_the_number_of_processes_changes_only_rounding(data, flags, processes):
    training = build_training(data, f"{ODD_SIZES} --share-all-embeddings {flags}")
    model, batch = training.model, training.batch
    results = []
    for count in (1, processes):
        criterion = CpuBackend(training.context, worker_count=count).compute_loss
        criterion(model, batch)
        for sign in (1, -1):  # the processes must see each new weight
            model.decoder.layers[0].fc1.weight.data.mul_(2.0**sign)
            loss, _, log = criterion(model, batch)
            results.append((compute_gradients(model, loss), log))
    torch.testing.assert_close(results[:2], results[2:], rtol=1e-4, atol=1e-5)


def test_training_on_two_cores_matches_one_core_and_resumes_exactly(data, tmp_path):
    def train_on(cores, name, flags):
        return run_training(data, tmp_path / name, flags, env={**os.environ, "OMP_NUM_THREADS": cores})

    flags = "--dropout 0 --adam-eps 1e-4 --update-freq 2 --max-update 5"
    train_on("1", "one", flags)
    if "on 2 processes" not in train_on("2", "two", flags):
        pytest.skip("this machine has one core, or cannot fork")
    assert_same_weights(tmp_path / "one", tmp_path / "two", atol=2e-5)
    for name, updates in (("whole", 9), ("broken", 3), ("broken", 9)):
        train_on("2", name, f"--max-update {updates}")
    assert_same_weights(tmp_path / "whole", tmp_path / "broken")


@pytest.mark.parametrize("flag", ["--dropout", "--attention-dropout", "--activation-dropout"])
def test_each_dropout_moves_the_output_as_much_as_in_stock_fairseq(data, flag):
    task, model, criterion, batch = build_backend(data, f"{ODD_SIZES} {flag} 0.4")
    previous = batch["net_input"]["prev_output_tokens"]
    with torch.no_grad():

        def measure_variance(features):
            return float(torch.stack([features() for _ in range(30)]).var(dim=0).mean())

        stock = measure_variance(lambda: model(**batch["net_input"], features_only=True)[0][previous != 1])
        fast = measure_variance(
            lambda: compute_features(
                model, CpuKernels(model, batch["net_input"]["src_tokens"], previous, torch.float32)
            )[: int((previous != 1).sum())]
        )
    assert stock > 0.01 and fast == pytest.approx(stock, rel=0.07)


def test_sentences_of_mixed_lengths_attend_in_groups_with_the_same_result(data):
    task, model, criterion, _ = build_backend(data, ODD_SIZES)
    lengths = [90, 80, 50, 30, 28, 9, 5, 5, 3, 2]
    pairs = [Pair(index, *(np.arange(size) % 20 + 4 for size in (n, n + index % 3))) for index, n in enumerate(lengths)]
    batch = task.dataset("train").collater(pairs)
    assert choose_group_sizes(batch["net_input"]["src_lengths"]) == [2, 1, 2, 5]
    expected = compute_gradients(model, LabelSmoothedCrossEntropyCriterion(task, False, 0.1)(model, batch)[0])
    torch.testing.assert_close(compute_gradients(model, criterion(model, batch)[0]), expected, rtol=1e-4, atol=1e-5)
