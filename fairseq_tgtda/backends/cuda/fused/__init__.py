"""Triton kernels for the operations that torch would run as many small kernels."""
