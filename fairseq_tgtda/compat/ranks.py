"""Lets several ranks train and resume, on either DDP backend and on CPUs too."""

import importlib
from argparse import Namespace
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from .checkpoints import ENCODER_COPIES
from .launch import is_cpu_run


def patch_distributed_options() -> None:
    from fairseq.dataclass.utils import convert_namespace_to_omegaconf
    from fairseq.distributed import utils

    original = utils.distributed_init

    def distributed_init(cfg: Any) -> int:
        cfg = convert_namespace_to_omegaconf(cfg) if isinstance(cfg, Namespace) else cfg
        if is_cpu_run(cfg) and cfg.distributed_training.distributed_backend == "nccl":
            cfg.distributed_training.distributed_backend = "gloo"
        # Rank 0 would send objects that the safe loader refuses. fairseq needs every rank to see the file in any case.
        cfg.checkpoint.load_checkpoint_on_all_dp_ranks = True
        return original(cfg)

    utils.distributed_init = distributed_init


class _DistributedDataParallel(DistributedDataParallel):
    def __init__(self, module: torch.nn.Module, **options: Any) -> None:
        from fairseq.modules.transformer_layer import TransformerEncoderLayerBase

        if next(module.parameters()).is_cpu:
            options.update(device_ids=None, output_device=None)
        # DDP would wait for the gradients of 0.12.2's unused weight copies. They are hidden from it alone, because
        # the optimizer's state in a checkpoint is a list that has entries for them.
        unused = [
            weight
            for layer in module.modules()
            if isinstance(layer, TransformerEncoderLayerBase)
            for name, weight in layer.named_parameters(recurse=False)
            if name in ENCODER_COPIES and weight.requires_grad
        ]
        for weight in unused:
            weight.requires_grad = False
        super().__init__(module, **options)
        for weight in unused:
            weight.requires_grad = True


def patch_default_ddp() -> None:
    wrappers = importlib.import_module("fairseq.models.distributed_fairseq_model")
    vars(wrappers)["DistributedDataParallel"] = _DistributedDataParallel
