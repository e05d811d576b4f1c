"""The backend for NVIDIA GPUs: packed batches, mixed precision, and CUDA graphs for the pass and for the update."""

import logging
from typing import Any

import torch
from fairseq import utils
from fairseq.optim import AMPOptimizer, FairseqBMUF, MemoryEfficientFP16Optimizer
from torch import Tensor

from ...compat.trainer import patch_update_seed, redirect_gradient_methods, skip_repeated_train_calls
from ...utils.hardware import has_bfloat16
from ..base import TrainingBackend, TrainingContext
from ..coverage import find_unsupported_feature
from ..loss import Batch, LossSums, StepOutput, build_step_output
from .fused.kernels import FusedKernels
from .graphs import GraphedFunction
from .kernels import TorchKernels
from .optimizer import FlatOptimizer
from .parameters import FlatParameters, list_trained_parameters
from .step import PackedStep
from .verification import verify_gradients, verify_replays

logger = logging.getLogger(__name__)


def choose_dtype(context: TrainingContext) -> torch.dtype:
    """Return the compute precision: the model's under `--fp16` and `--bf16`, and the GPU's best under `--amp`."""
    weight = next(context.model.parameters())
    if weight.dtype == torch.float32 and (context.mixed_precision or isinstance(context.optimizer, AMPOptimizer)):
        return torch.bfloat16 if has_bfloat16(weight.device) else torch.float16
    return weight.dtype


def _get_host_tensors(packed_batch: Batch) -> list[Tensor]:
    return [torch.from_numpy(packed_batch[key]) for key in ("packed", "packed_noise") if key in packed_batch]


class CudaBackend(TrainingBackend):
    kernel_classes: tuple[type[TorchKernels], ...] = (FusedKernels, TorchKernels)  # the fastest first

    def __init__(self, context: TrainingContext, step: PackedStep, run_step: GraphedFunction) -> None:
        super().__init__(context)
        self._step, self._run_step, self.packer = step, run_step, step.packer
        self._loss_scale = 1.0  # the value in `step.loss_scale`
        process_group = None if context.ddp_wrapper is None else context.ddp_wrapper.process_group
        use_graphs = step.loss_scale.is_cuda and not run_step.failure
        self._optimizer = FlatOptimizer(context.optimizer, step.parameters, process_group, use_graphs=use_graphs)
        redirect_gradient_methods(context.optimizer, self._optimizer)
        skip_repeated_train_calls(context.model)
        patch_update_seed()

    @classmethod
    def get_unsupported_reason(cls, context: TrainingContext) -> str | None:
        if feature := find_unsupported_feature(context.model):
            return feature
        if isinstance(context.optimizer, MemoryEfficientFP16Optimizer | FairseqBMUF):
            return type(context.optimizer).__name__
        if hasattr(context.optimizer.optimizer, "consolidate_state_dict"):
            return "--zero-sharding"
        if not all(parameter.requires_grad for parameter in list_trained_parameters(context.model)):
            return "frozen parameters"
        return None

    @classmethod
    def start(cls, context: TrainingContext, batch: Batch) -> CudaBackend | None:
        model = context.model
        parameters = FlatParameters(model, choose_dtype(context))
        device = parameters.gradients.device
        use_graphs = device.type == "cuda"
        for kernels_class in cls.kernel_classes:
            step = PackedStep(model, parameters, kernels_class, context.loss_options)
            run_step = GraphedFunction(step, device, use_graphs=use_graphs)
            gradient_error = None
            try:
                if kernels_class.is_available(model, device):
                    gradient_error = verify_gradients(step, batch)
                    verify_replays(step, run_step, _get_host_tensors(step.packer(utils.move_to_cpu(batch))))
            except Exception as error:  # Triton's compiler raises many types
                gradient_error = None
                logger.warning("the step with %s kernels failed its check: %s", kernels_class.name, error)
            parameters.gradients.zero_()
            if _holds_on_all_ranks(gradient_error is not None, context, device):
                logger.info(
                    "fast path on, in %s, with %s kernels%s; its gradients are within %.2g%% of fairseq's",
                    str(parameters.dtype).removeprefix("torch."),
                    kernels_class.name,
                    " in CUDA graphs" if use_graphs and not run_step.failure else "",
                    100 * (gradient_error or 0),
                )
                return cls(context, step, run_step)
        return None

    def _pack_if_padded(self, batch: Batch) -> Batch:
        """Batches that were loaded before the backend was chosen are padded, and so are validation batches."""
        return batch if "packed" in batch else self._step.packer(utils.move_to_cpu(batch))

    def _build_output(self, sums: list[float], batch: Batch) -> StepOutput:
        loss_sums = LossSums(*sums)
        return build_step_output(loss_sums.loss, loss_sums, batch, self.context.loss_options)

    @torch.no_grad()
    def compute_loss(self, model: Any, batch: Batch) -> StepOutput:
        batch = self._pack_if_padded(batch)
        packed = torch.from_numpy(batch["packed"]).to(self._step.loss_scale.device)
        return self._build_output(self._step(packed, use_dropout=False).tolist()[:-1], batch)

    def forward_backward(self, batch: Batch, update_num: int, ignore_grad: bool) -> StepOutput:
        batch = self._pack_if_padded(batch)
        loss_scale = 0.0 if ignore_grad else self._optimizer.loss_scale
        if loss_scale != self._loss_scale:
            self._loss_scale = loss_scale
            self._step.loss_scale.fill_(loss_scale)
        self._optimizer.begin_backward()
        *sums, gradient_norm = self._run_step(*_get_host_tensors(batch)).tolist()  # the update's only synchronization
        self._optimizer.end_backward(gradient_norm)
        return self._build_output(sums, batch)

    def step_optimizer(self) -> None:
        self._optimizer.step()


def _holds_on_all_ranks(condition: bool, context: TrainingContext, device: torch.device) -> bool:
    """Ranks must agree on the backend, because each backend reduces gradients in its own way."""
    if context.ddp_wrapper is None:
        return condition
    failure_count = torch.tensor(float(not condition), device=device)
    torch.distributed.all_reduce(failure_count, group=context.ddp_wrapper.process_group)
    return not failure_count.item()
