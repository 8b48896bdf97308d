"""Kernels in plain JAX, for every platform."""
