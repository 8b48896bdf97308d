"""A handler returns an error for what doesn't fit, and never reads out of bounds."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from revsum_jax.kernels.check import random_problem
from revsum_jax.kernels.cpu import attention, library, lstm, packed
from tests.kernels.native.problems import (
    attention_problem,
    attention_results,
    lstm_results,
    native_lstm,
)

SMALL = {"time": 7, "batch": 8, "features": 5, "hidden": 6}
REFUSED = (jax.errors.JaxRuntimeError, ValueError)  # JAX's class depends on the error's code.


@pytest.fixture(scope="module")
def calls():
    """A good call of every kernel: its name, arguments and results."""
    recorded = {}

    def recording(kernel, arguments, results, overwrites=None):
        recorded[kernel, len(arguments)] = (kernel, list(arguments), list(results))
        return library.call(kernel, arguments, results, overwrites)

    with pytest.MonkeyPatch.context() as patch:
        for module in (attention, lstm, packed):
            patch.setattr(module, "call", recording)
        for vocabulary in (None, 11):
            # Half as many features must need fewer tiles, or the same panels would still fit.
            problem = random_problem(**SMALL | {"features": 40}, vocabulary=vocabulary)
            lstm_results(native_lstm, "bfloat16", *problem)
        attention_results(*attention_problem(1), packed=True)
    assert len({kernel for kernel, _ in recorded}) == 10
    return list(recorded.values())


def run(*call):
    return jax.block_until_ready(library.call(*call))


@pytest.mark.parametrize(
    ("length", "message"), [(-1, "a length is negative"), (2**31 - 1, "a length exceeds")]
)
def test_every_kernel_checks_the_lengths(calls, length, message):
    for kernel, (lengths, *others), results in calls:
        if kernel != "lstm_panels":
            with pytest.raises(REFUSED, match=message):
                run(kernel, [lengths.at[1].set(length), *others], results)


@pytest.mark.parametrize("vocabulary", [None, 11])
def test_a_length_one_past_the_width_is_refused(vocabulary):
    inputs, lengths, weights = random_problem(**SMALL, vocabulary=vocabulary)
    with pytest.raises(REFUSED, match="a length exceeds the batch's width"):
        jax.block_until_ready(native_lstm(inputs, lengths + 1, weights, "float32"))


@pytest.mark.parametrize("id_", [-1, 11, 2**31 - 1])
def test_an_id_outside_the_table_is_refused_unless_it_is_padding(id_):
    inputs, lengths, weights = random_problem(**SMALL, vocabulary=11)

    def states(ids):
        return np.asarray(
            native_lstm(inputs._replace(ids=ids), lengths, weights, "float32").padded()
        )

    on_padding = jnp.where(jnp.arange(7)[:, None] < lengths, inputs.ids, id_)
    np.testing.assert_array_equal(states(on_padding), states(inputs.ids))
    with pytest.raises(REFUSED, match="an id is outside the table"):
        states(inputs.ids.at[6, lengths.argmax()].set(id_))


def test_every_buffer_that_is_too_small_is_refused(calls):
    def shrunk(buffers):
        for index, buffer in enumerate(buffers):
            # Cutting the first axis of some and the last of others keeps this test short.
            shape = list(buffer.shape) or [0]
            shape[-(index % 2)] //= 2
            yield index, tuple(shape), buffer.dtype

    complaint = "must have the shape|exceeds|outside|must divide|four"
    for kernel, arguments, results in calls:
        # Fewer lengths can make a smaller problem that is sound.
        for index, shape, dtype in list(shrunk(arguments))[1:]:
            small = np.resize(arguments[index], shape).astype(dtype)
            with pytest.raises(REFUSED, match=complaint):
                run(kernel, [*arguments[:index], small, *arguments[index + 1 :]], results)
        for index, shape, dtype in shrunk(results):
            small = jax.ShapeDtypeStruct(shape, dtype)
            with pytest.raises(REFUSED, match=complaint):
                run(kernel, arguments, [*results[:index], small, *results[index + 1 :]])


def test_a_wrong_dtype_or_a_missing_buffer_is_named():
    lengths, results = jnp.array([2, 1]), [library.floats(2, 3)]
    with pytest.raises(REFUSED, match="packed has the wrong dtype"):
        run("sum_texts", [lengths, jnp.ones((4, 3), jnp.float16)], results)
    with pytest.raises(REFUSED, match="packed is missing"):
        run("sum_texts", [lengths], results)
