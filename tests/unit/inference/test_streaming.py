from queue import Queue
from threading import Event

import pytest

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.streaming import batch_available_lines


def test_a_line_is_not_held_back_for_the_next():
    pipe = Queue()
    batches = batch_available_lines(iter(pipe.get, None), 100)
    for line in ("a", "", "c"):
        pipe.put(line)
        assert next(batches) == [line]
    pipe.put(None)
    assert list(batches) == []


def test_lines_that_have_arrived_form_one_batch_and_precede_an_error():
    has_arrived = Event()

    def read_lines():
        yield from "abcd"
        has_arrived.set()
        raise UserError("line 5")

    batches = batch_available_lines(read_lines(), 100)
    assert has_arrived.wait(10)
    assert next(batches) == list("abcd")
    with pytest.raises(UserError, match="line 5"):
        next(batches)
