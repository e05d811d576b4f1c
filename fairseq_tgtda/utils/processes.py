"""Child processes that end when their parent does."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_PR_SET_PDEATHSIG = 1  # from Linux's prctl.h
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


def terminate_with_parent() -> None:
    """Have Linux send SIGKILL to the calling process when its parent exits, even by SIGKILL."""
    if _LIBC:
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def exit_on_signals() -> None:
    """Turn SIGTERM and SIGHUP into SystemExit, so that `start_child_process` can clean up."""
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) is signal.SIG_DFL:  # nohup ignores SIGHUP
            signal.signal(signal_number, lambda number, frame: sys.exit(128 + number))


@contextmanager
def start_child_process(command: Sequence[Any], **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """Yield the process of `command`, and wait for it after the block. An exception terminates it first."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=terminate_with_parent, **options) as process:
        try:
            yield process
        except BaseException:
            process.terminate()
            process.wait()
            raise
