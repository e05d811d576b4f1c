"""Incremental decoders for a changing set of target prefixes, in which many rows belong to one source."""

import copy
import math
from dataclasses import dataclass
from typing import Any, Protocol

from fairseq.models import FairseqIncrementalDecoder
from fairseq.modules import MultiheadAttention
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from ..backends.coverage import find_unsupported_feature
from ..utils.matmul import matmul_transposed


@dataclass(frozen=True)
class DecodingStep:
    """The prefixes of one step, one a row. The tensors are on the model's device, and of shape (rows,) unless noted."""

    index: int
    prefixes: Tensor  # (rows, index + 1), beginning with the end-of-sentence token
    parent_rows: Tensor  # the previous step's row that each prefix extends
    moved_rows: Tensor  # (moved,): the rows that differ from their parent's row
    sentences: Tensor  # each prefix's source
    ranks: Tensor  # each prefix's index among the prefixes of its source
    rank_count: int


class PrefixDecoder(Protocol):
    def decode_step(self, step: DecodingStep) -> Tensor:
        """Return the state (rows, dim) from which each prefix's next token is predicted."""

    def compute_logits(self, states: Tensor) -> Tensor:
        """Return (rows, vocabulary) unnormalized log-probabilities for some rows of `decode_step`'s result."""


class GenericPrefixDecoder:
    """Decodes with any fairseq model, whose caches are copied whole at each step."""

    def __init__(self, model: Any, encoder_out: Any) -> None:
        self._model, self._encoder_out = model, encoder_out
        self._state: dict[str, Any] = {}
        self._attentions = [module for module in model.decoder.modules() if isinstance(module, MultiheadAttention)]

    def _reorder_state(self, parent_rows: Tensor) -> None:
        """Cross-attention's own reordering assumes beams, in which a row stays with its source, so it is bypassed."""
        caches = [each._get_input_buffer(self._state) for each in self._attentions if each.encoder_decoder_attention]
        reordered = [
            {name: value.index_select(0, parent_rows) for name, value in cache.items() if value is not None}
            for cache in caches
        ]
        for cache in caches:
            cache.clear()
        self._model.decoder.reorder_incremental_state_scripting(self._state, parent_rows)
        for cache, entries in zip(caches, reordered, strict=True):
            cache.update(entries)

    def decode_step(self, step: DecodingStep) -> Tensor:
        decoder, options = self._model.decoder, {}
        self._encoder_out = self._model.encoder.reorder_encoder_out(self._encoder_out, step.parent_rows)
        if isinstance(decoder, FairseqIncrementalDecoder):
            self._reorder_state(step.parent_rows)
            options["incremental_state"] = self._state
        output, *extra = decoder(step.prefixes, encoder_out=self._encoder_out, **options)
        return self._model.get_normalized_probs((output[:, -1:], *extra), log_probs=True, sample=None)[:, 0]

    def compute_logits(self, states: Tensor) -> Tensor:
        return states


class _StepAttention(nn.Module):
    """Replaces a layer's `attention` for one batch. It computes the same function on the same parameters."""

    step: DecodingStep

    def __init__(self, attention: MultiheadAttention) -> None:
        super().__init__()
        self.attention, self.head_shape = attention, (attention.num_heads, attention.head_dim)

    def _get_input_buffer(self, incremental_state: Any) -> None:
        """fairseq's decoder layer calls this, and uses the result only for --cross-self-attention."""

    def attend(self, inputs: Tensor, queries: Tensor) -> Tensor:
        """Return (rows, heads, head_dim) for `inputs` (rows, embed_dim) and their `queries` (rows, heads, head_dim)."""
        raise NotImplementedError

    def forward(self, query: Tensor, **unused: Any) -> tuple[Tensor, None]:
        outputs = self.attend(query[0], self.attention.q_proj(query[0]).unflatten(1, self.head_shape))
        return self.attention.out_proj(outputs.flatten(1))[None], None


class _CachedSelfAttention(_StepAttention):
    """Keeps keys and values in place, and copies only those of the rows that moved."""

    def __init__(self, attention: MultiheadAttention, max_rows: int, max_steps: int) -> None:
        super().__init__(attention)
        self.cache = attention.q_proj.weight.new_empty(max_rows, max_steps, 2, *self.head_shape)

    def attend(self, inputs: Tensor, queries: Tensor) -> Tensor:
        step, row_count = self.step, len(inputs)
        history = self.cache[:, : step.index]
        history.index_copy_(0, step.moved_rows, history.index_select(0, step.parent_rows[step.moved_rows]))
        cache = self.cache[:row_count, : step.index + 1]
        cache[:, -1, 0] = self.attention.k_proj(inputs).view_as(queries)
        cache[:, -1, 1] = self.attention.v_proj(inputs).view_as(queries)
        keys, values = cache.permute(2, 0, 3, 1, 4)  # each (rows, heads, steps, head_dim)
        return scaled_dot_product_attention(queries[:, :, None], keys, values)[:, :, 0]


class _SharedCrossAttention(_StepAttention):
    """Projects each source's keys and values once, for all of its prefixes."""

    def __init__(self, attention: MultiheadAttention, encoder_out: dict[str, list[Tensor]]) -> None:
        super().__init__(attention)
        memory, padding_mask = encoder_out["encoder_out"][0], encoder_out["encoder_padding_mask"][0]
        self.keys, self.values = (  # each (sentences, heads, length, head_dim)
            project(memory).unflatten(2, self.head_shape).permute(1, 2, 0, 3).contiguous()
            for project in (attention.k_proj, attention.v_proj)
        )
        self.mask = memory.new_zeros(padding_mask.shape).masked_fill(padding_mask, -math.inf)[:, None, None]

    def attend(self, inputs: Tensor, queries: Tensor) -> Tensor:
        step = self.step
        slots = step.sentences * step.rank_count + step.ranks
        padded = queries.new_zeros(len(self.keys), step.rank_count, *self.head_shape)
        padded.flatten(0, 1).index_copy_(0, slots, queries)
        outputs = scaled_dot_product_attention(padded.transpose(1, 2), self.keys, self.values, self.mask)
        return outputs.transpose(1, 2).flatten(0, 1).index_select(0, slots)


def _replace_children(module: Any, **children: nn.Module) -> Any:
    """Return a copy of `module` that shares its parameters and has these `children`."""
    result = copy.copy(module)
    result._modules = {**module._modules, **children}
    return result


class TransformerPrefixDecoder:
    """Runs fairseq's own Transformer decoder, with attention modules that copy and project much less."""

    def __init__(self, model: Any, encoder_out: Any, max_rows: int, max_steps: int) -> None:
        layers = [
            _replace_children(
                layer,
                self_attn=_CachedSelfAttention(layer.self_attn, max_rows, max_steps),
                encoder_attn=_SharedCrossAttention(layer.encoder_attn, encoder_out),
            )
            for layer in model.decoder.layers
        ]
        self._decoder = _replace_children(model.decoder, layers=nn.ModuleList(layers))
        self._encoder_out = encoder_out

    def decode_step(self, step: DecodingStep) -> Tensor:
        for layer in self._decoder.layers:
            layer.self_attn.step = layer.encoder_attn.step = step
        features, _ = self._decoder.extract_features(step.prefixes, self._encoder_out, incremental_state={})
        return features[:, 0]

    def compute_logits(self, states: Tensor) -> Tensor:
        projection = self._decoder.output_projection
        return matmul_transposed(states, projection.weight, projection.bias)


def build_prefix_decoder(model: Any, net_input: dict[str, Tensor], max_rows: int, max_steps: int) -> PrefixDecoder:
    """Encode `net_input`, and return a decoder for at most `max_rows` prefixes and `max_steps` steps."""
    encoder_out = model.encoder.forward_torchscript(net_input)
    if find_unsupported_feature(model) is None and model.decoder.adaptive_softmax is None:
        return TransformerPrefixDecoder(model, encoder_out, max_rows, max_steps)
    return GenericPrefixDecoder(model, encoder_out)
