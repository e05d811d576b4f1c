"""Computes the parameters' gradients on a second CUDA stream, beside the rest of the backward pass.

Nothing in the backward pass waits for them, and at 4,096 tokens one kernel does not fill a large GPU.
"""

from collections import deque
from collections.abc import Callable

import torch

_MAX_PENDING_CALLS = 8  # each keeps its inputs allocated


class GradientStream:
    """On the CPU, calls run at once."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._pending: deque[tuple[torch.cuda.Event, Callable[[], object]]] = deque()

    def submit(self, function: Callable[[], object]) -> None:
        """Run `function` after the work that is queued so far. The tensors of its closure live until it has run."""
        if self._stream is None:
            function()
            return
        main_stream = torch.cuda.current_stream()
        self._stream.wait_stream(main_stream)
        with torch.cuda.stream(self._stream):
            function()
        self._pending.append((self._stream.record_event(), function))
        if len(self._pending) > _MAX_PENDING_CALLS:
            main_stream.wait_event(self._pending.popleft()[0])

    def join(self) -> None:
        """Make the current stream wait for all submitted calls."""
        pending, self._pending = self._pending, deque()
        if pending:
            torch.cuda.current_stream().wait_event(pending[-1][0])
