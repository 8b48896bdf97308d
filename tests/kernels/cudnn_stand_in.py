"""Takes the place of JAX's CUDA plug-in, so that `jax.experimental.rnn` traces, lowers and runs.

The binding's own Python runs unchanged. Its two primitives get CPU rules built on `lstm_ref`, the
portable twin that JAX tests cuDNN against, made as unforgiving as cuDNN may be: NaN on padding
and for an empty row. None of this shows that the real library works.
"""

import contextlib
import functools
import types
from unittest import mock

import jax
import jax.numpy as jnp
from jax.experimental import rnn
from jax.interpreters import mlir
from jaxlib import gpu_rnn

from revsum_jax.kernels import BACKENDS


def _twin(x, h_0, c_0, w, lengths, *, cudnn_allow_tf32, dropout, **sizes):
    weights = rnn.unpack_lstm_weights(w, **sizes)
    return rnn.lstm_ref(x, h_0, c_0, *weights, lengths, dropout=dropout, **sizes)


def _spoiled(sequences, lengths):
    real = jnp.arange(sequences.shape[1]) < lengths[:, None]
    return jnp.where(real[..., None] & (lengths.min() > 0), sequences, jnp.nan)


def _forward(x, h_0, c_0, w, lengths, **settings):
    y, h_n, c_n = _twin(x, h_0, c_0, w, lengths, **settings)
    return _spoiled(y, lengths), h_n, c_n, jnp.zeros(1)


def _backward(dy, dh_n, dc_n, x, h_0, c_0, w, y, reserve, lengths, **settings):
    _, vjp = jax.vjp(functools.partial(_twin, lengths=lengths, **settings), x, h_0, c_0, w)
    dx, *others = vjp((dy, dh_n, dc_n))
    return _spoiled(dx, lengths), *others


@contextlib.contextmanager
def installed():
    plug_in = types.SimpleNamespace(build_rnn_descriptor=lambda *_: b"descriptor")
    for primitive, on_cpu, on_cuda in (
        (rnn.rnn_fwd_p, _forward, gpu_rnn.cudnn_rnn_lowering),
        (rnn.rnn_bwd_p, _backward, gpu_rnn.cudnn_rnn_bwd_lowering),
    ):
        mlir.register_lowering(primitive, mlir.lower_fun(on_cpu), platform="cpu")
        mlir.register_lowering(
            primitive, functools.partial(on_cuda.func, plug_in, "cu"), platform="cuda"
        )
    sizes = "compute_rnn_workspace_reserve_space_sizes"
    with (
        mock.patch.object(gpu_rnn, sizes, return_value=(1, 1), create=True),
        mock.patch.dict(BACKENDS, cudnn=BACKENDS["cudnn"]._replace(runs_on=lambda chip: True)),
    ):
        yield
