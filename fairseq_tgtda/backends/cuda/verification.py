"""The check at the first update, which a device, its driver and its libraries must pass before they train a model."""

import copy
from typing import Any

import torch
from fairseq import utils
from torch import Tensor, nn

from ..loss import Batch, LossSums, compute_reference_loss
from .graphs import GraphedFunction
from .parameters import list_trained_parameters
from .step import PackedStep

_SENTENCE_COUNT = 16  # few enough for fairseq's pass to need less memory than training does
_TOLERANCES = {torch.float32: 0.02, torch.float16: 0.1, torch.bfloat16: 0.25}  # of each parameter's gradient
_LOSS_TOLERANCE = 0.02
_NEGLIGIBLE_FRACTION = 0.02  # of the whole gradient's norm; a key bias's gradient is pure rounding error


class VerificationError(RuntimeError):
    """A result of the packed step is wrong."""


def _take_first_sentences(batch: Batch) -> Batch:
    view_count = batch.get("views", 1)
    tensors = {"net_input": batch["net_input"], "target": batch["target"]}
    tensors = utils.apply_to_sample(lambda tensor: tensor[: _SENTENCE_COUNT * view_count], tensors)
    return {**tensors, "views": view_count, "ntokens": batch["ntokens"]}


def verify_gradients(step: PackedStep, batch: Batch) -> float:
    """Compare `step` with fairseq's own float32 pass, without dropout, on the first sentences of a padded `batch`.

    Return the largest relative error of a parameter's gradient, or raise VerificationError.
    """
    batch, parameters = _take_first_sentences(batch), step.parameters
    reference = copy.deepcopy(step.model).float().eval()
    expected_loss = compute_reference_loss(reference, batch, reference.decoder.padding_idx, step.options)[0]
    expected_gradients = torch.autograd.grad(expected_loss, list_trained_parameters(reference))

    packed = torch.from_numpy(step.packer(utils.move_to_cpu(batch))["packed"]).to(parameters.gradients.device)
    parameters.gradients.zero_()
    actual_loss = LossSums(*step(packed, use_dropout=False).tolist()[:-1]).loss
    if not abs(actual_loss - expected_loss.item()) <= _LOSS_TOLERANCE * expected_loss.item():
        raise VerificationError(f"its loss is {actual_loss:g}, and fairseq's is {expected_loss.item():g}")
    actual_gradients = [parameters.get_view(parameter).gradient for parameter in parameters.parameters]
    norms = torch.stack(torch._foreach_norm(expected_gradients))
    errors = torch.stack(torch._foreach_norm(torch._foreach_sub(actual_gradients, expected_gradients)))
    largest_error = float((errors / (norms + _NEGLIGIBLE_FRACTION * norms.norm()).clamp(min=1e-30)).max())
    if not largest_error <= _TOLERANCES[parameters.dtype]:
        raise VerificationError(f"a parameter's gradient differs from fairseq's by {largest_error:.1%}")
    return largest_error


def _has_dropout(model: nn.Module) -> bool:
    return any(getattr(module, "p", 0) > 0 for module in model.modules())


def verify_replays(step: PackedStep, run_step: GraphedFunction, inputs: list[Tensor]) -> None:
    """Raise VerificationError unless a replay gives the eager result for one seed, and other masks for the next."""

    def compute_sums() -> Any:
        step.parameters.gradients.zero_()
        return run_step(*inputs).clone()

    device = step.parameters.gradients.device
    devices = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(devices):
        eager = compute_sums()
    with torch.random.fork_rng(devices):
        first_replay, second_replay = compute_sums(), compute_sums()
    if not torch.allclose(first_replay, eager, rtol=_LOSS_TOLERANCE, equal_nan=True):
        raise VerificationError("a replay's loss or gradient differs from the eager step's")
    if _has_dropout(step.model) and first_replay.equal(second_replay):
        raise VerificationError("two replays drew the same dropout masks")
