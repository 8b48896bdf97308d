"""DecSum's decision function, which forecasts a group's mean rating from its first reviews."""

import collections
from collections.abc import Callable, Iterator

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.corpus.group_sources import open_group_source
from revsum_jax.corpus.prepared import Corpus
from revsum_jax.corpus.sources import Source
from revsum_jax.models.regressors import Regressor
from revsum_jax.tasks.task import Calibration, Outputs, Scores, Task
from revsum_jax.tokens.vocabulary import Vocabulary, pretrained_vocabulary


class ForecastingTask(Task):
    """The outputs are stars for rows, and a group's rows are averaged.

    A few early reviews are noisy evidence of the long run, so their average must shrink towards
    the typical rating. How far is fitted on dev, by least squares.
    """

    base, uses, columns, logged = Regressor, ("decide",), ("rating",), ("mse",)

    def source(self, with_summaries: Callable[[Source], Source]) -> Source:
        return open_group_source(self.config.data)

    def new_vocabulary(self, source: Source) -> Vocabulary:
        model, limit = self.config.model, self.config.data.max_tokens
        if not model.pretrained:
            return super().new_vocabulary(source)
        window = model.attention_window
        return pretrained_vocabulary(model.pretrained, limit, sliding=True, window=window)

    def check_corpus(self, corpus: Corpus, name: str) -> None:
        """Its rows' own ratings aren't what dev is scored against."""

    def calibrate(self, dev: Outputs) -> Calibration:
        _, scores, future = _by_group(dev, {"intercept": 0, "slope": 1})
        spread, constant = scores - scores.mean(), float(future.mean())
        slope = float(spread @ future / (spread @ spread)) if np.ptp(scores) else 0.0
        intercept = constant - slope * float(scores.mean())
        return {"intercept": intercept, "slope": slope, "constant": constant}

    def scores(self, outputs: Outputs, calibration: Calibration) -> Scores:
        _, scores, future = _by_group(outputs, calibration)
        errors, stars = np.square(scores - future), [review.rating for review in outputs.reviews]
        varied = np.ptp(stars) and np.ptp(outputs.values)  # Joined reviews have no stars.
        return {
            "count": len(future),
            "mse": float(errors.mean()),
            "mse_standard_error": float(errors.std() / len(errors) ** 0.5),
            "constant_mse": float(np.square(calibration["constant"] - future).mean()),
            "review_correlation": float(np.corrcoef(outputs.values, stars)[0, 1])
            if varied
            else None,
        }

    def merit(self, scores: Scores) -> float:
        return -scores["mse"]

    def beats_a_constant(self, scores: Scores) -> bool:
        return scores["mse"] < scores["constant_mse"]

    def predictions(self, outputs: Outputs, calibration: Calibration) -> Iterator[Scores]:
        for name, score, future in zip(*_by_group(outputs, calibration), strict=True):
            yield {"id": name, "prediction": float(score), "future_rating": float(future)}

    def precision_in_use(self) -> str:
        """DecSum takes the logarithm of tiny differences between its answers."""
        return "float32" if self.config.runtime.precision == "float32" else "auto"


def _by_group(outputs: Outputs, line: Calibration) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The ids, the calibrated mean outputs and the future ratings."""
    rows = collections.defaultdict(list)
    for index, review in enumerate(outputs.reviews):
        rows[review.product].append(index)
    means = np.array([outputs.values[own].mean(dtype=float) for own in rows.values()])
    shares = np.array([outputs.reviews[own[0]].rating_shares for own in rows.values()])
    return list(rows), line["intercept"] + line["slope"] * means, shares @ np.arange(1, STARS + 1)
