"""The backend for CPUs. It covers fairseq's Transformer, and gives recurrent models the chunked loss."""

import logging
from functools import cached_property
from typing import Any

import torch
from fairseq.models.lstm import LSTMModel
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from ...models.embedding_noise import has_embedding_noise
from ...models.rnnsearch import RNNSearchModel
from ...utils.hardware import has_bfloat16
from ..base import TrainingContext
from ..coverage import find_unsupported_feature, is_stock_transformer
from ..loss import Batch, InputState, LossTerms, StepOutput, build_step_output, get_input_states, sum_loss_terms
from ..reference import ReferenceBackend
from ..transformer import compute_features
from .adam import is_plain_adam, step_fused_adam
from .kernels import CpuKernels
from .loss import compute_chunked_loss
from .process import configure_process
from .workers import WorkerPool, choose_worker_count

logger = logging.getLogger(__name__)


class CpuBackend(ReferenceBackend):
    def __init__(self, context: TrainingContext, worker_count: int = 1) -> None:
        super().__init__(context)
        self._model, self._worker_count = context.model, worker_count
        self._dtype = torch.bfloat16 if context.mixed_precision and has_bfloat16("cpu") else torch.float32

    @classmethod
    def get_unsupported_reason(cls, context: TrainingContext) -> str | None:
        model = context.model
        if (dtype := next(model.parameters()).dtype) is not torch.float32:
            return f"weights in {dtype}"
        if type(model) not in (LSTMModel, RNNSearchModel):
            return find_unsupported_feature(model)
        return None if getattr(model.decoder, "adaptive_softmax", None) is None else "--adaptive-softmax-cutoff"

    @classmethod
    def start(cls, context: TrainingContext, batch: Batch) -> CpuBackend:
        configure_process()
        model = context.model
        # Ranks already divide the batches, and tgt-gn's hook reads this process's memory.
        can_shard = (
            context.ddp_wrapper is None and is_stock_transformer(model) and not has_embedding_noise(model.decoder)
        )
        backend = cls(context, choose_worker_count(model) if can_shard else 1)
        processes = f", on {backend._worker_count} processes" if backend._worker_count > 1 else ""
        precision = str(backend._dtype).removeprefix("torch.")
        if context.mixed_precision and backend._dtype is torch.float32:
            precision += ": this CPU has no bfloat16"
        logger.info("fast path on%s, in %s", processes, precision)
        return backend

    @cached_property
    def _worker_pool(self) -> WorkerPool:
        return WorkerPool(self._model, self._compute_terms, self._worker_count)

    def _compute_terms(self, inputs: dict[str, Tensor], token_indices: Tensor, labels: Tensor) -> LossTerms:
        """Return the loss at (views, tokens) `token_indices` of the flattened target, for (tokens,) `labels`."""
        model, decoder = self._model, self._model.decoder
        source, previous = inputs["src_tokens"], inputs["prev_output_tokens"]
        dtype = self._dtype if model.training else torch.float32  # validation selects checkpoints
        if is_stock_transformer(model):
            features = compute_features(model, CpuKernels(model, source, previous, dtype))
            token_indices = (previous != decoder.padding_idx).flatten().cumsum(0)[token_indices] - 1
            projection = decoder.output_projection
        else:
            encoded = model.encoder(source, src_lengths=inputs["src_lengths"])
            features = decoder.extract_features(previous, encoded)[0].flatten(0, 1).to(dtype)
            projection = getattr(decoder, "fc_out", decoder.embed_tokens)
        features = features.index_select(0, token_indices.flatten()).unflatten(0, token_indices.shape)
        bias = getattr(projection, "bias", None)
        return compute_chunked_loss(features, projection.weight, bias, labels, self.context.loss_options)

    def _dispatch_terms(self, *arguments: Any) -> LossTerms:
        if self._worker_count > 1 and self._model.training and torch.is_grad_enabled():
            return self._worker_pool(*arguments)
        if not isinstance(wrapper := self.context.ddp_wrapper, DistributedDataParallel):
            return self._compute_terms(*arguments)
        self._model.forward = self._compute_terms  # torch's DDP reduces only the gradients of its own forward call
        try:
            return wrapper(*arguments)
        finally:
            del self._model.forward

    def compute_loss(self, model: Any, batch: Batch) -> StepOutput:
        options, view_count = self.context.loss_options, batch.get("views", 1)
        input_states = get_input_states(batch, self.context.criterion.padding_idx, options.ignore_prefix_size)
        has_label = input_states != InputState.NO_LABEL
        indices = torch.arange(has_label.numel()).view_as(has_label)
        token_indices = torch.stack(
            [indices[view::view_count][has_label[view::view_count]] for view in range(view_count)]
        )
        terms = self._dispatch_terms(batch["net_input"], token_indices, batch["target"].flatten()[token_indices[0]])
        sums = sum_loss_terms(terms, input_states.flatten()[token_indices])
        return build_step_output(terms.total, sums, batch, options)

    def step_optimizer(self) -> None:
        if is_plain_adam(self.context.optimizer):
            step_fused_adam(self.context.optimizer)
        else:
            super().step_optimizer()
