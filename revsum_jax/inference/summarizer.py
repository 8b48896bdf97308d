"""Writes reviews' summaries with a run's best checkpoint."""

import functools
from collections.abc import Iterable, Iterator

from revsum_jax.corpus.plan import predict_split
from revsum_jax.inference.inputs import Texts, as_records, chunks
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.reading.records import Review
from revsum_jax.tokens.tokenizers import SubwordTokenizer


class Summarizer:
    """Made by `revsum_jax.load_summarizer`. `summarize` is its public method."""

    def __init__(self, run: LoadedRun) -> None:
        run.require("summarize")
        assert isinstance(run.vocabulary.tokenizer, SubwordTokenizer)
        self.run, self._tokenizer = run, run.vocabulary.tokenizer
        self._forward = run.compiled("summarize")
        self.warm_up = functools.cache(functools.partial(run.warm_up, self._forward))

    def summarize(self, reviews: Texts) -> list[str]:
        """One summary per review, in order. It is empty where there is nothing to read."""
        records = as_records(reviews)
        self.warm_up()
        return [summary for _, summary in self.stream(records)]

    def stream(self, records: Iterable[Review]) -> Iterator[tuple[Review, str]]:
        """Each cleaned review with a summary written from its text alone."""
        return ((record, summary) for record, summary, _ in self.marked_stream(records))

    def marked_stream(self, records: Iterable[Review]) -> Iterator[tuple[Review, str, bool]]:
        """With whether the review was over the length limit."""
        for chunk in chunks(records):
            reading = self.run.reader.read([Review(each.review, "") for each in chunk])
            ids = predict_split(self._forward, reading.split, self.run.shapes)
            written = zip(reading.reviews, self._tokenizer.decode(ids.tolist()), strict=True)
            summaries = (summary if read.review else "" for read, summary in written)
            yield from zip(chunk, summaries, reading.truncated, strict=True)
