"""What the benchmarks share: running a command under a clock, and preparing their corpora."""

import os
import platform
import re
import signal
import subprocess
import sys
import sysconfig
import time
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from tabulate import tabulate

from fairseq_tgtda.utils.hardware import count_cores

os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
ONE_CORE = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}


@dataclass
class CompletedRun:
    lines: list[tuple[float, str]]  # when each line of output arrived
    seconds: float
    peak_gb: float  # of the largest process, or of all of them as training stops if that is more


def _list_children(pid: int) -> list[int]:
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def _measure_tree_gb(pid: int) -> float:
    """Memory of a process and its children now, with shared pages counted once. Linux only."""
    try:
        own = re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
        children = _list_children(pid)
    except OSError:
        return 0
    return (int(own[1]) / 1e6 if own else 0) + sum(map(_measure_tree_gb, children))


def _measure_tree_cpu_seconds(pid: int) -> float:
    """User and system time of a process, its finished children and its running ones. Linux only."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    with suppress(OSError):  # a child may end between the listing and the reading
        seconds += sum(map(_measure_tree_cpu_seconds, _list_children(pid)))
    return seconds


def _start(command: Sequence[object], env: Mapping[str, str], *, own_group: bool = False) -> subprocess.Popen[str]:
    return subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "PYTHONUNBUFFERED": "1", **env},
        start_new_session=own_group,
    )


@contextmanager
def run_on_one_core(*command: object, log: Path) -> Iterator[Iterator[tuple[float, str]]]:
    """Each line of output, with the CPU seconds used by then. Leaving the block ends the command."""

    def lines() -> Iterator[tuple[float, str]]:
        for line in process.stdout or ():
            file.write(line)
            yield _measure_tree_cpu_seconds(process.pid), line
        sys.exit(f"{command[0]} ended early: see {log}")

    with log.open("w", buffering=1, encoding="utf-8") as file, _start(command, ONE_CORE, own_group=True) as process:
        try:
            yield lines()
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def run_timed(*command: object, env: Mapping[str, str] | None = None) -> CompletedRun:
    start = time.perf_counter()
    process = _start(command, env or {})
    lines, total_gb = [], 0.0
    for line in process.stdout or ():
        lines.append((time.perf_counter(), line))
        if "Stopping training" in line:
            total_gb = _measure_tree_gb(process.pid)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit("".join(line for _, line in lines[-20:]))
    largest = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return CompletedRun(lines, time.perf_counter() - start, max(largest, total_gb))


@contextmanager
def sample_gpu_memory(*, enabled: bool) -> Iterator[list[float]]:
    """Yield a list that, after the block, holds the gigabytes in use on the first GPU at every 50 ms."""
    gigabytes: list[float] = []
    if not enabled:
        yield gigabytes
        return
    query = "nvidia-smi --id=0 --query-gpu=memory.used --format=csv,noheader,nounits --loop-ms=50"
    with subprocess.Popen(query.split(), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield gigabytes
        finally:
            process.send_signal(signal.SIGINT)
        gigabytes += [int(mebibytes) * 2**20 / 1e9 for mebibytes in process.communicate()[0].split()]


def build_parser(description: str | None) -> ArgumentParser:
    arguments = ArgumentParser(description=description)
    arguments.add_argument("--multi30k", type=Path, help="Multi30k's data/task1 directory")
    arguments.add_argument("--wmt", help="prefix of 10,000 tokenised WMT pairs, PREFIX.en and PREFIX.de")
    arguments.add_argument("--work", type=Path, default=Path("runs/benchmark"))
    arguments.add_argument("--rounds", type=int, default=3)
    return arguments


def print_table(rows: Sequence[Sequence[object]]) -> None:
    print(tabulate(rows, headers="firstrow", tablefmt="github", disable_numparse=True), flush=True)


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    emulated = f", held to {os.environ['ATEN_CPU_CAPABILITY']}" if "ATEN_CPU_CAPABILITY" in os.environ else ""
    return f"{name[1] if name else platform.processor()}{emulated}, {count_cores()} cores, torch {version('torch')}"
