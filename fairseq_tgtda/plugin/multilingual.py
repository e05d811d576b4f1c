"""The task `translation_multi_tgtda`: fairseq's `translation_multi_simple_epoch` with the same noise."""

from argparse import ArgumentParser
from functools import cached_property
from typing import Any

from fairseq import utils
from fairseq.data.multilingual.multilingual_utils import get_lang_tok
from fairseq.dataclass.utils import gen_parser_from_dataclass
from fairseq.tasks import register_task
from fairseq.tasks.translation_multi_simple_epoch import TranslationMultiSimpleEpochTask

from ..backends.loss import Batch
from . import options
from .augmentation import Augmentation
from .task import NoisyTask


@register_task("translation_multi_tgtda")
class MultilingualTgtDATask(NoisyTask, TranslationMultiSimpleEpochTask):
    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        TranslationMultiSimpleEpochTask.add_args(parser)
        gen_parser_from_dataclass(parser, options.NoiseConfig())

    def __init__(self, args: Any, *more: Any) -> None:
        options.check_noise(args)
        super().__init__(args, *more)
        self.cfg = args

    @cached_property
    def _augmentation(self) -> Augmentation:
        style, specs = self.args.lang_tok_style, self.args.langtoks_specs
        tags = {"<mask>", *(get_lang_tok(language, style, spec) for language in self.langs for spec in specs)}
        return Augmentation(self.cfg, self.source_dictionary, self.target_dictionary, self.layout, tags)

    def _augment_batch(self, sample: Batch) -> Batch:
        """Here and not in a dataset, since this task's datasets are sampled anew each epoch."""
        noisy = self._augmentation(utils.move_to_cpu(sample), self._epoch_iterator.epoch, self._get_epoch_progress())
        return utils.apply_to_sample(lambda tensor: tensor.to(sample["id"].device), noisy)
