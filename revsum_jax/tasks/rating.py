"""Classifiers, whose outputs are the log-probabilities of the five ratings."""

from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np

from revsum_jax.corpus.sources import Source
from revsum_jax.corpus.transfer import with_transfer_text
from revsum_jax.models.classifier import Classifier
from revsum_jax.scoring import metrics
from revsum_jax.scoring.calibration import fit_temperature, with_temperature
from revsum_jax.tasks.task import Calibration, Outputs, Scores, Task, Use, facts_of
from revsum_jax.tokens.vocabulary import Vocabulary, with_pair_limits, with_shared_limit


class RatingTask(Task):
    base: ClassVar[type[Classifier]] = Classifier
    uses: ClassVar[tuple[Use, ...]] = ("rate",)
    options = frozenset({"train.select_by", "train.calibrate", "model.summary_dropout"})
    options |= {
        "teacher.run",
        "teacher.config",
        "model.teacher_weight",
        "model.teacher_temperature",
    }
    logged = ("loss", "accuracy", "macro_f1", "mae")

    def source(self, with_summaries: Callable[[Source], Source]) -> Source:
        rated = super().source(with_summaries)
        return with_transfer_text(rated, self.config.teacher, self.config.data)

    def with_limits(self, vocabulary: Vocabulary) -> Vocabulary:
        data, vocabulary = self.config.data, super().with_limits(vocabulary)
        if not vocabulary.architecture:
            return vocabulary
        limit = with_pair_limits if self.model.separates_texts else with_shared_limit
        return limit(vocabulary, data.max_tokens, data.max_summary_words)

    def calibrate(self, dev: Outputs) -> Calibration:
        if not self.config.train.calibrate:
            return {}
        return {"temperature": fit_temperature(dev.values, _labels(dev))}

    def scores(self, outputs: Outputs, calibration: Calibration) -> Scores:
        return metrics.scores_with_loss(_calibrated(outputs, calibration), _labels(outputs))

    def merit(self, scores: Scores) -> float:
        select_by = self.config.train.select_by
        return -scores["mae"] if select_by == "mae" else scores[select_by]

    def beats_a_constant(self, scores: Scores) -> bool:
        return scores["accuracy"] > scores["majority"]["accuracy"]

    def predictions(self, outputs: Outputs, calibration: Calibration) -> Iterator[Scores]:
        rated = metrics.predictions(np.exp(_calibrated(outputs, calibration)))
        for prediction, review in zip(rated, outputs.reviews, strict=True):
            yield {**prediction, **facts_of(review)}


def _labels(outputs: Outputs) -> np.ndarray:
    return np.array([review.rating - 1 for review in outputs.reviews])


def _calibrated(outputs: Outputs, calibration: Calibration) -> np.ndarray:
    return with_temperature(outputs.values, calibration.get("temperature", 1))
