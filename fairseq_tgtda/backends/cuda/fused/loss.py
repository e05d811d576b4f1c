"""The loss and its gradient in two passes over each token's logits, which stay in the compute precision.

With z the logits, p = softmax(z), t the label, V the vocabulary size and e = label_smoothing / (V - 1):

    cross-entropy = logsumexp(z) - (1 - label_smoothing - e) z_t - e sum(z)
    its gradient  = p - (1 - label_smoothing - e) onehot(t) - e

For a second view with q = softmax(y) and d = z - y:

    KL(p || q) + KL(q || p) = p.d - q.d
    its gradient in z       = p (d - p.d + 1) - q
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...loss import LossOptions, LossTerms

_BLOCK_SIZE = 2048


@triton.jit
def _summarize_view(
    pointer: tl.tensor,
    other_pointer: tl.tensor,
    label: tl.tensor,
    VOCABULARY: tl.constexpr,
    BLOCK: tl.constexpr,
    HAS_OTHER: tl.constexpr,
) -> Any:
    """Return logsumexp(z), sum(z), z_t, whether z_t is the maximum, and p.d, for the logits z at `pointer`."""
    maximum = tl.full((), -1e30, tl.float32)
    denominators, logit_sums = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    weighted_differences = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, VOCABULARY, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        exists = columns < VOCABULARY
        logits = tl.load(pointer + columns, exists, 0.0).to(tl.float32)
        scores = tl.where(exists, logits, -float("inf"))
        new_maximum = tl.maximum(maximum, tl.max(scores))
        correction, weights = tl.exp(maximum - new_maximum), tl.exp(scores - new_maximum)
        maximum, denominators, logit_sums = new_maximum, denominators * correction + weights, logit_sums + logits
        if HAS_OTHER:
            differences = logits - tl.load(other_pointer + columns, exists, 0.0).to(tl.float32)
            weighted_differences = weighted_differences * correction + weights * differences
    denominator, label_logit = tl.sum(denominators), tl.load(pointer + label).to(tl.float32)
    mean_difference = tl.sum(weighted_differences) / denominator
    return maximum + tl.log(denominator), tl.sum(logit_sums), label_logit, label_logit >= maximum, mean_difference


@triton.jit(do_not_specialize=["token_count", "label_pointer", "label_mask_pointer"])
def _differentiate_logits(
    logit_pointer: tl.tensor,
    label_pointer: tl.tensor,
    label_mask_pointer: tl.tensor,
    loss_scale_pointer: tl.tensor,
    terms_pointer: tl.tensor,
    token_count: tl.tensor,
    smoothing: tl.tensor,
    consistency: tl.tensor,
    VOCABULARY: tl.constexpr,
    BLOCK: tl.constexpr,
    VIEWS: tl.constexpr,
) -> None:
    """Write the token's terms: its total, divergence and correct count, then each view's negative log-likelihood."""
    token = tl.program_id(0)
    label, weight = tl.load(label_pointer + token), tl.load(label_mask_pointer + token).to(tl.float32)
    first = logit_pointer + token.to(tl.int64) * VOCABULARY
    second = first + token_count.to(tl.int64) * VOCABULARY
    uniform = smoothing / (VOCABULARY - 1)
    peak = 1 - smoothing - uniform

    normalizer, logit_sum, label_logit, is_correct, mean = _summarize_view(
        first, second, label, VOCABULARY, BLOCK, VIEWS == 2
    )
    total = normalizer - peak * label_logit - uniform * logit_sum
    correct_count, divergence = is_correct.to(tl.float32), tl.zeros((), tl.float32)
    tl.store(terms_pointer + 3 * token_count + token, weight * (normalizer - label_logit))
    if VIEWS == 2:
        second_normalizer, logit_sum, label_logit, is_correct, second_mean = _summarize_view(
            second, first, label, VOCABULARY, BLOCK, True
        )
        correct_count, divergence = correct_count + is_correct.to(tl.float32), (mean + second_mean) / 2
        total = (total + second_normalizer - peak * label_logit - uniform * logit_sum) / 2 + consistency * divergence
        tl.store(terms_pointer + 4 * token_count + token, weight * (second_normalizer - label_logit))
    tl.store(terms_pointer + token, weight * total)
    tl.store(terms_pointer + token_count + token, weight * divergence)
    tl.store(terms_pointer + 2 * token_count + token, weight * correct_count)

    tl.debug_barrier()  # every thread has read the label's logit
    scale = weight * tl.load(loss_scale_pointer) / VIEWS
    for start in range(0, VOCABULARY, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        exists = columns < VOCABULARY
        expected = tl.where(columns == label, peak + uniform, uniform)
        logits = tl.load(first + columns, exists, 0.0).to(tl.float32)
        probs = tl.exp(logits - normalizer)
        gradient = probs - expected
        if VIEWS == 2:
            second_logits = tl.load(second + columns, exists, 0.0).to(tl.float32)
            second_probs, differences = tl.exp(second_logits - second_normalizer), logits - second_logits
            gradient += consistency * (probs * (differences - mean + 1) - second_probs)
            second_gradient = consistency * (second_probs * (1 - differences - second_mean) - probs)
            tl.store(second + columns, scale * (second_probs - expected + second_gradient), exists)
        tl.store(first + columns, scale * gradient, exists)


def differentiate_logits(
    logits: Tensor, labels: Tensor, label_mask: Tensor, loss_scale: Tensor, options: LossOptions
) -> LossTerms:
    """Return the loss of (views, tokens, vocabulary) `logits`, and overwrite them with its scaled gradient."""
    view_count, token_count, vocabulary_size = logits.shape
    terms = logits.new_empty((3 + view_count, token_count), dtype=torch.float32)
    _differentiate_logits[token_count,](
        *(logits, labels, label_mask, loss_scale, terms, token_count),
        *(float(options.label_smoothing), float(options.consistency_weight)),
        VOCABULARY=vocabulary_size,
        BLOCK=min(_BLOCK_SIZE, triton.next_power_of_2(vocabulary_size)),
        VIEWS=view_count,
    )
    total, divergence, correct_count = terms[:3].sum(dim=1)
    return LossTerms(total, terms[3:], divergence, correct_count)
