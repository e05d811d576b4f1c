"""The forward and backward pass over a packed batch. Its shapes are static, and it never waits for the device."""

from typing import Any

import torch
from torch import Tensor

from ..loss import InputState, LossOptions, LossTerms, sum_loss_terms
from ..transformer import compute_features
from .kernels import TorchKernels, add_weight_gradient
from .packing import BatchPacker, Field
from .parameters import FlatParameters
from .streams import GradientStream

_CHUNK_ALIGNMENT = 64


class PackedStep:
    """Adds gradients, multiplied by the device scalar `loss_scale`, to `parameters.gradients`."""

    def __init__(
        self, model: Any, parameters: FlatParameters, kernels_class: type[TorchKernels], options: LossOptions
    ) -> None:
        self.model, self.parameters, self.kernels_class, self.options = model, parameters, kernels_class, options
        self.packer = BatchPacker(model.decoder.padding_idx, options.ignore_prefix_size, kernels_class.row_length)
        self.loss_scale = parameters.gradients.new_ones(())
        self._stream = GradientStream(parameters.gradients.device)

    def __call__(self, packed: Tensor, embedding_noise: Tensor | None = None, *, use_dropout: bool = True) -> Tensor:
        """Return the fields of `LossSums`, then the norm of the accumulated gradient, as one vector.

        Under `torch.no_grad`, only the forward pass runs.
        """
        kernels = self.kernels_class(self.parameters, self._stream, packed, embedding_noise, use_dropout=use_dropout)
        input_states = packed[Field.INPUT_STATES].flatten(1)  # (views, slots)
        try:
            features = compute_features(self.model, kernels)
            terms, feature_gradient = self._compute_loss(
                features.detach().unflatten(0, input_states.shape),
                labels=packed[Field.LABELS, 0].flatten(),
                label_mask=input_states[0] != InputState.NO_LABEL,
            )
            if torch.is_grad_enabled():
                with torch.autograd.set_multithreading_enabled(False):
                    features.backward(feature_gradient.flatten(0, 1))
            sums = [value.float() for value in sum_loss_terms(terms, input_states)]
        finally:
            self._stream.join()
        return torch.stack([*sums, torch.linalg.vector_norm(self.parameters.gradients)])

    def _compute_loss(self, features: Tensor, labels: Tensor, label_mask: Tensor) -> tuple[LossTerms, Tensor]:
        """Return the loss and the gradient of (views, slots, output_dim) `features`, one chunk of slots at a time."""
        weight = self.parameters.get_view(self.model.decoder.output_projection.weight)
        view_count, slot_count, output_dim = features.shape
        chunk_count = -(-view_count * slot_count * len(weight.value) // self.kernels_class.max_chunk_logits)
        chunk_size = -(-slot_count // (chunk_count * _CHUNK_ALIGNMENT)) * _CHUNK_ALIGNMENT
        feature_gradient = torch.empty_like(features)
        chunks = []
        for start in range(0, slot_count, chunk_size):
            slots = slice(start, start + chunk_size)
            inputs = features[:, slots].reshape(-1, output_dim)
            logits = inputs @ weight.value.T
            by_view = logits.unflatten(0, (view_count, -1))
            arguments = labels[slots], label_mask[slots], self.loss_scale, self.options
            chunks.append(self.kernels_class.differentiate_logits(by_view, *arguments))
            if torch.is_grad_enabled():  # `logits` now holds their gradient
                feature_gradient[:, slots] = (logits @ weight.value).unflatten(0, (view_count, -1))
                add_weight_gradient(weight.gradient, logits, inputs)
            del logits, by_view  # before the next chunk's are allocated
        totals, nlls, divergences, correct_counts = zip(*chunks, strict=True)
        total, divergence, correct_count = (torch.stack(parts).sum() for parts in (totals, divergences, correct_counts))
        return LossTerms(total, torch.cat(nlls, dim=1), divergence, correct_count), feature_gradient
