"""RNNSearch (Bahdanau, Cho and Bengio 2015): a bidirectional GRU, additive attention and a maxout output layer."""

from argparse import ArgumentParser
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import (
    FairseqEncoder,
    FairseqEncoderDecoderModel,
    FairseqIncrementalDecoder,
    register_model,
    register_model_architecture,
)
from torch import Tensor, nn

from ..utils.matmul import Linear
from .presets import set_defaults

EncoderOutput = dict[str, Tensor]


def _build_embedding(dictionary: Dictionary, embed_dim: int) -> nn.Embedding:
    table = nn.Embedding(len(dictionary), embed_dim, dictionary.pad())
    table.weight.data.mul_(0.1)
    return table


class GatedUnit(nn.Module):
    """Bahdanau's GRU. Its reset gate acts before the recurrent product; torch's acts after."""

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.project = Linear(input_dim, 3 * hidden_dim)  # callers apply it to all steps at once
        self.gates = Linear(hidden_dim, 2 * hidden_dim, bias=False)
        self.proposal = Linear(hidden_dim, hidden_dim, bias=False)
        for square in (*self.gates.weight.data.chunk(2), self.proposal.weight.data):
            nn.init.orthogonal_(square)

    def forward(self, projected: Tensor, state: Tensor) -> Tensor:
        gates, proposal = projected.split(2 * state.size(1), dim=1)
        update, reset = torch.sigmoid(gates + self.gates(state)).chunk(2, dim=1)
        return state + update * (torch.tanh(proposal + self.proposal(reset * state)) - state)


class AdditiveAttention(nn.Module):
    """a_j = softmax_j(v . tanh(W s + U h_j)), and the context is the sum of a_j h_j."""

    def __init__(self, state_dim: int, annotation_dim: int) -> None:
        super().__init__()
        self.query = Linear(state_dim, state_dim, bias=False)
        self.key = Linear(annotation_dim, state_dim)
        self.score = nn.Parameter(torch.randn(state_dim) * 0.01)

    def forward(self, state: Tensor, keys: Tensor, annotations: Tensor, padding_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the context and the weights. `keys` is key(annotations), and `padding_mask` is (batch, source)."""
        energies = (keys + self.query(state)[:, None]).tanh_() @ self.score
        weights = energies.float().masked_fill(padding_mask, -torch.inf).softmax(dim=1).type_as(annotations)
        return (weights[:, None] @ annotations)[:, 0], weights


class RNNSearchEncoder(FairseqEncoder):
    def __init__(self, dictionary: Dictionary, embed_tokens: nn.Embedding, hidden_dim: int, dropout: float) -> None:
        super().__init__(dictionary)
        self.embed_tokens, self.hidden_dim = embed_tokens, hidden_dim
        self.rightward = GatedUnit(embed_tokens.embedding_dim, hidden_dim)
        self.leftward = GatedUnit(embed_tokens.embedding_dim, hidden_dim)
        self.dropout = nn.Dropout(dropout)

    def _compute_states(self, unit: GatedUnit, embedded: Tensor, padding_mask: Tensor) -> Tensor:
        """Return the states of time-major inputs. Padding, on either side, leaves the state unchanged."""
        state, states = embedded.new_zeros(embedded.size(1), self.hidden_dim), []
        for projected, is_padding in zip(unit.project(embedded), padding_mask, strict=True):
            state = torch.where(is_padding[:, None], state, unit(projected, state))
            states.append(state)
        return torch.stack(states)

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None) -> EncoderOutput:
        padding_mask = src_tokens == self.dictionary.pad()
        embedded = self.dropout(self.embed_tokens(src_tokens.T))
        rightward = self._compute_states(self.rightward, embedded, padding_mask.T)
        leftward = self._compute_states(self.leftward, embedded.flip(0), padding_mask.T.flip(0)).flip(0)
        annotations = torch.cat([rightward, leftward], dim=2).transpose(0, 1).contiguous()
        return {"annotations": self.dropout(annotations), "padding_mask": padding_mask, "summary": leftward[0]}

    def reorder_encoder_out(self, encoder_out: EncoderOutput, new_order: Tensor) -> EncoderOutput:
        return {name: value.index_select(0, new_order) for name, value in encoder_out.items()}


class RNNSearchDecoder(FairseqIncrementalDecoder):
    def __init__(
        self, dictionary: Dictionary, embed_tokens: nn.Embedding, hidden_dim: int, maxout: int, dropout: float
    ):
        super().__init__(dictionary)
        self.embed_tokens = embed_tokens
        self.first_state = Linear(hidden_dim, hidden_dim)
        self.attention = AdditiveAttention(hidden_dim, 2 * hidden_dim)
        self.unit = GatedUnit(embed_tokens.embedding_dim, hidden_dim)
        self.project_context = Linear(2 * hidden_dim, 3 * hidden_dim, bias=False)
        self.readout = Linear(hidden_dim + embed_tokens.embedding_dim + 2 * hidden_dim, 2 * maxout)
        self.fc_out = Linear(maxout, len(dictionary))
        self.dropout = nn.Dropout(dropout)

    def extract_features(
        self, prev_output_tokens: Tensor, encoder_out: EncoderOutput, incremental_state: Any = None, **unused: Any
    ) -> tuple[Tensor, dict[str, Any]]:
        annotations, padding_mask = encoder_out["annotations"], encoder_out["padding_mask"]
        cache = self.get_incremental_state(incremental_state, "cache")
        if cache:
            prev_output_tokens, state, keys = prev_output_tokens[:, -1:], cache["state"], cache["keys"]
        else:
            state, keys = torch.tanh(self.first_state(encoder_out["summary"])), self.attention.key(annotations)

        embedded = self.dropout(self.embed_tokens(prev_output_tokens))
        steps = []
        for projected, is_padding in zip(
            self.unit.project(embedded).unbind(1), self.dictionary.pad() == prev_output_tokens.T, strict=True
        ):
            context, weights = self.attention(state, keys, annotations, padding_mask)  # the query is the previous state
            state = torch.where(is_padding[:, None], state, self.unit(projected + self.project_context(context), state))
            steps.append((state, context, weights))
        self.set_incremental_state(incremental_state, "cache", {"state": state, "keys": keys})

        states, contexts, alignment = (torch.stack(values, dim=1) for values in zip(*steps, strict=True))
        maxout_inputs = self.readout(torch.cat([states, embedded, contexts], dim=2))
        return self.dropout(torch.maximum(*maxout_inputs.chunk(2, dim=2))), {"attn": [alignment]}

    def output_layer(self, features: Tensor, **unused: Any) -> Tensor:
        return self.fc_out(features)

    def forward(
        self, prev_output_tokens: Tensor, encoder_out: EncoderOutput, incremental_state: Any = None, **unused: Any
    ) -> tuple[Tensor, dict[str, Any]]:
        features, extra = self.extract_features(prev_output_tokens, encoder_out, incremental_state)
        return self.output_layer(features), extra

    def reorder_incremental_state(self, incremental_state: Any, new_order: Tensor) -> None:
        if cache := self.get_incremental_state(incremental_state, "cache"):
            reordered = {name: value.index_select(0, new_order) for name, value in cache.items()}
            self.set_incremental_state(incremental_state, "cache", reordered)


@register_model("tgtda_rnnsearch")
class RNNSearchModel(FairseqEncoderDecoderModel):
    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        parser.add_argument("--embed-dim", type=int, help="size of the word embeddings (620)")
        parser.add_argument("--hidden-size", type=int, help="size of each GRU and of the attention (1000)")
        parser.add_argument("--maxout-size", type=int, help="maxout units before the output layer (500)")
        parser.add_argument("--dropout", type=float, help="dropout probability (0.3)")
        parser.add_argument("--share-all-embeddings", action="store_true", help="one input table for both languages")

    @classmethod
    def build_model(cls, args: Any, task: Any) -> RNNSearchModel:
        set_rnnsearch_defaults(args)
        source, target = task.source_dictionary, task.target_dictionary
        if args.share_all_embeddings and source != target:
            raise ValueError("--share-all-embeddings requires a joined dictionary")
        source_table = _build_embedding(source, args.embed_dim)
        target_table = source_table if args.share_all_embeddings else _build_embedding(target, args.embed_dim)
        return cls(
            RNNSearchEncoder(source, source_table, args.hidden_size, args.dropout),
            RNNSearchDecoder(target, target_table, args.hidden_size, args.maxout_size, args.dropout),
        )


@register_model_architecture("tgtda_rnnsearch", "tgtda_rnnsearch")
def set_rnnsearch_defaults(args: Any) -> None:
    set_defaults(args, embed_dim=620, hidden_size=1000, maxout_size=500, dropout=0.3, share_all_embeddings=False)
