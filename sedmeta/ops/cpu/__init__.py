"""Fused kernels for a CPU, in Numba, which is imported when the first of them runs."""
