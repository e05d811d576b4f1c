"""The display of training events, and the dev scores during training."""

import threading

from fairseq_tgtda.pipeline import progress
from fairseq_tgtda.pipeline.progress import TimeBudget, monitor_training


def test_a_job_stays_within_its_fraction_of_the_time():
    now, start_times = [0.0], []
    budget = TimeBudget(0.03, estimated_seconds=2, clock=lambda: now[0])

    def run_job():
        start_times.append(now[0])
        now[0] += 2

    for _ in range(100):
        now[0] += 10
        budget.run_if_affordable(run_job)
        assert 2 * len(start_times) <= 0.03 * now[0]
    assert len(start_times) == 15


def test_events_are_handled_while_dev_scores_are_computed(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DEV_SCORE_TIME_FRACTION", float("inf"))
    events_handled = threading.Event()
    with monitor_training(0, 100, lambda: "scores" if events_handled.wait(timeout=5) else "blocked") as monitor:
        for update in (10, 20):
            monitor.handle_event({"event": "checkpoint_saved", "update": update})
        monitor.handle_event({"event": "notice", "message": "a notice"})
        monitor.handle_event({"event": "paused", "update": 20})
        events_handled.set()
    assert capsys.readouterr().out == "  a notice\n  scores\n" and monitor.is_paused
