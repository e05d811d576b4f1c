"""Builds in this process what fairseq-train builds from its flags."""

from typing import Any, NamedTuple

import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from fairseq_tgtda.backends.base import TrainingContext
from support.commands import PLUGIN, split_arguments

ODD_SIZES = (
    "--arch transformer --encoder-layers 2 --decoder-layers 3 --encoder-embed-dim 30 --encoder-ffn-embed-dim 37 "
    "--encoder-attention-heads 3 --decoder-attention-heads 5"
)
PRE_NORM = "--encoder-normalize-before --decoder-normalize-before"
TRANSFORMER_VARIANTS = [
    ODD_SIZES,
    f"{ODD_SIZES} {PRE_NORM} --share-all-embeddings --no-scale-embedding",
    f"{ODD_SIZES} {PRE_NORM} --left-pad-source --left-pad-target --sentence-avg",  # --left-pad-source turns it off
    f"{ODD_SIZES} --activation-fn gelu --layernorm-embedding --encoder-learned-pos --decoder-learned-pos",
    f"{ODD_SIZES} --decoder-embed-dim 20 --decoder-output-dim 12 --no-token-positional-embeddings --augment src-da",
    f"--arch transformer --encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 256 {PRE_NORM}",
    "--arch transformer --encoder-layers 2 --decoder-layers 1 --encoder-embed-dim 256 --activation-fn tanh",
]


class Training(NamedTuple):
    task: Any
    model: Any
    criterion: Any
    batch: dict

    @property
    def context(self):
        criterion = self.criterion
        return TrainingContext(self.model, criterion, None, None, criterion.loss_options, criterion.mixed_precision)


def build_training(data, flags, *, dataset_first=False, sentence_count=23):
    """Return the task, a model without dropout, the criterion, and the first sentences as a noisy batch."""
    argv = split_arguments([data, PLUGIN, "--criterion tgtda_cross_entropy --label-smoothing 0.1 --dropout 0", flags])
    cfg = convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_training_parser(), argv))
    torch.manual_seed(1)
    task = tasks.setup_task(cfg.task)
    if dataset_first:
        task.load_dataset("train")
    model, criterion = task.build_model(cfg.model), task.build_criterion(cfg.criterion)
    for weight in model.parameters():
        if weight.ndim == 1:  # zero biases and unit gains would hide mistakes
            weight.data += 0.1 * torch.randn_like(weight)
    if not dataset_first:
        task.load_dataset("train")
    dataset = task.dataset("train")
    return Training(task, model, criterion, dataset.collater([dataset[index] for index in range(sentence_count)]))


def compute_gradients(model, loss):
    """Return a hundredth of `loss` and of its gradients, by name."""
    model.zero_grad()
    (loss / 100).backward()
    gradients = {name: weight.grad.clone() for name, weight in model.named_parameters() if weight.grad is not None}
    return {"loss": loss / 100} | gradients
