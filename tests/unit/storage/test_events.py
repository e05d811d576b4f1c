"""Reading training events, also from the logs of older formats."""

import pytest

from fairseq_tgtda.pipeline.training import has_diverged
from fairseq_tgtda.storage.events import (
    EventType,
    append_event,
    create_event_file,
    follow_events,
    read_validation_losses,
)
from fairseq_tgtda.storage.run_directory import RunDirectory

OLD_LOG = """\
x | INFO | valid | {"epoch": 1, "valid_loss": "5", "valid_nll_loss": "4.5", "valid_num_updates": "10"}
x | INFO | fairseq.checkpoint_utils | Saved checkpoint checkpoints/checkpoint_1_10.pt
x | INFO | valid | {"epoch": 1, "valid_loss": "4", "valid_nll_loss": "3.5", "valid_num_updates": "20"}
x | INFO | valid | {"epoch": 1, "valid_lo
FloatingPointError: gradients are Nan/Inf
"""


@pytest.fixture
def run(tmp_path):
    return RunDirectory(tmp_path)


def test_a_run_that_began_without_events_keeps_its_history(run):
    run.get_log_path("train").write_text(OLD_LOG)
    assert has_diverged(run) and read_validation_losses(run) == [(10, 4.5), (20, 3.5)]
    create_event_file(run)
    append_event(run.events, EventType.VALIDATION, epoch=1, update=20, loss=3.25)
    assert has_diverged(run)
    append_event(run.events, EventType.CHECKPOINT_SAVED, update=20)
    assert not has_diverged(run) and read_validation_losses(run) == [(10, 4.5), (20, 3.25)]


def test_a_follower_gets_each_new_event_once_it_is_complete(run):
    append_event(run.events, EventType.PAUSED, update=1)
    with follow_events(run.events) as read_new_events, run.events.open("ab", buffering=0) as file:
        assert read_new_events() == []
        file.write(b'{"event": "paused", ')
        assert read_new_events() == []
        file.write(b'"update": 2}\nnot JSON\n')
        assert read_new_events() == [{"event": "paused", "update": 2}]
        assert read_new_events() == []
