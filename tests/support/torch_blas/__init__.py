"""A --user-dir that multiplies with torch's own BLAS on every CPU, and so rounds as formats 2 and 3 did."""

import fairseq_tgtda.plugin.registry  # noqa: F401
from fairseq_tgtda.utils import matmul

matmul._enable_openblas = lambda: False
