"""Which of fairseq's Transformers `transformer.compute_features` computes."""

from functools import reduce
from typing import Any

from fairseq.models.transformer import (
    TransformerDecoderBase,
    TransformerEncoderBase,
    TransformerModel,
    TransformerModelBase,
)

_UNSUPPORTED_OPTIONS = (
    "adaptive_input",
    "adaptive_softmax_cutoff",
    "base_layers",
    "checkpoint_activations",
    "cross_self_attention",
    "decoder.layerdrop",
    "decoder.xformers_att_config",
    "encoder.layerdrop",
    "encoder.xformers_att_config",
    "no_cross_attention",
    "quant_noise.pq",
    "quant_noise.scalar",
)
_NORMFORMER_MODULES = ("attn_ln", "c_attn", "ffn_layernorm", "w_resid")


def is_stock_transformer(model: Any) -> bool:
    """Return True if `model` is built from fairseq's own classes. A subclass may compute anything."""
    return (
        type(model) in (TransformerModel, TransformerModelBase)
        and type(model.encoder).__module__ == TransformerEncoderBase.__module__
        and type(model.decoder).__module__ == TransformerDecoderBase.__module__
    )


def find_unsupported_feature(model: Any) -> str | None:
    """Return the class or option that makes `model` something other than a plain Transformer, or None."""
    if not is_stock_transformer(model):
        return type(model).__name__
    for name in _UNSUPPORTED_OPTIONS:
        if reduce(lambda config, key: getattr(config, key, None), name.split("."), model.cfg):
            return "--" + name.replace(".", "-").replace("_", "-")
    if any(getattr(layer, name, None) is not None for layer in model.decoder.layers for name in _NORMFORMER_MODULES):
        return "NormFormer scaling"
    return None
