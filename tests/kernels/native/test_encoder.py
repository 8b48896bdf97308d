import jax
import jax.numpy as jnp
import numpy as np
import pytest

from revsum_jax.kernels.cpu import library
from revsum_jax.kernels.cpu.encoder import EncoderPanels, encode
from revsum_jax.kernels.interface import Lookup
from revsum_jax.layers.transformer import Architecture, Encoder

LENGTHS, FIRST_LENGTHS = np.int32([70, 0, 1, 33, 70, 69, 64]), np.int32([70, 0, 1, 9, 0, 30, 64])


def problem(features=21, inner_features=531, heads=3):
    sizes = Architecture(
        **{"vocab_size": 30, "features": features, "inner_features": inner_features, "layers": 2},
        **{"heads": heads, "positions": 70, "token_types": 2, "epsilon": 1e-5},
        **{"start_id": 0, "end_id": 2},
    )
    rng, encoder = np.random.default_rng(0), Encoder(sizes, jnp.float32)
    table, ids = rng.standard_normal((30, features), "f"), rng.integers(0, 30, (70, 7), "i")
    inputs = table[ids], LENGTHS, np.arange(7), FIRST_LENGTHS
    shapes = jax.eval_shape(lambda: encoder.init(jax.random.key(0), *inputs, train=False))["params"]

    def random(path, leaf):
        spread = leaf.shape[-2] ** -0.5 if path[-1].key == "kernel" else 0.3
        return np.float32(rng.normal(path[-1].key == "scale", spread, leaf.shape))

    params = jax.tree.map_with_path(random, shapes)
    return (
        params,
        Lookup(table, ids),
        lambda: encoder.apply({"params": params}, *inputs, train=False)[0],
    )


def native(params, tokens, lengths=LENGTHS, heads=3):
    return encode(EncoderPanels.of(params), tokens, lengths, FIRST_LENGTHS, heads, 1e-5)


def assert_close(actual, expected):
    tolerance = {"portable": 2e-5, "amx": 0.06, "amx_shapes": 0.06}.get(
        library.instruction_set(), 3e-3
    )
    real = np.arange(70)[:, None, None] < LENGTHS[:, None]
    np.testing.assert_allclose(actual, np.where(real, expected, 0), atol=tolerance)


@pytest.mark.parametrize(("features", "inner", "heads"), [(21, 531, 3), (96, 8, 1)])
def test_the_states_are_the_flax_encoders(instruction_set, features, inner, heads):
    params, tokens, reference = problem(features, inner, heads)
    states = native(params, tokens, heads=heads)
    assert_close(states.padded(), reference())
    np.testing.assert_array_equal(states.first(), states.padded()[0])


def test_no_sum_overflows_when_every_term_is_as_large_as_can_be(instruction_set):
    params, tokens, reference = problem()
    widen, narrow = params["blocks"]["widen"], params["blocks"]["narrow"]
    widen["kernel"][:], widen["bias"][:] = 0, 1000
    narrow["kernel"][:] = np.sign(narrow["kernel"][:, :1])
    assert_close(native(params, tokens).padded(), reference())


def test_a_text_is_the_same_among_any_others(instruction_set):
    params, tokens, _ = problem()
    alone = native(params, tokens, LENGTHS * (np.arange(7) == 5)).padded()[:, 5]
    np.testing.assert_array_equal(alone, native(params, tokens).padded()[:, 5])


def test_nan_comes_out_as_nan(instruction_set):
    params, tokens, _ = problem()
    params["blocks"]["merge"]["kernel"][0, 2, 3] = np.nan
    assert np.isnan(native(params, tokens).padded()[0, 0]).all()


def test_what_does_not_fit_is_refused():
    params, tokens, _ = problem()
    faults = {
        "outside the table": lambda: native(params, tokens._replace(ids=tokens.ids + 1)),
        "exceeds the batch's width": lambda: native(params, tokens, LENGTHS + 1),
        "positions": lambda: native(params | {"positions": params["positions"][:69]}, tokens),
        "heads must divide": lambda: native(params, tokens, heads=2),
    }
    for message, call in faults.items():
        with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=message):
            jax.block_until_ready(call())
