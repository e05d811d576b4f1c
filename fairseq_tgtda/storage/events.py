"""The training events of a run: one JSON object a line, which `plugin/events.py` appends during `fairseq-train`.

| `event`            | other keys                                  |
|--------------------|---------------------------------------------|
| `started`          | `update` (above 0 on a resume), `rank_count`|
| `progress`         | `update`, `loss`, `tokens_per_second`       |
| `validation`       | `epoch`, `update`, `loss` (NLL, in bits)    |
| `checkpoint_saved` | `update`                                    |
| `paused`           | `update`                                    |
| `stopped_early`    | `update`, `patience`                        |
| `diverged`         | `update`                                    |
| `notice`           | `message`: a warning, or the plugin's log   |
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

from ..utils.files import write_lines
from .migrations import convert_log_to_events
from .run_directory import RunDirectory

EVENT_FILE_VARIABLE = "TGTDA_EVENTS"  # the environment variable that names the file; unset, no events are written
Event = dict[str, Any]


class EventType(StrEnum):
    STARTED = auto()
    PROGRESS = auto()
    VALIDATION = auto()
    CHECKPOINT_SAVED = auto()
    PAUSED = auto()
    STOPPED_EARLY = auto()
    DIVERGED = auto()
    NOTICE = auto()


def append_event(path: Path, event_type: EventType, **fields: Any) -> None:
    """Append one event to the file `path`, in a single write so that the events of several ranks do not interleave."""
    with path.open("ab") as file:
        file.write(json.dumps({"event": event_type, **fields}).encode() + b"\n")


def parse_events(lines: Iterable[str]) -> Iterator[Event]:
    """Yield the event of each line, skipping a line that a kill or a full disk truncated."""
    for line in lines:
        try:
            event = json.loads(line)
        except ValueError:
            continue
        if isinstance(event, dict) and "event" in event:
            yield event


def read_events(run: RunDirectory) -> list[Event]:
    """Return the events of all training processes of `run`, oldest first."""
    if run.events.is_file():
        with run.events.open(encoding="utf-8", errors="replace") as lines:
            return list(parse_events(lines))
    return list(convert_log_to_events(run.get_log_path("train"))) if run.get_log_path("train").is_file() else []


def create_event_file(run: RunDirectory) -> None:
    """Create the event file of `run` if it has none, with the events of any earlier training."""
    if not run.events.exists():
        write_lines(run.events, map(json.dumps, read_events(run)))


@contextmanager
def follow_events(path: Path) -> Iterator[Callable[[], list[Event]]]:
    """Yield a function that returns the events appended to `path` since the block began or since its last call."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+", encoding="utf-8", errors="replace") as file:
        incomplete_line = ""

        def read_new_events() -> list[Event]:
            nonlocal incomplete_line
            *lines, incomplete_line = (incomplete_line + file.read()).split("\n")
            return list(parse_events(lines))

        yield read_new_events


def read_validation_losses(run: RunDirectory) -> list[tuple[int, float]]:
    """Return (update, dev loss) pairs in order of update. For an update repeated after a resume, the later counts."""
    validations = (event for event in read_events(run) if event["event"] == EventType.VALIDATION)
    return sorted({int(event["update"]): float(event["loss"]) for event in validations}.items())
