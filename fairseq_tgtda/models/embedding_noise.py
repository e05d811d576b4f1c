"""Adds a batch's tgt-GN noise to the decoder's input embeddings, on any architecture."""

import copy

from torch import Tensor, nn


def has_embedding_noise(decoder: nn.Module) -> bool:
    """Return True if an `EmbeddingNoise` hook is installed on `decoder`."""
    return hasattr(decoder.embed_tokens, "is_noised")


class EmbeddingNoise:
    """A hook on the decoder's embedding table. It acts while `current` holds (batch, length, embed_dim) noise."""

    def __init__(self, decoder: nn.Module) -> None:
        table = decoder.get_submodule("embed_tokens")
        # The encoder may hold the same module. A copy over the same weights lets the hook see only the decoder's calls.
        decoder_table = copy.deepcopy(table, {id(weight): weight for weight in table.parameters()})
        decoder_table.register_forward_hook(self._add_noise)
        decoder_table.is_noised = True  # type: ignore[assignment]
        decoder.embed_tokens = decoder_table
        self.embed_dim: int = table.embedding_dim  # type: ignore[assignment]
        # A Transformer multiplies the table's output by sqrt(embed_dim); the variance applies after that.
        self._scale = 1 / getattr(decoder, "embed_scale", 1.0)
        self.current: Tensor | None = None

    def _add_noise(self, module: nn.Module, inputs: object, embedded: Tensor) -> Tensor:
        return embedded if self.current is None else embedded.add(self.current.to(embedded), alpha=self._scale)
