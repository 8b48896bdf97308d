"""Back ends with faults, for a trial's processes to import."""

import ctypes
import os
import signal
import time

import jax
import jax.numpy as jnp
import numpy as np

from revsum_jax.kernels.xla import scan


def _after(action, inputs, *others):
    """The scan, after something that happens at every launch and not in compiling."""

    def act(lengths):
        action()
        return lengths

    lengths = jax.pure_callback(act, others[0], others[0])
    return scan.bilstm(inputs, lengths, *others[1:])


def slow(*problem):
    return _after(lambda: time.sleep(0.1), *problem)


def hangs(*problem):
    return _after(ctypes.PyDLL(None).pause, *problem)  # With the interpreter's lock held.


def crashes(*problem):
    return _after(lambda: ctypes.string_at(0), *problem)


def is_killed(*problem):
    return _after(lambda: os.kill(os.getpid(), signal.SIGKILL), *problem)


def raises(*_):
    raise RuntimeError("CUDNN_STATUS_BAD_PARAM")


def gives_nan(*problem):
    return np.nan * scan.bilstm(*problem)


def lies_in_a_gradient(inputs, lengths, weights, dtype):
    bias = 1.01 * weights.bias - jax.lax.stop_gradient(0.01 * weights.bias)
    return scan.bilstm(inputs, lengths, weights._replace(bias=bias), dtype)


def lies_on_long_texts(inputs, lengths, *others):
    return scan.bilstm(inputs, jnp.minimum(lengths, 96), *others)


def needs_terabytes(inputs, lengths, *others):
    reserve = jax.ShapeDtypeStruct((len(inputs), 2**34), jnp.int32)
    filled = jax.pure_callback(lambda _: os.abort(), reserve, lengths)
    return scan.bilstm(inputs, lengths + filled[0, 0], *others)
