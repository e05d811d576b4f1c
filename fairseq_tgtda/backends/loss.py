"""The definition of the training loss, and the sums that are logged. Every backend computes this function."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import torch
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss
from torch import Tensor

Batch = dict[str, Any]
StepOutput = tuple[Any, int, dict[str, Any]]  # what a fairseq criterion returns: loss, sample size, logging output
_NOISE_COUNTS = ("tgt_selected", "tgt_ordinary", "src_selected", "src_ordinary")


@dataclass(frozen=True)
class LossOptions:
    label_smoothing: float = 0.0
    consistency_weight: float = 0.0
    report_accuracy: bool = False
    ignore_prefix_size: int = 0
    sentence_avg: bool = False


class LossTerms(NamedTuple):
    """The loss of a batch. Only `total` has a gradient."""

    total: Tensor  # summed over tokens: the views' mean smoothed cross-entropy + consistency_weight * divergence
    nll: Tensor  # (views, ...): each token's negative log-likelihood, and 0 where there is no label
    divergence: Tensor  # summed over tokens: (KL(p || q) + KL(q || p)) / 2
    correct_count: Tensor  # labels, over all views, that are the most probable token; 0 without report_accuracy


class InputState(IntEnum):
    """What the noise did to the decoder's input at one position."""

    NO_LABEL = 0
    NO_NOISE = 1  # the batch has no target-side noise
    UNCHANGED = 2
    CHANGED = 3


class LossSums(NamedTuple):
    """Scalars over all views of a batch: tensors, or floats once they are on the host."""

    loss: Any
    nll: Any
    divergence: Any
    correct_count: Any
    label_count: Any
    unchanged_nll: Any
    unchanged_count: Any
    changed_nll: Any
    changed_count: Any


def compute_loss_terms(log_probs: Tensor, labels: Tensor, label_mask: Tensor, options: LossOptions) -> LossTerms:
    """Return the loss of (views, ..., vocabulary) `log_probs` for (...) `labels`, where `label_mask` is true."""
    view_count = len(log_probs)
    expanded_labels = labels.expand(view_count, *labels.shape)[..., None]
    smoothed, nll = label_smoothed_nll_loss(log_probs, expanded_labels, options.label_smoothing, reduce=False)
    divergence = log_probs.new_zeros(())
    if view_count == 2:
        first, second = log_probs
        divergence = (((first.exp() - second.exp()) * (first - second)).sum(dim=-1) * label_mask).sum() / 2
    total = (smoothed * label_mask).sum() / view_count + options.consistency_weight * divergence
    correct_count = labels.new_zeros(())
    if options.report_accuracy:
        correct_count = ((log_probs.argmax(dim=-1) == labels) & label_mask).sum()
    return LossTerms(total, nll.detach() * label_mask, divergence.detach(), correct_count)


def get_input_states(batch: Batch, padding_index: int, ignore_prefix_size: int) -> Tensor:
    """Return the `InputState` at each position of a padded batch's (sentences * views, length) target."""
    changed = batch.get("noise", {}).get("changed")
    if changed is None:
        states = torch.full_like(batch["target"], InputState.NO_NOISE)
    else:
        states = torch.where(changed, InputState.CHANGED, InputState.UNCHANGED)
    states[:, :ignore_prefix_size] = InputState.NO_LABEL
    return states.masked_fill_(batch["target"] == padding_index, InputState.NO_LABEL)


def sum_loss_terms(terms: LossTerms, input_states: Tensor) -> LossSums:
    """Return the sums to log. `input_states` has the shape of `terms.nll`."""
    unchanged, changed = input_states == InputState.UNCHANGED, input_states == InputState.CHANGED
    return LossSums(
        loss=terms.total.detach().clone(),
        nll=terms.nll.sum(),
        divergence=terms.divergence,
        correct_count=terms.correct_count,
        label_count=(input_states != InputState.NO_LABEL).sum(),
        unchanged_nll=(terms.nll * unchanged).sum(),
        unchanged_count=unchanged.sum(),
        changed_nll=(terms.nll * changed).sum(),
        changed_count=changed.sum(),
    )


def build_step_output(loss: Any, sums: LossSums, batch: Batch, options: LossOptions) -> StepOutput:
    """Return `loss`, the sample size and the logging output.

    Ranks add logging outputs by position, so every batch gives the same keys, with the same types.
    """
    view_count = batch.get("views", 1)
    sentence_count = batch["nsentences"] if "packed" in batch else len(batch["target"]) // view_count
    sample_size = sentence_count if options.sentence_avg else batch["ntokens"]
    noise = batch.get("noise", {})
    logging_output = {
        "ntokens": batch["ntokens"],
        "nsentences": sentence_count,
        "sample_size": sample_size,
        "loss": sums.loss,
        "nll_loss": sums.nll / view_count,
        **{key: noise.get(key, 0) for key in _NOISE_COUNTS},
        "nll_noised": sums.changed_nll,
        "noised_inputs": sums.changed_count,
        "nll_clean": sums.unchanged_nll,
        "clean_inputs": sums.unchanged_count,
        "divergence": sums.divergence,
        "paired_tokens": sums.label_count / 2 * (view_count - 1),
    }
    if options.report_accuracy:
        logging_output.update(n_correct=sums.correct_count / view_count, total=sums.label_count / view_count)
    return loss, sample_size, logging_output


def compute_reference_loss(model: Any, batch: Batch, padding_index: int, options: LossOptions) -> StepOutput:
    """Return the loss of a padded `batch` by `model`'s own forward pass."""
    view_count = batch.get("views", 1)

    def split_views(rows: Tensor) -> Tensor:  # (sentences * views, ...) -> (views, sentences, ...)
        return rows.unflatten(0, (-1, view_count)).transpose(0, 1)

    log_probs = model.get_normalized_probs(model(**batch["net_input"]), log_probs=True)
    input_states = split_views(get_input_states(batch, padding_index, options.ignore_prefix_size))
    label_mask = input_states[0] != InputState.NO_LABEL
    terms = compute_loss_terms(split_views(log_probs), batch["target"][::view_count], label_mask, options)
    return build_step_output(terms.total, sum_loss_terms(terms, input_states), batch, options)
