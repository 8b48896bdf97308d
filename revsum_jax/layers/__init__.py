"""Flax modules shared by the models.

Sequences are time-major, [time, batch, features]: the scan's own layout, so that no activation
is transposed between layers.
"""
