"""Rates reviews with a run's best checkpoint."""

import functools
import os
from collections.abc import Iterable, Sequence
from typing import TypedDict

import jax
import numpy as np

from revsum_jax.batch import Batch
from revsum_jax.config import Config, RuntimeConfig
from revsum_jax.config.fields import with_overrides
from revsum_jax.data.arrays import encode_split
from revsum_jax.data.plan import Shapes, predict_split
from revsum_jax.data.records import Review
from revsum_jax.data.text import clean
from revsum_jax.data.vocabulary import Vocabulary
from revsum_jax.errors import UserError
from revsum_jax.kernels import BACKENDS
from revsum_jax.models import Tree, apply_model, build_model, initial_params
from revsum_jax.models.compute import compute_for, resolve_runtime
from revsum_jax.runs.checkpoints import Checkpoints, committed_steps, load_checkpoint
from revsum_jax.runs.folder import RunFolder

CHUNK_REVIEWS = 8192  # Bounds memory, and is enough to fill most buckets' batches.
_MAX_DEFAULT_BATCH = 256  # A run from a large slice would pad one review to thousands.


class Prediction(TypedDict):
    rating: int  # The likeliest, from 1 to 5.
    probabilities: list[float]  # Of 1 to 5 stars.


class Predictor:
    """Made by `revsum_jax.load`. `predict` is its public method."""

    def __init__(self, run: str | os.PathLike[str], batch_size: int | None = None) -> None:
        if batch_size is not None and batch_size < 1:
            raise UserError(f"The batch size must be 1 or more, not {batch_size}.")
        folder = RunFolder(run)
        config = folder.read_manifest().config
        if not committed_steps(folder.checkpoints):
            raise UserError(f"{folder.path} has no checkpoint yet.")
        self._vocabulary = vocabulary = Vocabulary.load(folder.vocabulary)
        batch_size = batch_size or min(config.train.batch_size, _MAX_DEFAULT_BATCH)
        self._shapes = Shapes.of(batch_size, config.data.buckets, vocabulary)
        config = with_overrides(config, {"train.batch_size": batch_size, "train.microbatches": 1})
        model, frozen = build_model(
            config.model,
            vocabulary.tokenizer.vocab_size,
            vocabulary.vectors,
            compute_for(_runtime_here(config)),
        )
        like = {"params": jax.eval_shape(lambda: initial_params(model, jax.random.key(0)))}
        with Checkpoints(folder.checkpoints) as checkpoints:
            step = checkpoints.step_to_use()
        params = load_checkpoint(folder.checkpoints, step, like)["params"]

        @jax.jit
        def forward(params: Tree, frozen: Tree, batch: Batch) -> jax.Array:
            return jax.nn.softmax(apply_model(model, params, frozen, batch))

        self._forward = functools.partial(
            forward, *jax.device_put((params, frozen), jax.local_devices()[0])
        )

    def predict(
        self, reviews: Iterable[str | None], summaries: Iterable[str | None] | None = None
    ) -> list[Prediction]:
        """One `{"rating": ..., "probabilities": [...]}` per review, in order.

        Texts are cleaned as in training. Any of them may be None or empty, and `summaries` may be
        left out.
        """
        bodies = _cleaned(reviews, "reviews")
        titles = [""] * len(bodies) if summaries is None else _cleaned(summaries, "summaries")
        if len(bodies) != len(titles):
            raise UserError(f"Got {len(bodies)} reviews but {len(titles)} summaries.")
        records = list(map(Review, bodies, titles))
        return [
            prediction
            for start in range(0, len(records), CHUNK_REVIEWS)
            for prediction in self.predict_records(records[start : start + CHUNK_REVIEWS])
        ]

    def predict_records(self, records: Sequence[Review]) -> list[Prediction]:
        """As `predict`, for what the reader has already cleaned."""
        split = encode_split(self._vocabulary, records)
        probabilities = predict_split(self._forward, split, self._shapes)
        ratings = probabilities.argmax(axis=1) + 1
        # Float32 holds about seven digits; the rest would be noise in the output.
        rounded = np.round(probabilities.astype(np.float64), 7)
        return [
            Prediction(rating=rating, probabilities=row)
            for rating, row in zip(ratings.tolist(), rounded.tolist(), strict=True)
        ]


def _runtime_here(config: Config) -> RuntimeConfig:
    """The run's own settings, but for a back end that this machine lacks."""
    device = jax.local_devices()[0]
    if BACKENDS[config.runtime.lstm].runs_on(device):
        return config.runtime
    return resolve_runtime(with_overrides(config, {"runtime.lstm": "auto"}), device)


def _cleaned(texts: Iterable[str | None], name: str) -> list[str]:
    if isinstance(texts, str):
        raise UserError(f"{name} must be a list of texts, not one text.")
    texts = list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str | None):
            raise UserError(f"{name}[{index}] must be text or None, not {text!r}.")
    return [clean(text or "") for text in texts]
