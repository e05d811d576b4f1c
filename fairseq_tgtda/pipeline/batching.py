"""Merges the calls that several jobs make to one function that is slow to start, such as fairseq-generate."""

import itertools
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, NamedTuple

BatchFunction = Callable[[list[Any]], list[Any]]  # returns one output for each input


class _Call(NamedTuple):
    job_name: str
    inputs: list[Any]
    outputs: Future[list[Any]]


def run_with_merged_calls[T](jobs: Mapping[str, Callable[[BatchFunction], T]], function: BatchFunction) -> dict[str, T]:
    """Return the result of each of `jobs`, by name. A job is given a proxy of `function`, and may call it repeatedly.

    The n-th calls of all jobs become one call of `function`, in this thread. Each job runs in a thread of its own
    name, but only one at a time, in the order of `jobs`.
    """
    results: dict[str, Future[T]] = {name: Future() for name in jobs}
    suspensions: SimpleQueue[_Call | None] = SimpleQueue()  # None means that the running job has ended

    def run_job(name: str) -> None:
        def call_function(inputs: list[Any]) -> list[Any]:
            call = _Call(name, inputs, Future())
            suspensions.put(call)
            return call.outputs.result()

        try:
            results[name].set_result(jobs[name](call_function))
        except BaseException as error:
            results[name].set_exception(error)
        suspensions.put(None)

    def wait_for_job(name: str) -> list[_Call]:
        if call := suspensions.get():
            return [call]
        results[name].result()  # raises the job's exception, if any
        return []

    pending: list[_Call] = []
    for name in jobs:
        threading.Thread(target=run_job, args=(name,), name=name, daemon=True).start()  # an error leaves it suspended
        pending += wait_for_job(name)
    while pending:
        calls, pending = pending, []
        outputs = iter(function([item for call in calls for item in call.inputs]))
        for call in calls:
            call.outputs.set_result(list(itertools.islice(outputs, len(call.inputs))))
            pending += wait_for_job(call.job_name)
    return {name: result.result() for name, result in results.items()}
