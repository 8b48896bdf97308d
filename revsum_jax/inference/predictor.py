"""Rates reviews with a run's best checkpoint."""

import functools
import logging
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np

from revsum_jax.corpus.arrays import Split
from revsum_jax.corpus.plan import predict_split
from revsum_jax.errors import UserError
from revsum_jax.inference.inputs import Texts, as_records, chunks
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.summarizer import Summarizer
from revsum_jax.models.classifier import Classifier
from revsum_jax.reading.fingerprints import Learned
from revsum_jax.reading.records import Review
from revsum_jax.scoring import metrics
from revsum_jax.scoring.calibration import with_temperature
from revsum_jax.scoring.metrics import Prediction

logger = logging.getLogger(__name__)


class Predictor:
    """Made by `revsum_jax.load`. `predict` is its public method."""

    def __init__(
        self, run: LoadedRun, summarizer: Summarizer | None = None, *, replace: bool = False
    ) -> None:
        run.require("rate")
        if replace and not summarizer:
            raise UserError("Replacing the summaries takes a --summarizer.")
        if (learned_from := run.manifest.config.data.summarizer) and not summarizer:
            logger.warning(
                "%s learned from the summaries of %s. To give it the same kind, pass that as "
                "--summarizer, with --replace-summaries.",
                run.name,
                learned_from,
            )
        self.run, self._summarizer, self._replace = run, summarizer, replace
        self._needs_summary = cast(Classifier, run.model).rates_the_summary
        self._forward, self.temperature = run.compiled("predict"), _temperature(run)
        self._warm_up = functools.cache(functools.partial(run.warm_up, self._forward))

    def predict(self, reviews: Texts, summaries: Texts | None = None) -> list[Prediction]:
        """One `{"rating", "expected_rating", "probabilities"}` per review, in order.

        Texts are cleaned as in training. Any of them may be None, NaN or empty, and `summaries`
        may be left out. Where there is nothing that the model can read, all three are None and
        "reason" says why. "truncated" marks a text over the length limit. Where the summarizer
        wrote the summary, it is under "generated_summary".
        The first call compiles for texts of every length.
        """
        records = as_records(reviews, summaries)
        self._warm_up()
        if self._summarizer:
            self._summarizer.warm_up()
        return [prediction for _, prediction in self.stream(records)]

    def learned(self) -> Learned:
        """With the summarizer's, since it could pass on the rating of a title that it saw."""
        if not self._summarizer:
            return self.run.learned
        return self.run.learned | self._summarizer.run.learned

    def stream(self, records: Iterable[Review]) -> Iterator[tuple[Review, Prediction]]:
        """Each cleaned review as the model read it, with its prediction."""
        # A transformer on a CPU would go silent for minutes over a full chunk.
        for chunk in chunks(records, 512 if self.run.model.compute.native_encoder else None):
            generated = self._generated(chunk)
            for index, summary in generated.items():
                chunk[index] = chunk[index]._replace(summary=summary)
            reading = self.run.reader.read(chunk)
            predictions = metrics.predictions(self.probabilities(reading.split))
            for index, (given, read) in enumerate(zip(chunk, reading.reviews, strict=True)):
                prediction = predictions[index]
                if reason := self._obstacle(given, bool(read.review), reading.has_summary[index]):
                    prediction = Prediction(
                        rating=None, expected_rating=None, probabilities=None, reason=reason
                    )
                elif reading.truncated[index]:
                    prediction["truncated"] = True
                if index in generated:
                    prediction["generated_summary"] = generated[index]
                yield read, prediction

    def probabilities(self, split: Split) -> np.ndarray:
        outputs = predict_split(self._forward, split, self.run.shapes)
        return np.exp(with_temperature(outputs, self.temperature))

    def _obstacle(self, given: Review, has_review: bool, has_summary: bool) -> str | None:
        if has_summary or (has_review and not self._needs_summary):
            return None
        if has_review:
            return "missing_summary"
        return "unreadable_text" if given.review or given.summary else "no_text"

    def _generated(self, chunk: list[Review]) -> dict[int, str]:
        if not self._summarizer:
            return {}
        wanted = {
            index: record
            for index, record in enumerate(chunk)
            if record.review and (self._replace or not record.summary)
        }
        summaries = (summary for _, summary in self._summarizer.stream(wanted.values()))
        return dict(zip(wanted, summaries, strict=True))


def _temperature(run: LoadedRun) -> float:
    if not run.manifest.config.train.calibrate:
        return 1.0
    if not run.folder.calibration.exists():
        logger.warning("%s hasn't finished, so its probabilities aren't calibrated yet.", run.name)
        return 1.0
    [temperature] = run.folder.read_calibration("temperature")
    return temperature
