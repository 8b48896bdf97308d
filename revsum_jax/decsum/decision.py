"""A run as DecSum's decision function: a classifier, or a regressor that can be looked into."""

import functools
import json
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np

from revsum_jax.batch import STARS, Batch
from revsum_jax.config.loading import run_file
from revsum_jax.corpus.arrays import Split, encode_split
from revsum_jax.corpus.plan import Shapes, predict_split
from revsum_jax.decsum.document import TextFunction, checked
from revsum_jax.errors import UserError
from revsum_jax.inference.inputs import chunks
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.predictor import Predictor
from revsum_jax.layers import Tree
from revsum_jax.models.classifier import Classifier
from revsum_jax.reading.fingerprints import fingerprint, group_fingerprint
from revsum_jax.reading.records import Review

_WIDTHS = (16, 32, 48, 64, 96, 128, 192, 256, 512, 1024, 2048)
_INTEGRATION_POINTS = 24
_NEUTRAL_STARS = 3.25  # A sentence that is rated below this leans against its product.
_TRANSFORMER_SAMPLE = 100  # Reviews of a product, which take two cores half a minute.


def open_decision(decision: str | os.PathLike[str] | Callable[[list[str]], Any]) -> TextFunction:
    """From a run, an export, a hub name, a callable, or "FILE.py:NAME" for one in that file."""
    if callable(decision):
        return checked(decision)
    if os.fspath(decision).endswith(".py") and Path(decision).is_file():
        raise UserError(f"Name the function in that file, as {decision}:NAME.")
    path, _, name = os.fspath(decision).rpartition(":")
    if not path.endswith(".py"):
        run = LoadedRun(decision)
        return ClassifierDecision(run) if "rate" in run.task.uses else RegressorDecision(run)
    function = run_file(Path(path)).get(name)
    if not callable(function):
        raise UserError(f"{path} defines no function {name}.")
    return checked(function)


class RunDecision:
    """From texts to predicted ratings. In a text, each line is a review."""

    def __init__(self, run: LoadedRun, intercept: float = 0.0, slope: float = 1.0) -> None:
        self.run, self._intercept, self._slope = run, intercept, slope
        data = run.manifest.config.data
        self._joins = data.join_reviews
        self.neutral = intercept + slope * _NEUTRAL_STARS
        self.sample = _TRANSFORMER_SAMPLE if run.vocabulary.architecture else None
        if self._joins:  # It would cut more off.
            self.sample = data.first_reviews

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        rows = [self.rows_of(text.split("\n")) for text in texts]
        distinct = list(dict.fromkeys(row for own in rows for row in own))
        values = np.concatenate([self._stars(chunk) for chunk in chunks(distinct)])
        stars = dict(zip(distinct, values.tolist(), strict=True))
        means = np.array([sum(stars[row] for row in own) / len(own) for own in rows])
        return self._intercept + self._slope * means

    @functools.cached_property
    def error(self) -> float | None:
        """Its typical miss on dev, in stars. A hub model or an unfinished run has no record."""
        results = self.run.folder.results
        dev = json.loads(results.read_bytes()).get("dev", {}) if results.exists() else {}
        return math.sqrt(dev["mse"]) if "mse" in dev else dev.get("mae")

    def rows_of(self, reviews: list[str]) -> list[str]:
        """What the model is given: one row for each review, or one for all."""
        return [" ".join(reviews)] if self._joins or not reviews else reviews

    def unseen(self, name: str, reviews: list[str]) -> list[str]:
        """A group's reviews without those that it learned from: none, if it learned the group."""
        learned, texts = self.run.learned, list(filter(None, reviews))
        whole = fingerprint(Review(" ".join(texts), ""))
        if group_fingerprint(name) in learned or (self._joins and whole in learned):
            return []
        return [text for text in texts if fingerprint(Review(text, "")) not in learned]

    def _stars(self, rows: Sequence[str]) -> np.ndarray:
        raise NotImplementedError


class ClassifierDecision(RunDecision):
    """A row's stars are the `expected_rating` that `revsum predict` gives it."""

    def __init__(self, run: LoadedRun) -> None:
        super().__init__(run)
        self._predictor = Predictor(run)

    def _stars(self, rows: Sequence[str]) -> np.ndarray:
        as_summary = cast(Classifier, self.run.model).rates_the_summary
        records = [Review(row, row if as_summary else "") for row in rows]
        split = encode_split(self.run.vocabulary, records)
        return self._predictor.probabilities(split) @ np.arange(1, STARS + 1)


class RegressorDecision(RunDecision):
    def __init__(self, run: LoadedRun) -> None:
        run.require("decide")
        if not run.folder.calibration.exists():
            raise UserError(f"{run.name} hasn't finished, and is calibrated only then. Resume it.")
        super().__init__(run, *run.folder.read_calibration("intercept", "slope"))
        self.shapes = Shapes.by_tokens(_WIDTHS, run.vocabulary)
        self._predict, self._attention = run.compiled("predict"), run.compiled("attention")
        self._integrated = functools.partial(jax.jit(self._integrated_gradients), run.variables)

    def _stars(self, rows: Sequence[str]) -> np.ndarray:
        return predict_split(self._predict, self._encoded(rows), self.shapes)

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
