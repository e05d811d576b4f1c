"""Converts settings and weights between fairseq's Transformer and transformers' M2M-100, mBART and BART.

The three differ in where they normalize and in their positional embeddings. All use fairseq's parameter names.
"""

import re
from collections.abc import Mapping
from typing import Any

lazy import torch

from ..errors import UserError, format_flag

type Weights = dict[str, torch.Tensor]

MAX_POSITIONS = 1024
_POSITION_OFFSET = 2  # both libraries number positions from the padding index + 1
_STACKS = ("encoder", "decoder")
_LAYOUT_SETTINGS = (
    *("encoder_normalize_before", "decoder_normalize_before"),
    *("encoder_learned_pos", "decoder_learned_pos", "layernorm_embedding"),
)
# The values of _LAYOUT_SETTINGS, by transformers' `model_type`. NLLB's is m2m_100.
LAYOUTS = {
    "m2m_100": (True, True, False, False, False),
    "mbart": (True, True, True, True, True),
    "bart": (False, False, True, True, True),
}
_ACTIVATIONS = ("relu", "gelu")  # the same function in both libraries
_CONFIG_NAMES = {
    **{f"{stack}_{name}": f"{stack}_{name}" for stack in _STACKS for name in ("layers", "attention_heads")},
    **{f"{stack}_ffn_embed_dim": f"{stack}_ffn_dim" for stack in _STACKS},
    **{f"{stack}_embed_dim": "d_model" for stack in _STACKS},
    **{name: name for name in ("dropout", "attention_dropout", "activation_dropout")},
    "activation_fn": "activation_function",
}
EMBEDDING_NAMES = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "decoder.output_projection.weight")
_SHARED_PARAMETER = re.compile(r"(en|de)coder\.(layers\.|layer_norm\.|layernorm_embedding\.|embed_positions\.weight)")


def convert_config_to_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of fairseq's `transformer` that compute the model of transformers' `config`."""
    settings = {name: config[key] for name, key in _CONFIG_NAMES.items()}
    settings |= dict(zip(_LAYOUT_SETTINGS, LAYOUTS[config["model_type"]], strict=True))
    if settings["activation_fn"] not in _ACTIVATIONS:
        raise UserError(f"the model's activation_function is {settings['activation_fn']!r}: must be relu or gelu")
    if settings["encoder_learned_pos"] and config["max_position_embeddings"] < MAX_POSITIONS:
        raise UserError(f"the model has {config['max_position_embeddings']} positions: must be {MAX_POSITIONS} or more")
    if not config.get("tie_word_embeddings", True):
        raise UserError("the model has tie_word_embeddings=false: its input and output embeddings must be one matrix")
    return settings | {"no_scale_embedding": not config["scale_embedding"], "share_all_embeddings": True}


def convert_settings_to_config(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return transformers' configuration, without its vocabulary, for the `settings` of a fairseq Transformer."""
    layout = tuple(bool(settings.get(name)) for name in _LAYOUT_SETTINGS)
    model_type = next((name for name in LAYOUTS if LAYOUTS[name] == layout), None)
    if model_type is None:
        flags = [format_flag(name) for name in _LAYOUT_SETTINGS if settings.get(name)]
        description = " ".join(flags) or "post-norm layers and sinusoidal positions"
        raise UserError(f"M2M-100, mBART and BART cannot express a Transformer with {description}")
    if settings["activation_fn"] not in _ACTIVATIONS:
        raise UserError(f"--format transformers needs --activation-fn relu or gelu, not {settings['activation_fn']}")
    if settings["encoder_embed_dim"] != settings["decoder_embed_dim"] or settings.get("no_token_positional_embeddings"):
        raise UserError("--format transformers needs positional embeddings, and one embed_dim for encoder and decoder")
    return {key: settings[name] for name, key in _CONFIG_NAMES.items()} | {
        "model_type": model_type,
        "scale_embedding": not settings.get("no_scale_embedding"),
        "tie_word_embeddings": bool(settings.get("share_all_embeddings")),
        "max_position_embeddings": settings.get("max_source_positions") or MAX_POSITIONS,
        "encoder_layerdrop": 0.0,
        "decoder_layerdrop": 0.0,
    }


def convert_weights_to_fairseq(weights: Weights, embeddings: torch.Tensor) -> Weights:
    """Return fairseq's state dictionary for transformers' `weights`, with `embeddings` (vocabulary, embed_dim)."""
    if "final_logits_bias" in weights and weights["final_logits_bias"].any():
        raise UserError("the model's final_logits_bias is not zero, and fairseq's Transformer has no output bias")
    result = dict.fromkeys(EMBEDDING_NAMES, embeddings)
    for full_name, value in weights.items():
        if _SHARED_PARAMETER.match(name := full_name.removeprefix("model.")):
            result[name] = value[: MAX_POSITIONS + _POSITION_OFFSET].clone() if "embed_positions" in name else value
    # fairseq removes the final layer norm of a checkpoint that has no version.
    return result | {f"{stack}.version": torch.tensor([3.0]) for stack in _STACKS}


def convert_weights_to_transformers(weights: Weights) -> Weights:
    """Return transformers' state dictionary for the `weights` of a fairseq Transformer."""
    result = {f"model.{name}": value for name, value in weights.items() if _SHARED_PARAMETER.match(name)}
    encoder_input, decoder_input, output = (weights[name] for name in EMBEDDING_NAMES)
    return result | {
        "model.shared.weight": encoder_input,
        "model.encoder.embed_tokens.weight": encoder_input,
        "model.decoder.embed_tokens.weight": decoder_input,
        "lm_head.weight": output,
    }
