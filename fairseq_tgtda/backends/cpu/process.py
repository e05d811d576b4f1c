"""Settings of the whole process that make CPU training faster."""

import ctypes
import os
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def size_kernel_cache(batch_count: int) -> None:
    """Keep oneDNN's kernels for every shape if `batch_count` is small, since each epoch repeats the batches."""
    if batch_count <= 300:
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "4096")


def configure_process() -> None:
    """Flush denormal numbers, bound oneDNN's kernel cache, and keep freed memory in the heap."""
    torch.set_flush_denormal(True)
    # oneDNN keeps 1,024 compiled kernels, about 400 MB, though a few steps' worth is as fast.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor goes back to the kernel when freed, and its pages fault in again next step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
