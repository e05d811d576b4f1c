"""Shows a run's stages and its training events to the user."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager

from tqdm import tqdm

from ..storage.events import Event, EventType

_DEV_SCORE_TIME_FRACTION = 0.03
_STATUS_INTERVAL_SECONDS = 60  # when the output is not a terminal


def log_stage(heading: str) -> None:
    print(f"== {heading}", flush=True)


def log_detail(text: str) -> None:
    tqdm.write(f"  {text}", file=sys.stdout)  # above the progress bar, if there is one
    sys.stdout.flush()


def log_notice(event: Event) -> None:
    """Show the message of `event`, if it is a notice."""
    if event["event"] == EventType.NOTICE:
        log_detail(event["message"])


class TimeBudget:
    """Runs a repeated job only while its total time stays within `fraction` of the elapsed time."""

    def __init__(
        self, fraction: float, *, estimated_seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._fraction, self._estimated_seconds, self._clock = fraction, estimated_seconds, clock
        self._start_time, self._spent_seconds = clock(), 0.0

    def run_if_affordable(self, job: Callable[[], object]) -> None:
        start_time = self._clock()
        if self._spent_seconds + self._estimated_seconds <= self._fraction * (start_time - self._start_time):
            job()
            self._estimated_seconds = self._clock() - start_time
            self._spent_seconds += self._estimated_seconds


class TrainingMonitor:
    """Shows training events: with a progress bar on a terminal, and as plain lines elsewhere.

    After a checkpoint, `report_dev_scores` runs in `executor`, so that the trainer's output is still being read.
    """

    def __init__(self, bar: tqdm, max_update: int, report_dev_scores: Callable[[], object], executor: Executor) -> None:
        self.is_paused = False
        self._bar, self._max_update = bar, max_update
        self._report_dev_scores, self._executor = report_dev_scores, executor
        self._dev_score_job: Future[None] | None = None
        self._first_progress: tuple[float, int] | None = None  # time and update
        self._status, self._status_time = "", time.monotonic()

    def _format_status(self, event: Event) -> str:
        now, update = time.monotonic(), event["update"]
        first_time, first_update = self._first_progress = self._first_progress or (now, update)
        parts = [f"loss {event['loss']:g}"]
        if update > first_update:
            parts.append(f"{event['tokens_per_second']:,.0f} tokens/s")
            if self._max_update:
                seconds_per_update = (now - first_time) / (update - first_update)
                parts.append(f"{tqdm.format_interval(seconds_per_update * (self._max_update - update))} left")
        position = f"{update:,} of {self._max_update:,}" if self._max_update else f"{update:,}"
        return f"update {position}: {', '.join(parts)}"

    def _show_progress(self, event: Event) -> None:
        self._status = self._format_status(event)
        if not self._bar.disable:
            self._bar.n = event["update"]
            self._bar.set_description_str(self._status)
        elif time.monotonic() - self._status_time > _STATUS_INTERVAL_SECONDS:
            self._flush_status()

    def _flush_status(self) -> None:
        if self._status and self._bar.disable:
            log_detail(self._status)
        self._status, self._status_time = "", time.monotonic()

    def _start_dev_scores(self, update: int) -> None:
        is_idle = self._dev_score_job is None or self._dev_score_job.done()
        if is_idle and update != self._max_update:  # the full scores follow the last checkpoint
            self._dev_score_job = self._executor.submit(self._report_dev_scores)  # type: ignore[arg-type]

    def handle_event(self, event: Event) -> None:
        match event["event"]:
            case EventType.STARTED:
                log_detail(f"training on {event['rank_count']} {'device' if event['rank_count'] == 1 else 'devices'}")
                if event["update"]:
                    log_detail(f"Loaded checkpoint at update {event['update']:,}")
            case EventType.PROGRESS:
                self._show_progress(event)
            case EventType.VALIDATION:
                self._flush_status()
                log_detail(f"epoch {event['epoch']}: dev loss {event['loss']:g}")
            case EventType.CHECKPOINT_SAVED:
                self._start_dev_scores(event["update"])
            case EventType.STOPPED_EARLY:
                log_detail(f"early stop: no improvement in the last {event['patience']} validations")
            case EventType.PAUSED:
                self.is_paused = True
            case _:
                log_notice(event)


@contextmanager
def monitor_training(
    first_update: int, max_update: int, format_dev_scores: Callable[[], str]
) -> Iterator[TrainingMonitor]:
    """Yield a monitor for training from `first_update` to `max_update`, which is 0 if unknown."""
    budget = TimeBudget(_DEV_SCORE_TIME_FRACTION, estimated_seconds=2)

    def report_dev_scores() -> None:
        budget.run_if_affordable(lambda: log_detail(format_dev_scores()))

    bar = tqdm(
        total=max_update or None,
        initial=first_update,
        bar_format="  {percentage:3.0f}%|{bar}| {desc}" if max_update else "  {desc}",
        file=sys.stdout,
        leave=False,
        disable=None,
        dynamic_ncols=True,
    )
    with bar, ThreadPoolExecutor(max_workers=1) as executor:
        yield TrainingMonitor(bar, max_update, report_dev_scores, executor)
