"""A Transformer's weights in the compute precision and its gradients in float32, each in one flat buffer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from fairseq.modules import MultiheadAttention, SinusoidalPositionalEmbedding
from torch import Tensor, nn

from ...compat.checkpoints import ENCODER_COPIES

_ALIGNMENT = 128  # elements; cuBLAS needs aligned matrices for its fast kernels


class ParameterView(NamedTuple):
    value: Tensor
    gradient: Tensor


def list_trained_parameters(model: nn.Module) -> list[nn.Parameter]:
    """Return the parameters of `model` that its forward pass reads."""
    return [parameter for name, parameter in model.named_parameters() if name.rpartition(".")[2] not in ENCODER_COPIES]


def _list_fused_groups(model: nn.Module) -> Iterator[list[nn.Parameter]]:
    """Yield the parameters that must be adjacent, so that one product gives attention's queries, keys and values."""
    for module in model.modules():
        if isinstance(module, MultiheadAttention):
            projections = [module.k_proj, module.v_proj]
            projections = [module.q_proj, *projections] if module.self_attention else projections
            yield [projection.weight for projection in projections]
            yield [projection.bias for projection in projections]


class FlatParameters:
    """A parameter that already has `dtype` becomes a view of the buffer. Any other is copied into it."""

    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.parameters = list_trained_parameters(model)
        groups = list(_list_fused_groups(model))
        fused = {parameter for group in groups for parameter in group}
        groups += [[parameter] for parameter in self.parameters if parameter not in fused]
        self._offsets: dict[Tensor, int] = {}
        size = 0
        for group in groups:
            size += -size % _ALIGNMENT
            for parameter in group:
                self._offsets[parameter] = size
                size += parameter.numel()
        self.values = self.parameters[0].new_zeros(size, dtype=dtype)
        self.gradients = torch.zeros_like(self.values, dtype=torch.float32)
        for parameter in self.parameters:
            value = self.get_view(parameter).value.copy_(parameter.data)
            if parameter.dtype == dtype:
                parameter.data = value

        self.position_tables: dict[nn.Module, Tensor] = {}
        for stack in (model.encoder, model.decoder):
            if isinstance(module := stack.embed_positions, SinusoidalPositionalEmbedding):
                row_count = stack.max_positions() + module.padding_idx + 1
                table = module.get_embedding(row_count, module.embedding_dim, module.padding_idx)
                self.position_tables[module] = table.to(self.values)

    def get_view(self, *parameters: Tensor) -> ParameterView:
        """Return the value and gradient of one parameter, or of adjacent ones concatenated along dimension 0."""
        start, size = self._offsets[parameters[0]], sum(parameter.numel() for parameter in parameters)
        shape = (-1, *parameters[0].shape[1:])
        return ParameterView(*(flat[start : start + size].view(shape) for flat in (self.values, self.gradients)))
