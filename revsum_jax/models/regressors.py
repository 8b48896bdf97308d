"""DecSum's decision function (Hsu and Tan 2021): a text's rating as one number."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from revsum_jax.batch import STARS, Batch
from revsum_jax.errors import UserError
from revsum_jax.layers.self_attention import TokenScores, attention_pool
from revsum_jax.models.base import Model, Objective, Presence, Pretrained, Recurrent

_TYPICAL_STARS = 3.7  # What an untrained model answers.


class Estimate(NamedTuple):
    stars: Float[Array, " batch"]
    attention: Float[Array, "batch time"]


class Regressor(Model):
    """A subclass defines `__call__` alone."""

    def __call__(self, batch: Batch, presence: Presence = None, *, train: bool) -> Estimate:
        raise NotImplementedError

    def regress(self, features: Float[Array, "batch features"]) -> Float[Array, " batch"]:
        head = nn.Dense(1, kernel_init=nn.initializers.normal(0.02), name="regressor")
        return _TYPICAL_STARS + head(features)[:, 0]

    def objective(self, batch: Batch, epochs_done: Scalar) -> Objective:
        assert batch.rating_shares is not None
        mean_stars = (batch.rating_shares * jnp.arange(1, STARS + 1)).sum(axis=1)
        stars, attention = self(batch, train=True)
        wanted = batch.review.lengths.shape, batch.review.ids.shape
        if (shapes := (stars.shape, attention.shape)) != wanted:
            raise UserError(f"An Estimate needs the shapes {wanted}, batch first, not {shapes}.")
        return Objective(jnp.square(stars - mean_stars), {})

    def predict(self, batch: Batch, presence: Presence = None) -> Float[Array, " batch"]:
        return self(batch, presence, train=False).stars

    def attention(self, batch: Batch) -> Float[Array, "batch time"]:
        return self(batch, train=False).attention


class BiLSTMRegressor(Recurrent, Regressor):
    @nn.compact
    def __call__(self, batch: Batch, presence: Presence = None, *, train: bool) -> Estimate:
        states, lengths = self.encode("review", batch, presence, train=train)
        scores = TokenScores(self.config.hidden_size, 1, name="scores")(states)
        pooled, attention = attention_pool(states, lengths, scores)
        return Estimate(self.regress(pooled), attention[..., 0].T)


class Longformer(Pretrained, Regressor):
    """Reads the rating from the first token, which alone has global attention."""

    options = Pretrained.options | {"model.attention_window"}

    @nn.compact
    def __call__(self, batch: Batch, presence: Presence = None, *, train: bool) -> Estimate:
        states, attention = self.transform(batch, presence, train=train)
        pooled = jnp.tanh(nn.Dense(states.shape[-1], name="pooler")(states[0]))
        return Estimate(self.regress(pooled), attention[1:-1].mean(axis=-1).T)
