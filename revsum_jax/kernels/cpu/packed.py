"""Sequences without their padding, as the native kernels hand them to each other."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from revsum_jax.kernels.cpu.library import call, floats
from revsum_jax.kernels.dropout import Mask


class Packed(NamedTuple):
    """Stands for float32[time, batch, features], zero past each row's length.

    The texts' tokens lie end to end at the start of `values`. The rest is never written or read,
    so it costs neither time nor memory. Only the kernels may touch `values`.
    """

    values: Float[Array, "capacity features"]
    lengths: Int[Array, " batch"]

    @classmethod
    def of(cls, padded: jax.Array, lengths: jax.Array) -> "Packed":
        return cls(_pack(lengths, padded), lengths)

    @property
    def shape(self) -> tuple[int, int, int]:
        (capacity, features), batch = self.values.shape, len(self.lengths)
        return capacity // batch, batch, features

    def padded(self) -> jax.Array:
        return _pad(self.lengths, self.values)

    def sum_over_time(self) -> jax.Array:
        return _sum(len(self.values), self.lengths, self.values)

    def first(self) -> jax.Array:
        """Each text's first token."""
        tokens = self.values[self.lengths.cumsum() - self.lengths]
        return jnp.where(self.lengths[:, None] > 0, tokens, 0)

    def dropped(self, mask: Mask) -> "Packed":
        return self._replace(values=_drop(self.lengths, self.values, mask))


# All four are linear, so each one's gradient is its transpose.


@jax.custom_vjp
def _pack(lengths: jax.Array, padded: jax.Array) -> jax.Array:
    time, batch, features = padded.shape
    return call("pack_texts", [lengths, padded], [floats(time * batch, features)])[0]


@jax.custom_vjp
def _pad(lengths: jax.Array, values: jax.Array) -> jax.Array:
    return call("pad_texts", [lengths, values], [floats(*Packed(values, lengths).shape)])[0]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _sum(capacity: int, lengths: jax.Array, values: jax.Array) -> jax.Array:
    return call("sum_texts", [lengths, values], [floats(len(lengths), values.shape[1])])[0]


def _spread(capacity: int, lengths: jax.Array, vectors: jax.Array) -> jax.Array:
    return call("spread_over_texts", [lengths, vectors], [floats(capacity, vectors.shape[1])])[0]


@jax.custom_vjp
def _drop(lengths: jax.Array, values: jax.Array, mask: Mask) -> jax.Array:
    return call("drop_out", [lengths, values, *mask], [floats(*values.shape)])[0]


_pack.defvjp(
    lambda lengths, padded: (_pack(lengths, padded), lengths),
    lambda lengths, d_values: (None, _pad(lengths, d_values)),
)
_pad.defvjp(
    lambda lengths, values: (_pad(lengths, values), lengths),
    lambda lengths, d_padded: (None, _pack(lengths, d_padded)),
)
_sum.defvjp(
    lambda capacity, lengths, values: (_sum(capacity, lengths, values), lengths),
    lambda capacity, lengths, d_sums: (None, _spread(capacity, lengths, d_sums)),
)
_drop.defvjp(
    lambda lengths, values, mask: (_drop(lengths, values, mask), (lengths, mask)),
    lambda saved, d_values: (None, _drop(saved[0], d_values, saved[1]), None),
)
