"""The encoder of BERT, RoBERTa and Longformer, time-major like the BiLSTM."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from revsum_jax.batch import Tokens
from revsum_jax.kernels import Lengths, Rows
from revsum_jax.kernels.xla.affine import affine
from revsum_jax.layers.dropout import RowDropout
from revsum_jax.layers.linear import linear
from revsum_jax.layers.masking import real_positions
from revsum_jax.layers.windowed_attention import attend, attend_nearby


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """All that is needed to build an encoder again without its checkpoint."""

    vocab_size: int
    features: int
    inner_features: int
    layers: int
    heads: int
    positions: int  # The longest input, with its start and end tokens.
    token_types: int
    epsilon: float
    start_id: int
    end_id: int
    # For each layer, how far a token sees to either side. Empty for full attention.
    reach: tuple[int, ...] = ()
    # The end tokens between a pair's texts: 2 for RoBERTa, but 1 in any run that didn't store it.
    separators: int = 1

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Architecture":
        renamed = {name.replace("width", "features"): value for name, value in fields.items()}
        return dataclasses.replace(cls(**renamed), reach=tuple(fields["reach"]))

    def as_json(self) -> dict[str, Any]:
        """Under the names that run folders have always stored."""
        return {name.replace("features", "width"): value for name, value in vars(self).items()}

    def as_longformer(self, positions: int, window: int | None) -> "Architecture":
        """Without a `window`, a Longformer keeps its own, and the others take the usual 512."""
        reach = self.reach if self.reach and not window else ((window or 512) // 2,) * self.layers
        return dataclasses.replace(self, positions=positions, reach=reach)


def with_ends(text: Tokens, architecture: Architecture) -> Tokens:
    """Adds the start and end tokens, so the width grows by two."""
    ids = jnp.pad(text.ids, ((0, 0), (1, 1)), constant_values=architecture.start_id)
    inside = jnp.arange(ids.shape[1]) <= text.lengths[:, None]
    return Tokens(jnp.where(inside, ids, architecture.end_id), text.lengths + 2)


class Block(nn.Module):
    """Self-attention and a feed-forward layer, each with its residual and then LayerNorm."""

    architecture: Architecture
    dtype: DTypeLike  # Of the products' operands.
    dropout: float
    train: bool

    @nn.compact
    def __call__(
        self,
        states: Float[Array, "time batch features"],
        reach: jax.Array,
        lengths: Lengths,
        rows: Rows,
    ) -> tuple[Float[Array, "time batch features"], Float[Array, "time batch heads"]]:
        """The next states, and the first token's attention."""
        sizes = self.architecture

        def dense(name: str, inputs: jax.Array, features: int = sizes.features) -> jax.Array:
            return affine(self.dtype, inputs, *linear(name, inputs.shape[-1], features))

        def heads(prefix: str, asking: jax.Array) -> list[jax.Array]:
            query = dense(f"{prefix}query", asking) * (sizes.features // sizes.heads) ** -0.5
            parts = (query, dense(f"{prefix}key", states), dense(f"{prefix}value", states))
            return [x.reshape(*x.shape[:2], sizes.heads, -1).astype(self.dtype) for x in parts]

        def residual(name: str, states: jax.Array, change: jax.Array) -> jax.Array:
            change = RowDropout(self.dropout, name=f"{name}_dropout")(
                change, rows, train=self.train
            )
            return _layer_norm(f"{name}_norm", sizes)(states + change)

        real = jnp.arange(states.shape[0]) < lengths[:, None, None, None]
        query, key, value = heads("", states)
        if sizes.reach:
            attended = attend_nearby(query, key, value, lengths, reach, max(sizes.reach))
            query, key, value = heads("global_", states[:1])
            first, weights = attend(query, key, value, real)
            attended = attended.at[:1].set(first)
        else:
            attended, weights = attend(query, key, value, real)

        states = residual("attention", states, dense("merge", attended.reshape(states.shape)))
        inner = _gelu(dense("widen", states, sizes.inner_features))
        states = residual("output", states, dense("narrow", inner))
        return states, weights[:, :, 0].transpose(2, 0, 1)


class Encoder(nn.Module):
    architecture: Architecture
    dtype: DTypeLike
    dropout: float = 0.0

    @nn.compact
    def __call__(
        self,
        embedded: Float[Array, "time batch features"],
        lengths: Lengths,
        rows: Rows,
        first_lengths: Lengths | None = None,
        *,
        train: bool,
    ) -> tuple[Float[Array, "time batch features"], Float[Array, "time batch heads"]]:
        """The states, and the last block's attention.

        In a pair of texts, the second starts after `first_lengths` tokens.
        """
        sizes, start = self.architecture, nn.initializers.normal(0.02)
        positions = self.param("positions", start, (sizes.positions, sizes.features))
        token_types = self.param("token_types", start, (sizes.token_types, sizes.features))
        types = token_types[0]
        if first_lengths is not None and sizes.token_types > 1:  # RoBERTa has only one.
            types = jnp.where(real_positions(embedded, first_lengths), types, token_types[1])
        states = embedded + positions[: embedded.shape[0], None] + types
        states = _layer_norm("input_norm", sizes)(states)
        states = RowDropout(self.dropout, name="input_dropout")(states, rows, train=train)

        # One block is compiled for all the layers, but not to train on a CPU: there a loop widens
        # the whole stack of bfloat16 activations to add each layer's.
        unrolled = train and jax.default_backend() == "cpu"
        blocks = nn.scan(
            Block,
            variable_axes={"params": 0},
            split_rngs={"params": True, "dropout": True},
            in_axes=(0, nn.broadcast, nn.broadcast),
            unroll=sizes.layers if unrolled else 1,
        )(sizes, self.dtype, self.dropout, train, name="blocks")
        reach = jnp.array(sizes.reach or [0] * sizes.layers)
        states, attention = blocks(states, reach, lengths, rows)
        return states, attention[-1]


@jax.checkpoint  # Its intermediates are a block's largest arrays, and cheap to compute again.
def _gelu(inputs: jax.Array) -> jax.Array:
    return nn.gelu(inputs, approximate=False)


def _layer_norm(name: str, architecture: Architecture) -> nn.LayerNorm:
    return nn.LayerNorm(architecture.epsilon, use_fast_variance=False, name=name)
