"""Seeded problems of odd sizes, and their results with all gradients.

The kernels run outside `jit`. Each buffer is then an allocation of its own, whose edges
AddressSanitizer watches.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from revsum_jax.kernels import BACKENDS, Packed
from revsum_jax.kernels.check import random_problem
from revsum_jax.kernels.interface import as_array
from revsum_jax.layers.attention import AttentionInference
from revsum_jax.layers.dropout import RowDropout
from revsum_jax.layers.masking import average_pool, real_positions

native_lstm = BACKENDS["native"].bilstm

# Around the edges of words, vectors, tiles, convoys and blocks.
SIZES = [1, 2, 3, 5, 7, 8, 15, 17, 31, 33, 47, 65]
LARGE = [
    {"time": 9, "batch": 151, "features": 19, "hidden": 5, "vocabulary": 400},
    {"time": 67, "batch": 13, "features": 523, "hidden": 3},
    {"time": 4, "batch": 3, "features": 6, "hidden": 259},
]
LSTM_SEEDS = range(8 + len(LARGE))


def ragged_lengths(rng, time, batch):
    lengths = rng.integers(0, time + 1, batch) * (rng.random(batch) > 0.15)
    lengths[rng.integers(batch)] = time
    return jnp.asarray(lengths, jnp.int32)


def lstm_problem(seed):
    rng = np.random.default_rng(seed)
    names = ["time", "batch", "features", "hidden", *["vocabulary"] * (seed % 2)]
    sizes = LARGE[seed] if seed < len(LARGE) else {name: int(rng.choice(SIZES)) for name in names}
    inputs, _, weights = random_problem(**sizes)
    return inputs, ragged_lengths(rng, sizes["time"], sizes["batch"]), weights


def with_gradients(function, *arguments):
    outputs, vjp = jax.vjp(function, *arguments)

    rng = np.random.default_rng(0)

    def varied(like):  # And not zero on padding, where it must be ignored.
        return rng.standard_normal(like.shape, np.float32)

    leaves = jax.tree.leaves([outputs, vjp(jax.tree.map(varied, outputs))])
    return [leaf for leaf in leaves if leaf.dtype == jnp.float32]


def lstm_results(lstm, precision, inputs, lengths, weights):
    return with_gradients(lambda x, w: as_array(lstm(x, lengths, w, precision)), inputs, weights)


class Sublayers(nn.Module):
    """What lies between and after the review-centric model's LSTMs."""

    heads: int
    dropout: float

    @nn.compact
    def __call__(self, states, lengths, guide, *, packed):
        rows, real = 7 * jnp.arange(len(lengths)), real_positions(states, lengths)
        states = Packed.of(states, lengths) if packed else jnp.where(real, states, 0)
        states = RowDropout(self.dropout)(states, rows, train=True)
        attend = AttentionInference(self.heads, self.dropout, "states", name="attention")
        states, attention = attend(states, lengths, guide, rows, train=True)
        return jnp.where(real, as_array(states), 0), attention, average_pool(states, lengths)


def attention_problem(seed):
    rng = np.random.default_rng(seed)
    time, batch, head_size = (int(size) for size in rng.choice(SIZES[2:], 3))
    module = Sublayers(heads=1 + seed % 3, dropout=[0, 0.5][seed % 2])
    features = module.heads * head_size

    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    shape = (features, module.heads, head_size)
    params = {name: normal(*shape) * features**-0.5 for name in ("query", "key", "value")}
    params["norm"] = {"scale": normal(features), "bias": normal(features)}
    arrays = normal(time, batch, features), normal(batch, features), {"attention": params}
    return module, ragged_lengths(rng, time, batch), arrays


def attention_results(module, lengths, arrays, *, packed):
    def apply(states, guide, params):
        rngs = {"dropout": jax.random.key(3)}
        return module.apply({"params": params}, states, lengths, guide, packed=packed, rngs=rngs)

    return with_gradients(apply, *arrays)


def assert_close(actual, expected, tolerance):
    """Relative to each array's largest value."""
    for ours, theirs in zip(actual, expected, strict=True):
        bound = tolerance * np.abs(theirs).max() + 1e-7
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=bound, equal_nan=False)
