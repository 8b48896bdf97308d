"""DecSum's PreSumm-style baseline, whose summary is one of the review's sentences."""

import dataclasses
from collections.abc import Callable, Iterator

from revsum_jax.corpus.sources import Source
from revsum_jax.reading.records import Review
from revsum_jax.reading.text import split_sentences
from revsum_jax.tasks.summarizing import SummarizingTask
from revsum_jax.tasks.task import Outputs
from revsum_jax.tokens.vocabulary import Vocabulary


class ExtractingTask(SummarizingTask):
    """A review has a line for each sentence, and the outputs are those lines' scores."""

    uses = ("extract",)

    def source(self, with_summaries: Callable[[Source], Source]) -> Source:
        whole = super().source(with_summaries)

        def read() -> Iterator[tuple[str, Review]]:
            for split, review in whole.read():
                yield split, review._replace(review="\n".join(split_sentences(review.review)))

        return whole._replace(identity=[whole.identity, "a line for each sentence"], read=read)

    def with_limits(self, vocabulary: Vocabulary) -> Vocabulary:
        """Scores go by the sentences' places, so none may be skipped."""
        return dataclasses.replace(vocabulary, reads_ends=False)

    def summaries(self, outputs: Outputs) -> list[str]:
        best = zip(outputs.reviews, outputs.values.argmax(axis=1), strict=True)
        return [review.review.split("\n")[place] for review, place in best]
