"""One process for each core, each of which takes a part of every batch.

Threads within a small matrix product mostly wait for one another. Whole sentences do not: each worker computes the
loss and gradient of its own, and the parent adds them. Weights and gradients pass through shared memory.
"""

import mmap
import multiprocessing
import signal
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...utils.hardware import count_cores
from ...utils.processes import terminate_with_parent
from ..loss import LossTerms

ComputeTerms = Callable[[dict[str, Tensor], Tensor, Tensor], LossTerms]  # of the fields of a Shard, as tensors
_MAX_WORKERS = 16  # a shard then holds a few hundred tokens
_MAX_TOTAL_PARAMETERS = 1 << 26  # over all workers, each of which holds two gradients; wide matrices suit threads


class Shard(NamedTuple):
    inputs: dict[str, np.ndarray]  # fairseq's net_input
    token_indices: np.ndarray  # (views, tokens): the labelled positions of the flattened target
    labels: np.ndarray  # (tokens,)


def choose_worker_count(model: torch.nn.Module) -> int:
    """Return the number of torch's threads, or 1 where threads serve better than processes."""
    worker_count = min(torch.get_num_threads(), count_cores(), _MAX_WORKERS)
    parameter_count = sum(parameter.numel() for parameter in model.parameters())
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    return worker_count if can_fork and worker_count * parameter_count <= _MAX_TOTAL_PARAMETERS else 1


def _allocate_shared(*shape: int) -> Tensor:
    """Return anonymous memory, which a fork inherits. torch's own lies in /dev/shm, of which a container has little."""
    return torch.frombuffer(mmap.mmap(-1, 4 * int(np.prod(shape))), dtype=torch.float32).view(shape)


def _unflatten_like(flat: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    parts = flat.split([tensor.numel() for tensor in tensors])
    return [part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True)]


def split_batch(batch: Shard, max_shards: int) -> list[Shard]:
    """Return runs of whole sentences, with about as many tokens each. A sentence's views stay together."""
    view_count, token_count = batch.token_indices.shape
    row_count, max_length = batch.inputs["prev_output_tokens"].shape
    sentence_of_token = batch.token_indices[0] // (view_count * max_length)
    first_sentences: Any = [0, row_count]
    if token_count:
        inner_boundaries = sentence_of_token[np.arange(1, max_shards) * token_count // max_shards]
        first_sentences = np.unique([0, *inner_boundaries, row_count // view_count])
    first_tokens = np.searchsorted(sentence_of_token, first_sentences)
    return [
        Shard(
            {name: rows[first * view_count : end * view_count] for name, rows in batch.inputs.items()},
            batch.token_indices[:, first_token:end_token] - first * view_count * max_length,
            batch.labels[first_token:end_token],
        )
        for (first, end), (first_token, end_token) in zip(
            pairwise(first_sentences), pairwise(first_tokens), strict=True
        )
    ]


class _PrecomputedGradients(torch.autograd.Function):
    """A loss whose gradients are already known."""

    @staticmethod
    def forward(ctx: Any, total: Tensor, flat_gradient: Tensor, is_used: list[bool], *parameters: Tensor) -> Tensor:
        ctx.flat_gradient, ctx.is_used, ctx.parameters = flat_gradient, is_used, parameters
        return total.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        flat_gradient, ctx.flat_gradient = ctx.flat_gradient, None
        gradients = _unflatten_like(flat_gradient if scale == 1 else flat_gradient.mul_(scale), ctx.parameters)
        return None, None, None, *(each if used else None for each, used in zip(gradients, ctx.is_used, strict=True))


class WorkerPool:
    """Has the signature of `compute_terms`, which it calls in `worker_count` forked processes."""

    def __init__(self, model: torch.nn.Module, compute_terms: ComputeTerms, worker_count: int) -> None:
        self._parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        size = sum(parameter.numel() for parameter in self._parameters)
        self._shared_values = _unflatten_like(_allocate_shared(size), self._parameters)
        self._shared_gradients = _allocate_shared(worker_count, size)
        self._pipes: list[Connection] = []
        context = multiprocessing.get_context("fork")
        for index in range(worker_count):
            parent_end, worker_end = context.Pipe()
            self._pipes.append(parent_end)
            context.Process(target=self._run_worker, args=(compute_terms, worker_end, index), daemon=True).start()
            worker_end.close()

    def _run_worker(self, compute_terms: ComputeTerms, pipe: Connection, index: int) -> None:
        terminate_with_parent()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
        for parent_end in self._pipes:
            parent_end.close()
        torch.set_num_threads(1)
        for parameter, value in zip(self._parameters, self._shared_values, strict=True):
            parameter.data = value
        shared_gradients = _unflatten_like(self._shared_gradients[index], self._parameters)
        while True:
            try:
                shard, seed = pipe.recv()
            except EOFError:
                return
            torch.default_generator.manual_seed(seed)
            inputs = {name: torch.from_numpy(rows) for name, rows in shard.inputs.items()}
            terms = compute_terms(inputs, torch.from_numpy(shard.token_indices), torch.from_numpy(shard.labels))
            gradients = torch.autograd.grad(terms.total, self._parameters, allow_unused=True)
            for destination, gradient in zip(shared_gradients, gradients, strict=True):
                if gradient is not None:
                    destination.copy_(gradient)
            pipe.send(([term.detach().numpy() for term in terms], [gradient is not None for gradient in gradients]))
            del terms, gradients

    def __call__(self, inputs: dict[str, Tensor], token_indices: Tensor, labels: Tensor) -> LossTerms:
        for value, parameter in zip(self._shared_values, self._parameters, strict=True):
            value.copy_(parameter.data)
        batch = Shard({name: rows.numpy() for name, rows in inputs.items()}, token_indices.numpy(), labels.numpy())
        shards, seed = split_batch(batch, len(self._pipes)), int(torch.randint(1 << 62, ()))
        try:
            for index, shard in enumerate(shards):
                self._pipes[index].send((shard, seed + index))
            results, is_used = zip(*(pipe.recv() for pipe in self._pipes[: len(shards)]), strict=True)
        except EOFError, OSError:
            raise RuntimeError("a training process has died; if memory ran out, lower OMP_NUM_THREADS") from None
        totals, nlls, divergences, correct_counts = (
            list(map(torch.from_numpy, arrays)) for arrays in zip(*results, strict=True)
        )
        flat_gradient = self._shared_gradients[: len(shards)].sum(dim=0)
        return LossTerms(
            _PrecomputedGradients.apply(sum(totals), flat_gradient, is_used[0], *self._parameters),
            torch.cat(nlls, dim=1),
            torch.stack(divergences).sum(),
            torch.stack(correct_counts).sum(),
        )
