"""The Transformer's operations on a packed batch, from torch's own kernels. They run on any GPU, and on the CPU.

Autograd sees only activations. Each operation adds its parameters' gradients to the float32 buffer itself.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ...augment.pairs import Side
from ..loss import LossOptions, LossTerms, compute_loss_terms
from ..transformer import Kernels
from .packing import Field, get_bounds
from .parameters import FlatParameters, ParameterView
from .streams import GradientStream

_MASKED_SCORE = -1e4  # finite, because a padding token has no key to attend to


def add_weight_gradient(gradient: Tensor, output_gradient: Tensor, inputs: Tensor) -> None:
    """Add `output_gradient.T @ inputs` to the float32 `gradient`, without rounding the product."""
    if inputs.is_cuda and inputs.dtype != torch.float32:
        torch.addmm(gradient, output_gradient.T, inputs, out_dtype=torch.float32, out=gradient)
    else:
        gradient.addmm_(output_gradient.T.float(), inputs.float())


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: ParameterView, bias: ParameterView | None, stream: GradientStream
    ) -> Tensor:
        ctx.save_for_backward(inputs)
        ctx.arguments = weight, bias, stream
        return nn.functional.linear(inputs, weight.value, None if bias is None else bias.value)

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs,), (weight, bias, stream) = ctx.saved_tensors, ctx.arguments

        def add_gradients() -> None:
            add_weight_gradient(weight.gradient, output_gradient, inputs)
            if bias is not None:
                bias.gradient.add_(output_gradient.sum(dim=0, dtype=torch.float32))

        stream.submit(add_gradients)
        return output_gradient @ weight.value, None, None, None


class _Embedding(torch.autograd.Function):
    """`root` is any tensor that requires a gradient, without which autograd would not record the pass."""

    @staticmethod
    def forward(
        ctx: Any, root: Tensor, indices: Tensor, table: ParameterView, padding_index: int, stream: GradientStream
    ) -> Tensor:
        ctx.arguments = indices, table, padding_index, stream
        return table.value.index_select(0, indices)

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[None, ...]:
        indices, table, padding_index, stream = ctx.arguments
        arguments = output_gradient, indices, len(table.value), padding_index, False
        stream.submit(lambda: table.gradient.add_(torch.ops.aten.embedding_dense_backward(*arguments)))
        return (None,) * 5


class _LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: ParameterView, bias: ParameterView, epsilon: float) -> Tensor:
        output, *statistics = torch.native_layer_norm(inputs, inputs.shape[1:], weight.value, bias.value, epsilon)
        ctx.save_for_backward(inputs, *statistics)
        ctx.arguments = weight, bias
        return output

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, *statistics), (weight, bias) = ctx.saved_tensors, ctx.arguments
        input_gradient, weight_gradient, bias_gradient = torch.ops.aten.native_layer_norm_backward(
            output_gradient, inputs, inputs.shape[1:], *statistics, weight.value, bias.value, [True] * 3
        )
        weight.gradient.add_(weight_gradient)
        bias.gradient.add_(bias_gradient)
        return input_gradient, None, None, None


class TorchKernels(Kernels):
    """`packed` is `BatchPacker`'s array, and `embedding_noise` is tgt-gn's (views, slots, embed_dim) noise."""

    name = "torch"
    row_length = 128  # the cost of attention grows with it
    max_chunk_logits = 1 << 24

    def __init__(
        self,
        parameters: FlatParameters,
        stream: GradientStream,
        packed: Tensor,
        embedding_noise: Tensor | None,
        *,
        use_dropout: bool,
    ) -> None:
        self.dtype = parameters.dtype
        self.parameters, self.stream, self.packed, self.use_dropout = parameters, stream, packed, use_dropout
        self._embedding_noise = embedding_noise
        self._root = torch.empty(0, device=packed.device, requires_grad=True)
        self._attention_masks: dict[tuple[Side, Side], Tensor] = {}

    @classmethod
    def is_available(cls, model: Any, device: torch.device) -> bool:
        """Return True if these kernels can compute `model` on `device`."""
        return True

    def _look_up_rows(self, table: nn.Embedding, field: int) -> Tensor:
        view = self.parameters.get_view(table.weight)
        return _Embedding.apply(self._root, self.packed[field].flatten(), view, table.padding_idx, self.stream)

    def embed_tokens(self, stack: Any, side: Side) -> Tensor:
        embedded = stack.embed_scale * self._look_up_rows(stack.embed_tokens, Field.TOKENS + side)
        if side is Side.TARGET and self._embedding_noise is not None:
            embedded = embedded + self._embedding_noise.flatten(0, 1).to(self.dtype)
        return embedded

    def embed_positions(self, stack: Any, side: Side) -> Tensor:
        table = self.parameters.position_tables.get(stack.embed_positions)
        if table is None:
            return self._look_up_rows(stack.embed_positions, Field.POSITIONS + side)
        return table.index_select(0, self.packed[Field.POSITIONS + side].flatten())

    def _apply_linears(self, inputs: Tensor, *layers: nn.Linear) -> Tensor:
        """Return the outputs of adjacent `layers`, concatenated along dimension 1."""
        weight = self.parameters.get_view(*(layer.weight for layer in layers))
        bias = None if layers[0].bias is None else self.parameters.get_view(*(layer.bias for layer in layers))
        return _Linear.apply(inputs, weight, bias, self.stream)

    def apply_linear(self, layer: nn.Linear, inputs: Tensor) -> Tensor:
        return self._apply_linears(inputs, layer)

    def apply_dropout(self, inputs: Tensor, rate: float) -> Tensor:
        return nn.functional.dropout(inputs, rate, self.use_dropout)

    def add_and_normalize(
        self, inputs: Tensor, residual: Tensor | None, dropout_rate: float, norm: nn.LayerNorm | None
    ) -> tuple[Tensor, Tensor]:
        total = self.apply_dropout(inputs, dropout_rate)
        total = total if residual is None else residual + total
        if norm is None:
            return total, total
        return total, _LayerNorm.apply(total, *map(self.parameters.get_view, (norm.weight, norm.bias)), norm.eps)

    def compute_attention(self, module: Any, side: Side, inputs: Tensor, memory: Tensor | None) -> Tensor:
        if memory is None:
            projections = [self._apply_linears(inputs, module.q_proj, module.k_proj, module.v_proj)]
        else:
            projections = [
                self._apply_linears(inputs, module.q_proj),
                self._apply_linears(memory, module.k_proj, module.v_proj),
            ]
        dropout_rate = module.dropout_module.p if self.use_dropout else 0.0
        key_side = side if memory is None else Side.SOURCE
        return self.attend_to_keys(projections, side, key_side, module.head_dim, dropout_rate)

    def _get_attention_mask(self, query_side: Side, key_side: Side) -> Tensor:
        """Return the additive (views * rows, 1, row_length, row_length) mask."""
        if (query_side, key_side) not in self._attention_masks:
            starts, ends = get_bounds(self.packed, query_side, key_side).flatten(1, 2)[..., None]
            key_slots = torch.arange(starts.numel(), device=starts.device).view(len(starts), 1, -1)
            is_visible = (starts <= key_slots) & (key_slots < ends)
            is_visible = is_visible.tril() if key_side is Side.TARGET else is_visible
            mask = torch.where(is_visible, 0.0, _MASKED_SCORE).to(self.dtype)
            self._attention_masks[query_side, key_side] = mask[:, None]
        return self._attention_masks[query_side, key_side]

    def attend_to_keys(
        self, projections: list[Tensor], query_side: Side, key_side: Side, head_dim: int, dropout_rate: float
    ) -> Tensor:
        """Return (tokens, embed_dim). `projections` hold the queries, keys and values along dimension 1."""
        embed_dim = sum(projection.size(1) for projection in projections) // 3
        queries, keys, values = (
            part.view(-1, self.packed.size(3), embed_dim // head_dim, head_dim).transpose(1, 2)
            for projection in projections
            for part in projection.split(embed_dim, dim=1)
        )
        mask = self._get_attention_mask(query_side, key_side)
        # cuDNN's kernel would be compiled for each shape.
        backends = [nn.attention.SDPBackend.EFFICIENT_ATTENTION, nn.attention.SDPBackend.MATH]
        with nn.attention.sdpa_kernel(backends):
            output = nn.functional.scaled_dot_product_attention(queries, keys, values, mask, dropout_rate)
        return output.transpose(1, 2).reshape(-1, embed_dim)

    @staticmethod
    def differentiate_logits(
        logits: Tensor, labels: Tensor, label_mask: Tensor, loss_scale: Tensor, options: LossOptions
    ) -> LossTerms:
        """Return the loss of (views, tokens, vocabulary) `logits`, and overwrite them with its scaled gradient."""
        with torch.enable_grad():
            leaf = logits.detach().float().requires_grad_()
            terms = compute_loss_terms(leaf.log_softmax(dim=2), labels.long(), label_mask, options)
            (gradient,) = torch.autograd.grad(terms.total, leaf, loss_scale)
        logits.copy_(gradient)
        return terms._replace(total=terms.total.detach())
