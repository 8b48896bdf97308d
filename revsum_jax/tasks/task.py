"""What training and inference ask of a kind of model. Neither asks which kind it is."""

import dataclasses
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from revsum_jax.config import Config
from revsum_jax.corpus.prepared import Corpus, prepare_vocabulary
from revsum_jax.corpus.sources import Source, open_source
from revsum_jax.errors import UserError
from revsum_jax.models.base import Model
from revsum_jax.reading.records import Review
from revsum_jax.reading.text import count_words
from revsum_jax.tokens.vocabulary import Vocabulary, pretrained_vocabulary

logger = logging.getLogger(__name__)

Scores = dict[str, Any]
Calibration = Mapping[str, float]  # As in `calibration.json`. Empty where there is none.
Use = Literal["rate", "summarize", "decide", "extract"]

# Amazon gives a review that has no title one such as "Five Stars".
_STATED_RATING = re.compile(r"\W*(one|two|three|four|five|[1-5])[ -]stars?\W*", re.IGNORECASE)


class Outputs(NamedTuple):
    """What a model's `predict` gave for some reviews."""

    values: np.ndarray
    reviews: Sequence[Review]
    vocabulary: Vocabulary


@dataclasses.dataclass(frozen=True)
class Task:
    config: Config
    model: type[Model] = Model

    base: ClassVar[type[Model]] = Model  # What its models derive from.
    uses: ClassVar[tuple[Use, ...]]  # What a run can do, its main use first.
    options: ClassVar[frozenset[str]] = frozenset()  # Those that it reads and others don't.
    columns: ClassVar[tuple[str, ...]] = ("summary", "rating")  # Needed beside the review.
    logged: ClassVar[tuple[str, ...]]  # The scores that go into the dev log.

    def source(self, with_summaries: Callable[[Source], Source]) -> Source:
        """`with_summaries` puts in those of `data.summarizer`, if there is one."""
        return with_summaries(open_source(self.config.data))

    def new_vocabulary(self, source: Source) -> Vocabulary:
        data, model = self.config.data, self.config.model
        if model.pretrained:
            return pretrained_vocabulary(model.pretrained, data.max_tokens)
        return prepare_vocabulary(source, data, frozen=model.freeze_vectors)

    def with_limits(self, vocabulary: Vocabulary) -> Vocabulary:
        """Settles how much of a text is read, for a new vocabulary or an inherited one."""
        reads_ends = self.config.data.long_reviews == "both_ends"
        return dataclasses.replace(vocabulary, reads_ends=reads_ends)

    def check_corpus(self, corpus: Corpus, name: str) -> None:
        """A dev split of one rating can't choose a checkpoint."""
        dev, train = (np.unique(corpus.splits[split].labels) for split in ("dev", "train"))
        if len(np.union1d(dev, train[train >= 0])) == 1:
            logger.warning("Every review has the same rating, so the scores will mean nothing.")
        if not len(dev) == 1 < len(train[train >= 0]) or self.config.data.split == "folds":
            return
        if self.config.data.split == "paper" and not self.config.data.dev_path:
            raise UserError(
                f"Every dev review has the same rating, so {name} seems to be sorted. Pass "
                "--config.data.split=random."
            )
        logger.warning("Every dev review has the same rating. Add reviews, or give data.dev_path.")

    def calibrate(self, dev: Outputs) -> Calibration:
        return {}

    def scores(self, outputs: Outputs, calibration: Calibration) -> Scores:
        raise NotImplementedError

    def merit(self, scores: Scores) -> float:
        """What picks the best checkpoint. Higher is better."""
        raise NotImplementedError

    def beats_a_constant(self, scores: Scores) -> bool:
        raise NotImplementedError

    def predictions(self, outputs: Outputs, calibration: Calibration) -> Iterator[Scores]:
        """The lines of `test_predictions.jsonl`."""
        raise NotImplementedError

    def precision_in_use(self) -> str:
        """What `runtime.precision` is when a finished run is opened."""
        return "auto"


def facts_of(review: Review) -> Scores:
    """What a report needs to know of a test review."""
    return {
        "row": review.row or None,
        "true_rating": review.rating,
        "product": review.product,
        "review_words": count_words(review.review),
        "summary_states_rating": bool(_STATED_RATING.fullmatch(review.summary)),
    }
