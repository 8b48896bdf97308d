"""Dropout whose mask belongs to the review, not to its place in a batch."""

from typing import TypeVar, cast

import flax.linen as nn
import jax

from revsum_jax.kernels import Packed, Rows
from revsum_jax.kernels.dropout import Mask, dropped

Form = TypeVar("Form", bound=jax.Array | Packed)


class RowDropout(nn.Module):
    """Draws each row's mask from (the "dropout" key, this module's path, the row's index).

    The mask therefore doesn't depend on the device count, the batch mates or the padding.
    """

    rate: float

    def __call__(self, states: Form, rows: Rows, *, train: bool) -> Form:
        mask = self.mask(rows, train=train)
        if mask is None:
            return states
        return cast(
            Form, states.dropped(mask) if isinstance(states, Packed) else dropped(states, mask)
        )

    def mask(self, rows: Rows, *, train: bool) -> Mask | None:
        return Mask.draw(self.make_rng("dropout"), rows, self.rate) if train and self.rate else None
