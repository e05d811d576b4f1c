"""Sizes of fairseq's own Transformer and LSTM. A flag on the command line overrides any of them."""

from typing import Any

from fairseq.models import lstm, register_model_architecture, transformer


def set_defaults(args: Any, **defaults: object) -> None:
    """Set each attribute of `args` that is missing or None."""
    for name, value in defaults.items():
        if getattr(args, name, None) is None:
            setattr(args, name, value)


def _set_pre_norm_defaults(args: Any, *, layers: int, embed_dim: int, ffn_dim: int, heads: int) -> None:
    set_defaults(
        args, encoder_embed_dim=embed_dim, encoder_ffn_embed_dim=ffn_dim, share_decoder_input_output_embed=True
    )
    set_defaults(args, encoder_layers=layers, encoder_attention_heads=heads, encoder_normalize_before=True)
    set_defaults(args, decoder_layers=layers, decoder_attention_heads=heads, decoder_normalize_before=True)
    transformer.base_architecture(args)


@register_model_architecture("transformer", "tgtda_transformer_base")
def set_base_defaults(args: Any) -> None:
    set_defaults(args, dropout=0.1, attention_dropout=0.1)
    _set_pre_norm_defaults(args, layers=6, embed_dim=512, ffn_dim=2048, heads=8)


@register_model_architecture("transformer", "tgtda_transformer_tiny")
def set_tiny_defaults(args: Any) -> None:
    set_defaults(args, dropout=0.3)
    _set_pre_norm_defaults(args, layers=4, embed_dim=128, ffn_dim=256, heads=4)


@register_model_architecture("lstm", "tgtda_lstm_attention")
def set_lstm_defaults(args: Any) -> None:
    set_defaults(args, dropout=0.3, encoder_embed_dim=1000, encoder_bidirectional=True)
    set_defaults(args, decoder_embed_dim=args.encoder_embed_dim, decoder_out_embed_dim=args.encoder_embed_dim)
    lstm.base_architecture(args)
