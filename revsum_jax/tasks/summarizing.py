"""Models that learn to write a review's summary, alone or beside its rating."""

from collections.abc import Iterator
from typing import ClassVar

from revsum_jax.corpus.prepared import Corpus
from revsum_jax.errors import UserError
from revsum_jax.models.multi_task import MultiTask
from revsum_jax.scoring.rouge import Rouge, summary_scores
from revsum_jax.tasks.rating import RatingTask
from revsum_jax.tasks.task import Calibration, Outputs, Scores, Task, Use, facts_of
from revsum_jax.tokens.tokenizers import SubwordTokenizer


class SummarizingTask(Task):
    """The outputs are token ids."""

    uses: ClassVar[tuple[Use, ...]] = ("summarize",)
    logged = ("rouge_1", "rouge_2", "rouge_l", "distinct_share")

    def check_corpus(self, corpus: Corpus, name: str) -> None:
        super().check_corpus(corpus, name)
        _check_summaries(self.config.model.name, corpus, name)

    def summaries(self, outputs: Outputs) -> list[str]:
        assert isinstance(outputs.vocabulary.tokenizer, SubwordTokenizer)
        return outputs.vocabulary.tokenizer.decode(outputs.values.tolist())

    def scores(self, outputs: Outputs, calibration: Calibration) -> Scores:
        return summary_scores(zip(outputs.reviews, self.summaries(outputs), strict=True))

    def merit(self, scores: Scores) -> float:
        return scores["rouge_l"]

    def beats_a_constant(self, scores: Scores) -> bool:
        return scores["commonest"][0]["share"] < 1

    def predictions(self, outputs: Outputs, calibration: Calibration) -> Iterator[Scores]:
        rouge = Rouge()
        for summary, review in zip(self.summaries(outputs), outputs.reviews, strict=True):
            scores = rouge(review.summary, summary) if review.summary else {}
            yield {"summary": summary, **scores, **facts_of(review)}


class JointTask(RatingTask):
    """Scored as a classifier. Its summaries are its targets, so none may be blanked."""

    base, uses = MultiTask, ("rate", "summarize")
    options = RatingTask.options - {"model.summary_dropout"}

    def check_corpus(self, corpus: Corpus, name: str) -> None:
        super().check_corpus(corpus, name)
        _check_summaries(self.config.model.name, corpus, name)


def _check_summaries(model: str, corpus: Corpus, name: str) -> None:
    if not all(split.summary.lengths.any() for split in corpus.splits.values()):
        raise UserError(f"{model} learns from summaries, and {name} lacks them.")
