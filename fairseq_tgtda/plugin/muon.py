"""The optimizer `tgtda_muon`: Muon on the layers' matrices, and torch's AdamW on everything else."""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, List  # noqa: UP035 - fairseq knows only this spelling

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from omegaconf import II

from ..backends.muon import MuonWithAdamW
from .options import OptionError, define_option


def mark_layer_matrices(model: torch.nn.Module, vocabulary_sizes: Collection[int]) -> None:
    """Set `layer_matrix` on each matrix but embeddings and the output projection. An optimizer gets bare tensors."""
    tables = {module.weight for module in model.modules() if isinstance(module, torch.nn.Embedding)}
    for name, weight in model.named_parameters():
        is_matrix = weight.ndim == 2 and weight not in tables
        is_output_projection = is_matrix and len(weight) in vocabulary_sizes and ".layers." not in name
        weight.layer_matrix = is_matrix and not is_output_projection  # type: ignore[attr-defined]


@dataclass
class MuonConfig(FairseqDataclass):
    muon_momentum: float = define_option(0.95, "Muon's momentum")
    weight_decay: float = define_option(0.0, "decoupled weight decay")
    adam_betas: str = define_option("(0.9, 0.98)", "betas of the AdamW that trains embeddings, biases and norms")
    lr: List[float] = II("optimization.lr")  # noqa: UP006


@register_optimizer("tgtda_muon", dataclass=MuonConfig)
class FairseqMuon(FairseqOptimizer):
    needs_separate_parameters = True  # compat.precision reads this

    def __init__(self, cfg: MuonConfig, params: list[torch.nn.Parameter]) -> None:
        super().__init__(cfg)
        matrices = [parameter for parameter in params if getattr(parameter, "layer_matrix", False)]
        others = [parameter for parameter in params if not getattr(parameter, "layer_matrix", False)]
        if not matrices:
            raise OptionError("optimizer", "tgtda_muon", "needs --task translation_tgtda")
        self._optimizer = MuonWithAdamW(
            # Scaled to Adam's update size, so that one --lr serves both.
            torch.optim.Muon(
                matrices, momentum=cfg.muon_momentum, adjust_lr_fn="match_rms_adamw", **self.optimizer_config
            ),
            torch.optim.AdamW(others, betas=ast.literal_eval(cfg.adam_betas), fused=True, **self.optimizer_config),
        )

    @property
    def optimizer_config(self) -> dict[str, Any]:
        return {"lr": self.cfg.lr[0], "weight_decay": self.cfg.weight_decay}
