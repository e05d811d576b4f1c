"""Groups the lines of a pipe or terminal into batches without waiting for lines that have not arrived."""

from collections.abc import Iterable, Iterator
from queue import Queue
from threading import Thread


def batch_available_lines(lines: Iterable[str], max_batch_size: int) -> Iterator[list[str]]:
    """Start reading `lines` in a thread, and return batches of those that have arrived.

    An exception from `lines` is raised after the lines that precede it.
    """
    queue: Queue[str | Exception | None] = Queue(max_batch_size)

    def read_all() -> None:
        try:
            for line in lines:
                queue.put(line)
        except Exception as error:
            queue.put(error)
        else:
            queue.put(None)

    def generate_batches() -> Iterator[list[str]]:
        batch: list[str] = []
        while isinstance(item := queue.get(), str):
            batch.append(item)
            if len(batch) == max_batch_size or queue.empty():
                yield batch
                batch = []
        if batch:
            yield batch
        if item is not None:
            raise item

    Thread(target=read_all, daemon=True).start()
    return generate_batches()
