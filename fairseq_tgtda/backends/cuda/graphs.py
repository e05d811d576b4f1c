"""Runs a function as a CUDA graph, with one graph for each shape of its inputs."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

logger = logging.getLogger(__name__)


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Any


class GraphedFunction:
    """Takes tensors on the host, and returns an output that is valid until the next call.

    The first call runs eagerly, which initializes the libraries' workspaces. `function` must not synchronize with the
    host. If a capture fails, `failure` says why, and all calls run eagerly from then on.
    """

    def __init__(self, function: Callable[..., Any], device: torch.device, *, use_graphs: bool) -> None:
        self._function, self._device = function, device
        self._stream = torch.cuda.Stream(device) if use_graphs else None
        self._captures: dict[tuple[torch.Size, ...], _Capture] = {}
        self._pool: Any = None
        self._pool_size = 0  # of the largest first input so far
        self._is_warm = False
        self.failure: str | None = None

    def __call__(self, *inputs: Tensor) -> Any:
        if self._stream is None or self.failure:
            return self._function(*(tensor.to(self._device) for tensor in inputs))
        if not self._is_warm:
            return self._warm_up(self._stream, inputs)
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._captures:
            try:
                self._captures[shapes] = self._capture(self._stream, inputs)
            except torch.OutOfMemoryError:
                raise  # fairseq's trainer skips the batch
            except RuntimeError as error:
                self.failure = str(error).strip().partition("\n")[0]
                logger.warning("a CUDA graph could not be captured, so this step runs eagerly: %s", self.failure)
                self._captures.clear()
                return self(*inputs)
        capture = self._captures[shapes]
        for static_input, tensor in zip(capture.inputs, inputs, strict=True):
            static_input.copy_(tensor, non_blocking=True)
        capture.graph.replay()
        return capture.output

    def _warm_up(self, stream: torch.cuda.Stream, inputs: tuple[Tensor, ...]) -> Any:
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            output = self._function(*(tensor.to(self._device) for tensor in inputs))
        torch.cuda.synchronize()
        self._is_warm = True
        return output

    def _capture(self, stream: torch.cuda.Stream, inputs: tuple[Tensor, ...]) -> _Capture:
        torch.cuda.synchronize()
        if not self._captures or inputs[0].numel() > self._pool_size:
            # A pool's blocks serve only inputs as small as those that they were allocated for, so it is replaced.
            self._captures.clear()
            torch.cuda.empty_cache()
            self._pool, self._pool_size = torch.cuda.graph_pool_handle(), inputs[0].numel()
        static_inputs = [tensor.to(self._device) for tensor in inputs]
        generator = torch.cuda.default_generators[self._device.index]
        generator_state = generator.clone_state()
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.stream(stream):
                # The data loader's threads may call CUDA meanwhile.
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    output = self._function(*static_inputs)
                finally:
                    graph.capture_end()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError:
            generator.graphsafe_set_state(generator_state)  # an aborted capture leaves the generator unusable
            raise
        return _Capture(graph, static_inputs, output)
