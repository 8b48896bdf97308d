"""Writes reviews' summaries with a run's best checkpoint."""

import functools
from collections.abc import Iterable, Iterator

from revsum_jax.data.arrays import encode_split
from revsum_jax.data.plan import predict_split
from revsum_jax.data.records import Review
from revsum_jax.data.tokenizers import SubwordTokenizer
from revsum_jax.errors import UserError
from revsum_jax.inference.inputs import Texts, as_records, chunks
from revsum_jax.inference.loaded_run import LoadedRun


class Summarizer:
    """Made by `revsum_jax.load_summarizer`. `summarize` is its public method."""

    def __init__(self, run: LoadedRun) -> None:
        if not run.model.writes_summaries:
            raise UserError(
                f"{run.name} is a {run.model.config.name} model, which writes no summaries. "
                "`revsum train --config summarizer` trains one that does."
            )
        assert isinstance(run.vocabulary.tokenizer, SubwordTokenizer)
        self.run, self._tokenizer = run, run.vocabulary.tokenizer
        self._forward = run.compiled("summarize")
        self.warm_up = functools.cache(functools.partial(run.warm_up, self._forward))

    def summarize(self, reviews: Texts) -> list[str]:
        """One summary per review, in order. That of an empty review, or of None, is empty."""
        records = as_records(reviews)
        self.warm_up()
        return [summary for _, summary in self.stream(records)]

    def stream(self, records: Iterable[Review]) -> Iterator[tuple[Review, str]]:
        """Each cleaned review with a summary written from its text alone."""
        for chunk in chunks(records):
            split = encode_split(self.run.vocabulary, [Review(each.review, "") for each in chunk])
            ids = predict_split(self._forward, split, self.run.shapes)
            for record, summary in zip(chunk, self._tokenizer.decode(ids.tolist()), strict=True):
                yield record, summary if record.review else ""
