"""Every instruction set that this CPU has, against plain JAX."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from revsum_jax.kernels import Lookup, LSTMWeights, Packed, reference
from revsum_jax.kernels.check import TOLERANCES, random_problem
from revsum_jax.kernels.cpu.lstm import Panels
from revsum_jax.kernels.dropout import Mask, dropped
from tests.kernels.native.problems import (
    LSTM_SEEDS,
    assert_close,
    attention_problem,
    attention_results,
    lstm_problem,
    lstm_results,
    native_lstm,
)

pytestmark = pytest.mark.usefixtures("instruction_set")

SMALL = {"time": 7, "batch": 8, "features": 5, "hidden": 19}  # One row of each length, 0 to 7.
both_precisions = pytest.mark.parametrize("precision", TOLERANCES)


@functools.cache
def expected_of_lstm(seed):
    return jax.jit(functools.partial(lstm_results, reference.bilstm, None))(*lstm_problem(seed))


@functools.cache
def expected_of_attention(seed):
    module, *problem = attention_problem(seed)
    return jax.jit(functools.partial(attention_results, module, packed=False))(*problem)


@pytest.mark.parametrize("seed", LSTM_SEEDS)
def test_the_lstms_values_and_gradients_match_the_reference(seed):
    for precision, tolerance in TOLERANCES.items():
        actual = lstm_results(native_lstm, precision, *lstm_problem(seed))
        assert_close(actual, expected_of_lstm(seed), tolerance)


@pytest.mark.parametrize("seed", range(4))
def test_dropout_attention_and_pooling_match_the_plain_layers(seed):
    actual = attention_results(*attention_problem(seed), packed=True)
    assert_close(actual, expected_of_attention(seed), TOLERANCES["float32"])


def test_the_activations_hold_from_tiny_to_infinite_sums():
    sums = np.float32([0, 1e-4, 0.3, 0.35, 1, 2.5, 8, 20, 79, 90, 1e30, np.inf])
    sums = np.concatenate([sums, -sums])
    weights = LSTMWeights(jnp.ones((2, 1, 4)), jnp.zeros((2, 1, 4)), jnp.zeros((2, 4)))
    states = native_lstm(sums[None, :, None], jnp.ones(len(sums), int), weights, "float32")
    gate = (1 + np.tanh(np.float64(sums) / 2)) / 2
    expected = gate * np.tanh(gate * np.tanh(np.float64(sums)))
    np.testing.assert_allclose(states.padded()[0, :, 0], expected, atol=3e-7)


def test_bfloat16_rounds_its_operands_as_jax_does():
    inputs, lengths, weights = random_problem(**SMALL | {"time": 1})
    rounded = jax.tree.map(lambda x: x.astype(jnp.bfloat16).astype(jnp.float32), (inputs, weights))
    expected = reference.bilstm(rounded[0], lengths, rounded[1]._replace(bias=weights.bias), None)
    assert_close([native_lstm(inputs, lengths, weights, "bfloat16").padded()], [expected], 1e-6)


@both_precisions
def test_a_frozen_table_and_ready_panels_change_no_bit(precision):
    inputs, lengths, weights = random_problem(**SMALL, vocabulary=11)
    states, _, *d_weights = lstm_results(native_lstm, precision, inputs, lengths, weights)
    ready = functools.partial(native_lstm, panels=Panels.of(weights, precision))
    frozen = lstm_results(lambda _, *rest: ready(inputs, *rest), precision, None, lengths, weights)
    chex.assert_trees_all_equal(frozen, [states, *d_weights])
    chex.assert_trees_all_equal(ready(inputs, lengths, weights, precision).padded(), states)


@both_precisions
@pytest.mark.parametrize("seed", [0, 1])
def test_a_texts_states_are_the_same_bits_alone(seed, precision):
    inputs, lengths, weights = lstm_problem(seed)
    together = native_lstm(inputs, lengths, weights, precision).padded()
    row = slice(lengths.argmax(), lengths.argmax() + 1)
    own = Lookup(inputs.table, inputs.ids[:, row]) if seed == 0 else inputs[:, row]
    alone = native_lstm(own, lengths[row], weights, precision).padded()
    np.testing.assert_array_equal(alone, together[:, row])


def test_nothing_past_the_last_packed_token_is_read():
    inputs, lengths, weights = random_problem(**SMALL)

    def results(filler):
        values = Packed.of(inputs, lengths).values.at[lengths.sum() :].set(filler)
        found = lstm_results(native_lstm, "float32", Packed(values, lengths), lengths, weights)
        found[1] = found[1][: lengths.sum()]
        return found

    assert_close(results(jnp.nan), results(0), tolerance=0)


def test_the_mask_is_the_plain_versions():
    states, lengths, _ = random_problem(**SMALL | {"features": 67})
    mask = Mask.draw(jax.random.key(0), jnp.array([0, 1, 2, 3, -1, 2**31 - 1, 70_000, 9]), 0.3)
    packed = Packed.of(states, lengths)
    np.testing.assert_array_equal(packed.dropped(mask).padded(), dropped(packed.padded(), mask))


@both_precisions
@pytest.mark.parametrize("bits", [0x7FC00000, 0xFFFFFFFF, 0x7F800001], ids=hex)
def test_a_nan_input_spoils_its_own_text_and_every_weights_gradient(bits, precision):
    inputs, lengths, weights = random_problem(**SMALL)
    row, inputs = int(lengths.argmax()), np.array(inputs)
    inputs.view(np.uint32)[3, row, 2] = bits
    states, d_inputs, *d_weights = lstm_results(native_lstm, precision, inputs, lengths, weights)
    expected = reference.bilstm(inputs, lengths, weights, None)
    np.testing.assert_array_equal(np.isnan(states), np.isnan(expected))
    np.testing.assert_array_equal(np.isnan(d_inputs).any(axis=(0, 2)), np.arange(8) == row)
    assert all(np.isnan(gradient).any() for gradient in d_weights)


@both_precisions
@pytest.mark.parametrize("name", LSTMWeights._fields)
def test_a_nan_weight_spoils_every_text(name, precision):
    inputs, lengths, weights = random_problem(**SMALL)
    weights = weights._replace(**{name: getattr(weights, name).at[0, ..., 0].set(jnp.nan)})
    states = native_lstm(inputs, lengths, weights, precision).padded()
    np.testing.assert_array_equal(np.isnan(states).any(axis=(0, 2)), lengths > 0)


def test_a_nan_state_spoils_its_own_texts_attention():
    module, lengths, (states, *others) = attention_problem(0)
    row = int(lengths.argmax())
    states[1, row, 0] = np.nan
    refined, attention, *_ = attention_results(module, lengths, (states, *others), packed=True)
    for result in (refined, attention):
        np.testing.assert_array_equal(
            np.isnan(result).all(axis=(0, 2)), np.arange(len(lengths)) == row
        )
        assert np.isfinite(np.delete(result, row, axis=1)).all()
