"""The output projection and the loss in one pass over chunks of rows, which also computes the gradient.

With z the logits, p = softmax(z), t the label, V the vocabulary size and e = label_smoothing / (V - 1):

    cross-entropy = logsumexp(z) - (1 - label_smoothing - e) z_t - e sum(z)
    its gradient  = p - (1 - label_smoothing - e) onehot(t) - e

sum(z) is linear in the features, so its terms need no logits. For a second view with q = softmax(y) and d = z - y:

    KL(p || q) + KL(q || p) = p.d - q.d
    its gradient in z       = p (d - p.d + 1) - q
"""

from typing import Any

import torch
from torch import Tensor

from ...utils.matmul import compute_weight_gradient, matmul_transposed
from ..loss import LossOptions, LossTerms

_MIN_PROBABILITY = 1e-30


def _choose_chunk_rows(weight: Tensor) -> int:
    """Return few enough rows for the logits to stay in cache, but enough to pay for a pass over the gradient."""
    vocabulary_size, output_dim = weight.shape
    return max(output_dim, (1 << 20) // vocabulary_size // 64 * 64, 64)


def _add_symmetric_kl_gradient(probs: Tensor, differences: Tensor, weight: float) -> Tensor:
    """Add `weight` times the gradient of both KLs to (2, rows, vocabulary) `probs`, and return their sum.

    `differences` is the first view's logits less the second's, and is overwritten.
    """
    weighted = probs * differences
    means = weighted.sum(dim=2, keepdim=True)
    prob_differences = torch.sub(probs[0], probs[1], out=differences)
    for view, signed_weight in enumerate((weight, -weight)):
        weighted[view].addcmul_(probs[view], means[view], value=-1).add_(prob_differences)
        probs[view].add_(weighted[view], alpha=signed_weight)
    return (means[0].float() - means[1].float()).sum()


class _ChunkedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        labels: Tensor,
        options: LossOptions,
        needs_gradient: bool,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        view_count, token_count, output_dim = features.shape
        uniform = options.label_smoothing / (len(weight) - 1)
        peak = 1 - options.label_smoothing - uniform
        cast_weight, cast_bias = weight.to(features.dtype), None if bias is None else bias.to(features.dtype)
        nll, label_logits = torch.empty(2, view_count, token_count)
        divergence, correct_count = torch.zeros(()), labels.new_zeros(())
        feature_gradient, bias_gradient = torch.empty(features.shape), torch.zeros(len(weight))
        weight_gradient: Any = None if token_count else torch.zeros_like(weight)

        chunk_size = max(_choose_chunk_rows(weight) // view_count, 1)
        for start in range(0, token_count, chunk_size):
            rows = slice(start, start + chunk_size)
            inputs = features[:, rows].reshape(-1, output_dim)
            chunk_labels = labels[rows].expand(view_count, -1)
            # Flat indices, because gather and scatter copy a whole bfloat16 matrix to float32.
            label_indices = chunk_labels + len(weight) * torch.arange(chunk_labels.numel()).view_as(chunk_labels)
            logits = matmul_transposed(inputs, cast_weight, cast_bias).view(view_count, -1, len(weight))
            label_logits[:, rows] = logits.view(-1)[label_indices]
            if options.report_accuracy:
                correct_count += (logits.argmax(dim=2) == labels[rows]).sum()
            differences = logits[0] - logits[1] if view_count == 2 else None
            probs = torch.softmax(logits, dim=2, out=logits)
            label_probs = probs.view(-1)[label_indices].float()
            if label_probs.min() > _MIN_PROBABILITY:
                nll[:, rows] = -label_probs.log()
            else:  # a probability underflowed, so the logits are computed again
                normalizers = matmul_transposed(inputs, cast_weight, cast_bias).float().logsumexp(dim=1)
                nll[:, rows] = normalizers.view(view_count, -1) - label_logits[:, rows]
            if differences is not None:
                divergence += _add_symmetric_kl_gradient(probs, differences, options.consistency_weight) / 2
            if needs_gradient:
                probs.view(-1)[label_indices] -= peak
                logit_gradient = probs.flatten(0, 1)
                input_gradient = matmul_transposed(logit_gradient, cast_weight.T)
                feature_gradient[:, rows] = input_gradient.view(view_count, -1, output_dim)
                increment = compute_weight_gradient(logit_gradient, inputs).float()
                weight_gradient = increment if weight_gradient is None else weight_gradient.add_(increment)
                if bias is not None:
                    bias_gradient += logit_gradient.sum(dim=0)
                del logit_gradient, increment
            del logits, probs  # before the next chunk's are allocated

        feature_sum, weight_sum = features.sum(dim=(0, 1), dtype=torch.float32), weight.sum(dim=0)
        logit_sum = feature_sum @ weight_sum + (0 if bias is None else view_count * token_count * bias.sum())
        cross_entropy = nll.sum() + (1 - peak) * label_logits.sum() - uniform * logit_sum
        if needs_gradient:
            ctx.view_count = view_count
            ctx.gradients = (
                feature_gradient.sub_(weight_sum, alpha=uniform),
                weight_gradient.sub_(feature_sum, alpha=uniform),
                None if bias is None else bias_gradient - uniform * view_count * token_count,
            )
        ctx.mark_non_differentiable(nll, divergence, correct_count)
        return cross_entropy / view_count + options.consistency_weight * divergence, nll, divergence, correct_count

    @staticmethod
    def backward(ctx: Any, total_gradient: Tensor, *unused: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        scale = float(total_gradient) / ctx.view_count
        for gradient in gradients:
            if gradient is not None and scale != 1:
                gradient.mul_(scale)
        return *gradients, None, None, None


def compute_chunked_loss(
    features: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, options: LossOptions
) -> LossTerms:
    """Return the loss of (views, tokens, dim) `features` under (vocabulary, dim) `weight`, for (tokens,) `labels`."""
    return LossTerms(*_ChunkedLoss.apply(features, weight, bias, labels, options, torch.is_grad_enabled()))
