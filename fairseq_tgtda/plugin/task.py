"""The task `translation_tgtda`: fairseq's translation task with a noisy training set."""

from argparse import Namespace
from typing import Any

import torch
from fairseq import utils
from fairseq.models import ARCH_CONFIG_REGISTRY, MODEL_DATACLASS_REGISTRY
from fairseq.tasks import FairseqTask, register_task
from fairseq.tasks.translation import TranslationTask
from omegaconf import OmegaConf, open_dict

from ..backends.base import TrainingBackend, TrainingContext
from ..backends.cpu.process import size_kernel_cache
from ..backends.loss import Batch, StepOutput
from ..backends.reference import ReferenceBackend
from ..backends.selection import select_backend
from ..models.embedding_noise import EmbeddingNoise
from . import options
from .augmentation import Augmentation, Layout
from .criterion import TgtDACriterion
from .dataset import NoisyDataset, RandomBatchDataset
from .dictionary import FastDictionary
from .generators import DecodingMixin
from .muon import mark_layer_matrices
from .options import OptionError, TgtDAConfig
from .pair_augmentation import PairAugmentation
from .resume import report_changed_options


def _to_namespace(cfg: Any) -> Any:
    """Architecture functions expect a Namespace: a Hydra config answers None where they would take a default."""
    name = getattr(cfg, "_name", None)
    if not OmegaConf.is_config(cfg) or name not in ARCH_CONFIG_REGISTRY or name in MODEL_DATACLASS_REGISTRY:
        return cfg
    args = Namespace(**{"arch": name, "criterion": None, "base_layers": 0, **cfg})
    ARCH_CONFIG_REGISTRY[name](args)
    with open_dict(cfg):  # so that the checkpoint describes the whole model
        cfg.merge_with(vars(args))
    return args


def _move_batch(batch: Batch, device: torch.device) -> Batch:
    return utils.apply_to_sample(lambda tensor: tensor.to(device), batch)


class NoisyTask(DecodingMixin, FairseqTask):
    """What any task needs whose decoder reads a noisy copy of the target in training (Liu, Li and Gong 2021)."""

    supports_views = True
    backend: TrainingBackend | None = None  # chosen at the first update, when the model is on its device
    _embedding_noise: EmbeddingNoise | None = None
    _epoch_iterator: Any = None  # of the training set

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.layout = Layout()

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        model = super().build_model(_to_namespace(cfg), from_checkpoint)
        mark_layer_matrices(model, vocabulary_sizes={len(self.source_dictionary), len(self.target_dictionary)})
        if "tgt-gn" in options.parse_systems(self.cfg):
            self._embedding_noise = EmbeddingNoise(model.decoder)
            self.layout.noise_embed_dim = self._embedding_noise.embed_dim
        return model

    def build_criterion(self, cfg: Any, *args: Any, **kwargs: Any) -> Any:
        report_changed_options(self.cfg)
        criterion = super().build_criterion(cfg, *args, **kwargs)
        if isinstance(criterion, TgtDACriterion) and criterion.loss_options.consistency_weight:
            self.layout.view_count = 2
        return criterion

    def get_batch_iterator(self, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        iterator = super().get_batch_iterator(dataset, *args, **kwargs)
        if dataset is self.datasets.get(self.cfg.train_subset):
            self._epoch_iterator = iterator
            self._share_packer()
        return iterator

    def _share_packer(self) -> None:
        dataset = self.datasets.get(self.cfg.train_subset)
        if self.backend and self.backend.packer and isinstance(dataset, NoisyDataset):
            dataset.set_packer(self.backend.packer)

    def _get_epoch_progress(self) -> float:
        """Return how many epochs are done once the current batch is."""
        return self._epoch_iterator.epoch - 1 + self._epoch_iterator.iterations_in_epoch / len(self._epoch_iterator)

    def _augment_batch(self, sample: Batch) -> Batch:
        """Return the batch to train on, from the one that the data loader gave."""
        raise NotImplementedError

    def _select_backend(self, model: Any, criterion: Any, optimizer: Any, batch: Batch) -> TrainingBackend:
        if "tgt-gn" in options.parse_systems(self.cfg) and self._embedding_noise is None:
            raise OptionError("augment", self.cfg.augment, "tgt-gn needs a model from this task's build_model")
        arguments = model, criterion, optimizer, super().train_step
        if type(criterion) is not TgtDACriterion or not criterion.allows_fast_path:  # a subclass may compute anything
            return ReferenceBackend(TrainingContext(*arguments))
        return select_backend(TrainingContext(*arguments, criterion.loss_options, criterion.mixed_precision), batch)

    def train_step(
        self, sample: Batch, model: Any, criterion: Any, optimizer: Any, update_num: int, ignore_grad: bool = False
    ) -> StepOutput:
        batch = self._augment_batch(sample)
        if self.backend is None:
            self.backend = self._select_backend(model, criterion, optimizer, batch)
            self._share_packer()
        if self._embedding_noise is None:
            return self.backend.forward_backward(batch, update_num, ignore_grad)
        self._embedding_noise.current = batch.get("embedding_noise")
        try:
            return self.backend.forward_backward(batch, update_num, ignore_grad)
        finally:
            self._embedding_noise.current = None

    def valid_step(self, sample: Batch, model: Any, criterion: Any) -> StepOutput:
        return super().valid_step(sample, model, self.backend.compute_loss if self.backend else criterion)

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        if self.backend:
            self.backend.step_optimizer()
        else:
            super().optimizer_step(optimizer, model, update_num)


@register_task("translation_tgtda", dataclass=TgtDAConfig)
class TgtDATask(NoisyTask, TranslationTask):
    cfg: TgtDAConfig

    @classmethod
    def setup_task(cls, cfg: TgtDAConfig, **kwargs: Any) -> TgtDATask:
        options.check_options(cfg)
        task = super().setup_task(cfg, **kwargs)
        if cfg.both_directions_epochs:
            if task.src_dict != task.tgt_dict:
                problem = "needs one dictionary for both languages (fairseq-preprocess --joined-dictionary)"
                raise OptionError("both_directions_epochs", cfg.both_directions_epochs, problem)
            if cfg.max_source_positions != cfg.max_target_positions or cfg.load_alignments:
                problem = "needs equal --max-source-positions and --max-target-positions, and no --load-alignments"
                raise OptionError("both_directions_epochs", cfg.both_directions_epochs, problem)
        return task

    @classmethod
    def load_dictionary(cls, filename: str) -> FastDictionary:
        return FastDictionary.load(filename)

    def build_augmentation(self) -> Augmentation:
        return Augmentation(self.cfg, self.src_dict, self.tgt_dict, self.layout)

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any) -> None:
        super().load_dataset(split, epoch=epoch, combine=combine, **kwargs)
        # fairseq-generate passes task_cfg; it may decode the training set, as for distillation.
        if split == self.cfg.train_subset and "task_cfg" not in kwargs:
            dataset = self.datasets[split]
            dataset_class = RandomBatchDataset if self.cfg.random_batches else NoisyDataset
            self.datasets[split] = dataset_class(
                dataset, PairAugmentation(self.cfg, dataset), self.build_augmentation()
            )

    def get_batch_iterator(self, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        iterator = super().get_batch_iterator(dataset, *args, **kwargs)
        if isinstance(dataset, NoisyDataset):
            size_kernel_cache(len(iterator))
        return iterator

    def _augment_batch(self, sample: Batch) -> Batch:
        if self._epoch_iterator is None or "pair_ids" not in sample:  # a dummy batch may come from the dev set
            return sample
        dataset, epoch_progress = self._epoch_iterator.dataset, self._get_epoch_progress()
        if not dataset.has_phase_ended(epoch_progress):
            return sample
        batch = dataset.rebuild_batch(sample, epoch_progress)
        return batch if "packed" in batch else _move_batch(batch, sample["id"].device)

    def valid_step(self, sample: Batch, model: Any, criterion: Any) -> StepOutput:
        if "pair_ids" in sample:  # --valid-subset train, or a dummy batch
            clean = self.datasets[self.cfg.train_subset].build_clean_batch(sample)
            sample = _move_batch(clean, next(model.parameters()).device)
        return super().valid_step(sample, model, criterion)
