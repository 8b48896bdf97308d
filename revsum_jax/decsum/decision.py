"""A regressor's run as DecSum's decision function, and what each token does for its answer."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from revsum_jax.batch import Batch
from revsum_jax.corpus.arrays import Split, encode_split
from revsum_jax.corpus.plan import Shapes, predict_split
from revsum_jax.errors import UserError
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.layers import Tree
from revsum_jax.reading.fingerprints import fingerprint, group_fingerprint
from revsum_jax.reading.records import Review

_WIDTHS = (16, 32, 48, 64, 96, 128, 192, 256, 512, 1024, 2048)
_INTEGRATION_POINTS = 24


class RunDecision:
    """From texts to predicted ratings. In a text, each line is a review."""

    def __init__(self, run: LoadedRun) -> None:
        run.require("decide")
        self.run = run
        if not run.folder.calibration.exists():
            raise UserError(f"{run.name} hasn't finished, and is calibrated only then. Resume it.")
        self._intercept, self._slope = run.folder.read_calibration("intercept", "slope")
        self._joins = run.manifest.config.data.join_reviews
        self.shapes = Shapes.by_tokens(_WIDTHS, run.vocabulary)
        self._predict, self._attention = run.compiled("predict"), run.compiled("attention")
        self._integrated = functools.partial(jax.jit(self._integrated_gradients), run.variables)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        rows = [self.rows_of(text.split("\n")) for text in texts]
        counts = np.array([len(own) for own in rows])
        split = self._encoded([row for own in rows for row in own])
        stars = predict_split(self._predict, split, self.shapes).astype(float)
        means = np.add.reduceat(stars, np.cumsum(counts) - counts) / counts
        return self._intercept + self._slope * means

    def rows_of(self, reviews: list[str]) -> list[str]:
        """What the model is given: one row for each review, or one for all."""
        return [" ".join(reviews)] if self._joins or not reviews else reviews

    def attention(self, rows: Sequence[str]) -> list[np.ndarray]:
        """For each row, the weight of every token that the model reads."""
        return self._by_token(self._attention, rows)

    def integrated_gradients(self, rows: Sequence[str]) -> list[np.ndarray]:
        """Each token's part in the row's stars, from a row of zero embeddings.

        See Sundararajan et al. 2017. The parts are not calibrated.
        """
        parts = self._by_token(self._integrated, rows)
        if (every := np.concatenate(parts)).size and not every.any():
            raise UserError(
                f"{self.run.name} ignores `presence`, which integrated gradients needs."
            )
        return parts

    def unseen(self, name: str, reviews: list[str]) -> list[str]:
        """A group's reviews without those that it learned from: none, if it learned the group."""
        learned, texts = self.run.learned, list(filter(None, reviews))
        whole = fingerprint(Review(" ".join(texts), ""))
        if group_fingerprint(name) in learned or (self._joins and whole in learned):
            return []
        return [text for text in texts if fingerprint(Review(text, "")) not in learned]

    def _integrated_gradients(self, variables: Tree, batch: Batch) -> jax.Array:
        def total(presence: jax.Array) -> jax.Array:
            stars: Any = self.run.model.apply(variables, batch, presence, method="predict")
            return stars.sum()

        def add(parts: jax.Array, point: jax.Array) -> tuple[jax.Array, None]:
            place, weight = point
            return parts + weight / 2 * jax.grad(total)(jnp.full_like(parts, (place + 1) / 2)), None

        points = np.transpose(np.polynomial.legendre.leggauss(_INTEGRATION_POINTS))
        return jax.lax.scan(add, jnp.zeros(batch.review.ids.shape), jnp.array(points))[0]

    def _by_token(
        self, function: Callable[[Batch], jax.Array], rows: Sequence[str]
    ) -> list[np.ndarray]:
        def widened(batch: Batch) -> np.ndarray:
            missing = self.shapes.review_widths[-1] - batch.review.ids.shape[1]
            return np.pad(function(batch), ((0, 0), (0, missing)))

        split = self._encoded(rows)
        values = predict_split(widened, split, self.shapes)
        return [row[:length] for row, length in zip(values, split.review.lengths, strict=True)]

    def _encoded(self, rows: Sequence[str]) -> Split:
        return encode_split(self.run.vocabulary, [Review(row, "") for row in rows])
