"""An ordered map over all cores, with bounded read-ahead."""

import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import batched, chain, islice
from typing import Any

from .hardware import count_cores
from .processes import terminate_with_parent

BLOCK_SIZE = 2000
_MIN_PARALLEL_BLOCKS = 3  # fewer do not repay the start of the workers
_worker_function: Callable[[Any], Any]


def _initialize_worker(factory: Callable[..., Callable[[Any], Any]], arguments: tuple[Any, ...]) -> None:
    global _worker_function
    terminate_with_parent()
    _worker_function = factory(*arguments)


def _process_block(block: Any) -> Any:
    return _worker_function(block)


def map_blocks[T](
    factory: Callable[..., Callable[[Any], T]], arguments: tuple[Any, ...], items: Iterable[Any]
) -> Iterator[T]:
    """Yield, in order, the result of a function for each list of `BLOCK_SIZE` consecutive `items`.

    Each worker process builds that function once, as `factory(*arguments)`.
    """
    remaining_blocks, worker_count = map(list, batched(items, BLOCK_SIZE, strict=False)), count_cores()
    first_blocks = list(islice(remaining_blocks, _MIN_PARALLEL_BLOCKS))
    all_blocks = chain(first_blocks, remaining_blocks)
    if len(first_blocks) < _MIN_PARALLEL_BLOCKS or worker_count == 1:
        yield from map(factory(*arguments), all_blocks)
        return
    # Python's default makes workers the children of a fork server, so they would not end with this process.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    with ProcessPoolExecutor(worker_count, context, _initialize_worker, (factory, arguments)) as pool:
        yield from pool.map(_process_block, all_blocks, buffersize=2 * worker_count)
