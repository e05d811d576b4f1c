"""Writes the events of `storage/events.py` to the file that the environment variable TGTDA_EVENTS names."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..compat.events import observe_training
from ..storage.events import EVENT_FILE_VARIABLE, EventType, append_event

_NOTICE_LEVELS = {"fairseq_tgtda": logging.INFO, "fairseq": logging.WARNING, "fairseq_cli": logging.WARNING}


class EventWriter:
    """A `TrainingObserver` that appends to the file `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def on_start(self, update: int, rank_count: int) -> None:
        append_event(self._path, EventType.STARTED, update=update, rank_count=rank_count)

    def on_progress(self, update: int, metrics: Mapping[str, Any]) -> None:
        loss, tokens_per_second = (float(metrics.get(name) or 0) for name in ("loss", "wps"))
        append_event(self._path, EventType.PROGRESS, update=update, loss=loss, tokens_per_second=tokens_per_second)

    def on_validation(self, epoch: int, update: int, metrics: Mapping[str, Any]) -> None:
        loss = metrics.get("nll_loss", metrics.get("loss"))
        if loss is not None:  # None if every dev sentence was skipped
            append_event(self._path, EventType.VALIDATION, epoch=epoch, update=update, loss=float(loss))

    def on_checkpoint_saved(self, update: int) -> None:
        append_event(self._path, EventType.CHECKPOINT_SAVED, update=update)

    def on_pause(self, update: int) -> None:
        append_event(self._path, EventType.PAUSED, update=update)

    def on_early_stop(self, update: int, patience: int) -> None:
        append_event(self._path, EventType.STOPPED_EARLY, update=update, patience=patience)

    def on_divergence(self, update: int) -> None:
        append_event(self._path, EventType.DIVERGED, update=update)


class NoticeHandler(logging.Handler):
    """Appends each log record from `level` up to WARNING to the file `path`. fairseq's errors are tracebacks."""

    def __init__(self, path: Path, level: int) -> None:
        super().__init__(level)
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno <= logging.WARNING:
            append_event(self._path, EventType.NOTICE, message=record.getMessage())


def enable_events() -> None:
    """Start writing events in this process, if TGTDA_EVENTS is set."""
    if not (file_name := os.environ.get(EVENT_FILE_VARIABLE)):
        return
    path = Path(file_name).absolute()
    observe_training(EventWriter(path))
    for logger_name, level in _NOTICE_LEVELS.items():
        logging.getLogger(logger_name).addHandler(NoticeHandler(path, level))
