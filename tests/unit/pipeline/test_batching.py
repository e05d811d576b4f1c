"""Merging the decoding calls of several sets."""

from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_tgtda.pipeline.batching import run_with_merged_calls


def call_for_each(batches, function):
    return [function(batch) for batch in batches]


@given(st.dictionaries(st.text(min_size=1, alphabet="abc"), st.lists(st.lists(st.integers()), max_size=3), max_size=4))
def test_each_job_gets_its_own_outputs_from_the_fewest_calls(batches_by_job):
    calls = []

    def negate_all(inputs):
        calls.append(inputs)
        return [-number for number in inputs]

    jobs = {name: partial(call_for_each, batches) for name, batches in batches_by_job.items()}
    actual = run_with_merged_calls(jobs, negate_all)
    assert len(calls) == max(map(len, batches_by_job.values()), default=0)
    assert actual == {name: job(negate_all) for name, job in jobs.items()}


def test_an_error_of_a_job_or_of_the_function_reaches_the_caller():
    waiting_job = partial(call_for_each, [[1], [2]])
    with pytest.raises(ZeroDivisionError):
        run_with_merged_calls({"waiting": waiting_job, "failing": lambda function: 1 / function([0])[0]}, list)
    with pytest.raises(IndexError):
        run_with_merged_calls({"waiting": waiting_job}, lambda inputs: inputs[5])
