"""The sequence encoder (equation 1): the weights, handed to an LSTM back end."""

from typing import Any

import flax.linen as nn
import jax
from flax.traverse_util import flatten_dict, unflatten_dict

from revsum_jax.kernels import Inputs, Lengths, LSTMWeights, States
from revsum_jax.kernels.compute import Compute
from revsum_jax.kernels.cpu import lstm as native
from revsum_jax.kernels.cpu.encoder import EncoderPanels

PANELS = "panels"  # The collection that `panels_for` makes.


class BiLSTM(nn.Module):
    hidden_size: int
    compute: Compute

    @nn.compact
    def __call__(self, inputs: Inputs, lengths: Lengths) -> States:
        """States of 2 * hidden features, zero on padding."""
        gates = 4 * self.hidden_size
        bound = self.hidden_size**-0.5  # As the authors' PyTorch LSTM starts.

        def uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
            return jax.random.uniform(key, shape, minval=-bound, maxval=bound)

        weights = LSTMWeights(
            input=self.param("input", uniform, (2, inputs.shape[-1], gates)),
            recurrent=self.param("recurrent", uniform, (2, self.hidden_size, gates)),
            bias=self.param("bias", uniform, (2, gates)),
        )
        panels: native.Panels | None = self.get_variable(PANELS, "weights")
        if panels:
            return native.bilstm(inputs, lengths, weights, self.compute.dtype, panels)
        return self.compute.lstm(inputs, lengths, weights, self.compute.dtype)


def panels_for(compute: Compute, params: dict[str, Any]) -> dict[str, Any]:
    """More variables, for while `params` stay the same: the native kernels' weights, laid out."""
    if compute.native_encoder:
        return {PANELS: {"transformer": EncoderPanels.of(params["encoder"])}}
    if not compute.is_native:
        return {}
    nodes = flatten_dict(params, is_leaf=lambda _, node: set(node) == set(LSTMWeights._fields))
    panels = {
        (*path, "weights"): native.Panels.of(LSTMWeights(**node), compute.dtype)
        for path, node in nodes.items()
        if isinstance(node, dict)
    }
    return {PANELS: unflatten_dict(panels)}
