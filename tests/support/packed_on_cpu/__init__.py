"""A --user-dir that trains on the CPU with the CUDA backend, which there runs eagerly with torch's kernels."""

import fairseq_tgtda.plugin.registry  # noqa: F401
from fairseq_tgtda.backends.cuda.backend import CudaBackend
from fairseq_tgtda.backends.selection import BACKENDS_BY_DEVICE

BACKENDS_BY_DEVICE["cpu"] = CudaBackend
