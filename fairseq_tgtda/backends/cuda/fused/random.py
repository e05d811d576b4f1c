"""Dropout masks as a function of a seed and an element's index, so that the backward pass recomputes them."""

import triton
import triton.language as tl


@triton.jit
def is_kept(seed: tl.tensor, indices: tl.tensor, rate: tl.tensor) -> tl.tensor:
    """Return True with probability 1 - `rate` for each of `indices`, by MurmurHash3's finalizer."""
    bits = indices.to(tl.uint32) * 0x1E3779B9 + seed.to(tl.uint32)
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return (bits >> 8).to(tl.float32) >= rate * (1 << 24)
