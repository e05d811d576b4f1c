"""Detects the processors that this process can use, and their features."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

lazy import torch


def count_cores() -> int:
    """Return the number of CPU cores available to this process, at most `OMP_NUM_THREADS`."""
    available = os.process_cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(available, int(limit)) if limit.isdigit() and int(limit) else available


def count_gpus() -> int:
    """Return the number of GPUs that torch can use. `device_count` alone includes those of an unsupported driver."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def measure_training_memory(*, use_gpu: bool) -> int:
    """Return the bytes that one training process may plan to use: 90% of the first GPU's, or half of the machine's."""
    if use_gpu:
        return int(0.9 * torch.cuda.get_device_properties(0).total_memory)
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def is_amd_cpu() -> bool:
    """Return True on Linux with an AMD processor."""
    cpu_info = Path("/proc/cpuinfo")
    return cpu_info.exists() and "AuthenticAMD" in cpu_info.read_text()


def check_on_avx512(check: Callable[[], bool]) -> bool:
    """Return True if the CPU has AVX-512 and `check()` holds. A check that calls a removed private function fails."""
    try:
        return torch.backends.cpu.get_cpu_capability() == "AVX512" and check()
    except AttributeError, RuntimeError, TypeError:
        return False


@cache
def has_bfloat16(device: torch.device | str) -> bool:
    """Return True if `device` computes in bfloat16 without emulation."""
    if torch.device(device).type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return check_on_avx512(
        lambda: torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
