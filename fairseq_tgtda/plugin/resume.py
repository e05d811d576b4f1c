"""Reports noise options that differ from those of the checkpoint being resumed, which fairseq does not notice."""

import dataclasses
import logging
from argparse import Namespace
from pathlib import Path

import torch

from ..errors import format_flag
from .options import TgtDAConfig

logger = logging.getLogger(__name__)
_NOISE_OPTIONS = [
    field.name
    for field in dataclasses.fields(TgtDAConfig)
    if field.name.startswith(("augment", "noise_", "both_directions", "join_", "concat_", "seed"))
]


def report_changed_options(cfg: TgtDAConfig | Namespace) -> None:
    """Log a warning if the checkpoint that fairseq is about to load has other noise options than `cfg`."""
    last = "checkpoint_last.pt"
    path = Path(cfg.save_dir, last) if cfg.restore_file == last else Path(cfg.restore_file)
    if not path.is_file():
        return
    saved = (torch.load(path, map_location="meta", weights_only=True).get("cfg") or {}).get("task") or {}
    saved = vars(saved) if isinstance(saved, Namespace) else saved  # a task without a dataclass saves its arguments
    if "augment" not in saved:
        saved = {"augment": "none"}
    changes = [
        f"{format_flag(name)} was {saved[name]}, is now {getattr(cfg, name)}"
        for name in _NOISE_OPTIONS
        if name in saved and hasattr(cfg, name) and saved[name] != getattr(cfg, name)
    ]
    if changes:
        logger.warning("noise options differ from those that %s was trained with: %s", path, "; ".join(changes))
