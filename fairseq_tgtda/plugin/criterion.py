"""The criterion `tgtda_cross_entropy`: the paper's loss over the whole clean target, and what it logs."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from fairseq import utils
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.criterions.label_smoothed_cross_entropy import (
    LabelSmoothedCrossEntropyCriterion,
    LabelSmoothedCrossEntropyCriterionConfig,
)
from fairseq.logging import metrics

from ..backends.loss import Batch, LossOptions, StepOutput, compute_reference_loss
from .options import OptionError, check_range, define_option


class _Ratio(NamedTuple):
    """A logged metric that is the ratio of two sums of the logging outputs."""

    name: str
    numerator: str
    denominator: str
    unit: float = 1


_BITS = 1 / math.log(2)
_RATIOS = (
    _Ratio("noise_rate", "tgt_selected", "tgt_ordinary"),
    _Ratio("src_noise_rate", "src_selected", "src_ordinary"),
    _Ratio("nll_noised", "nll_noised", "noised_inputs", _BITS),
    _Ratio("nll_clean", "nll_clean", "clean_inputs", _BITS),
    _Ratio("kl", "divergence", "paired_tokens", _BITS),
)


@dataclass
class TgtDACriterionConfig(LabelSmoothedCrossEntropyCriterionConfig):
    consistency_weight: float = define_option(
        0.0, "above 0, train on two views of a sentence, with this weight on their KL"
    )
    cpu_bf16: bool = field(
        default=False,
        metadata={
            "help": "compute in bfloat16 on a device that has it, or else in float16 on a GPU; weights stay float32",
            "argparse_alias": "--mixed-precision",
        },
    )
    no_fast_path: bool = define_option(False, "use fairseq's own forward pass, loss and optimizer step")


@register_criterion("tgtda_cross_entropy", dataclass=TgtDACriterionConfig)
class TgtDACriterion(FairseqCriterion):
    """`forward` is the reference. The task's backend computes the same loss faster, from `loss_options`."""

    def __init__(self, cfg: TgtDACriterionConfig, task: Any) -> None:
        super().__init__(task)
        check_range(cfg, "label_smoothing", 0, 1)
        check_range(cfg, "consistency_weight", 0)
        check_range(cfg, "ignore_prefix_size", 0)
        if cfg.consistency_weight and not getattr(task, "supports_views", False):
            raise OptionError("consistency_weight", cfg.consistency_weight, "needs --task translation_tgtda")
        self.loss_options = LossOptions(**{each.name: getattr(cfg, each.name) for each in fields(LossOptions)})
        self.mixed_precision, self.allows_fast_path = cfg.cpu_bf16, not cfg.no_fast_path

    def forward(self, model: Any, sample: Batch, reduce: bool = True) -> StepOutput:
        return compute_reference_loss(model, sample, self.padding_idx, self.loss_options)

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, Any]]) -> None:
        LabelSmoothedCrossEntropyCriterion.reduce_metrics(logging_outputs)
        for ratio in _RATIOS:
            if count := utils.item(sum(output.get(ratio.denominator, 0) for output in logging_outputs)):
                total = utils.item(sum(output[ratio.numerator] for output in logging_outputs))
                metrics.log_scalar(ratio.name, ratio.unit * total / count, count, round=3)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
