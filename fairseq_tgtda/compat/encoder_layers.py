"""Disables 0.12.2's fused encoder layer, which main no longer has."""

import functools
import re
from typing import Any

import torch

from .checkpoints import ENCODER_COPIES


def patch_fused_encoder_layer() -> None:
    """0.12.2 decodes post-norm models with a private torch kernel whose arguments have since changed.

    Its layers keep copies of their weights for that kernel, and later versions refuse a checkpoint that has them.
    """
    from fairseq.modules.transformer_layer import TransformerEncoderLayerBase

    def load(self: Any, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        for name in ENCODER_COPIES:
            state_dict.pop(prefix + name, None)
            if hasattr(self, name):
                state_dict[prefix + name] = getattr(self, name).data
        torch.nn.Module._load_from_state_dict(self, state_dict, prefix, *args)

    TransformerEncoderLayerBase.can_use_fastpath = property(lambda self: False, lambda self, value: None)
    TransformerEncoderLayerBase._load_from_state_dict = load


def patch_torch_version_parsing() -> None:
    """The layer reads torch's version as three integers, which NVIDIA's 2.9.0a0+50eac811a6.nv25.09 is not."""
    from fairseq.modules.transformer_layer import TransformerEncoderLayerBase

    original = TransformerEncoderLayerBase.__init__

    @functools.wraps(original)
    def init(*args: Any, **kwargs: Any) -> None:
        version = torch.__version__
        torch.__version__ = type(version)(".".join(re.findall(r"\d+", version)[:3]))
        try:
            original(*args, **kwargs)
        finally:
            torch.__version__ = version

    TransformerEncoderLayerBase.__init__ = init
