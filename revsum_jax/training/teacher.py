"""Teachers' answers on a student's training text: asked for once, and kept in their run folders."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from typing import cast

import numpy as np
from etils import epath

from revsum_jax.batch import FILLER_ROW, STARS, UNRATED, AnyArray, Batch
from revsum_jax.config import ModelConfig
from revsum_jax.corpus.arrays import without_summaries
from revsum_jax.corpus.plan import predict_split
from revsum_jax.corpus.prepared import Corpus, prepare_corpus
from revsum_jax.corpus.sources import Source
from revsum_jax.errors import UserError
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.predictor import Predictor
from revsum_jax.kernels.compute import Compute
from revsum_jax.kernels.xla import scan
from revsum_jax.models.classifier import Classifier
from revsum_jax.runs.folder import read_array, write_array
from revsum_jax.runs.hub import open_run
from revsum_jax.scoring.calibration import with_temperature
from revsum_jax.system.cache import cache_key
from revsum_jax.system.progress import progress
from revsum_jax.system.storage import Name
from revsum_jax.tasks.registry import build_model, frozen_parts
from revsum_jax.training.encodings import with_encodings

logger = logging.getLogger(__name__)


def teachers_answers(
    runs: Sequence[Name], source: Source, student: ModelConfig, corpus: Corpus
) -> np.ndarray:
    """`Split.teacher` for the training split of `source`, of which `corpus` is the student's form.

    The first teacher rates everything. The others may be slow, so they rate only the rated reviews
    as they were written, where the answer is the mean of all the teachers' probabilities.
    """
    model, _ = build_model(student, corpus.vocabulary, Compute(scan.bilstm, np.float32))
    twice = bool(student.summary_dropout) or not cast(Classifier, model).reads_summary
    first, *others = runs
    answers, train = _answers(first, source, twice=twice), corpus.splits["train"]
    if not others:
        return answers
    rated = np.asarray(train.labels) != UNRATED
    more = (_answers(run, source.rated or source, twice=False)[:, 0] for run in others)
    mean = np.exp([answers[rated, 0], *more], dtype=np.float64).mean(axis=0)
    answers[rated, 0] = np.log(mean)
    untitled = np.asarray(train.summary.lengths) == 0
    answers[rated & untitled, 1] = answers[rated & untitled, 0]
    return answers


def _answers(run: Name, source: Source, *, twice: bool) -> np.ndarray:
    teacher = open_run(run)
    # A hub model is slow. Its answer with the summary is as fair a target as the rating itself.
    twice = twice and not frozen_parts(teacher.read_manifest().config.model)
    for asked_twice in (True, twice):
        saved = teacher.answers / f"{cache_key([source.identity, asked_twice])}.npy"
        with contextlib.suppress(UserError):  # Missing or damaged ones are asked for again.
            return _read_answers(saved)
    predictor = Predictor(LoadedRun(run))
    if not teacher.results.exists():
        raise UserError(f"The teacher {teacher.path} hasn't finished training. Resume it first.")
    answers = _ask(predictor, source, twice=twice)
    try:
        write_array(saved, answers)
    except OSError as error:  # Someone else's run, perhaps.
        logger.warning("The next student will have to ask the teacher again: %s.", error)
    return answers


def with_answers(corpus: Corpus, path: epath.Path) -> Corpus:
    train, answers = corpus.splits["train"], _read_answers(path)
    if answers.shape != (len(train.labels), 2, STARS):
        raise UserError(f"{path} doesn't hold answers for {len(train.labels):,} training reviews.")
    splits = corpus.splits | {"train": train._replace(teacher=answers)}
    return dataclasses.replace(corpus, splits=splits)


def _read_answers(path: epath.Path) -> np.ndarray:
    answers = read_array(path)
    if not np.allclose(np.exp(answers, dtype=np.float32).sum(axis=-1), 1, atol=0.01):
        raise UserError(f"{path} is damaged: its probabilities don't add up to 1.")
    return answers


def _ask(teacher: Predictor, source: Source, *, twice: bool) -> np.ndarray:
    """With and without the summary, so that a student is never told more than it can read."""
    predict, shapes = teacher.run.compiled("predict", every_device=True), teacher.run.shapes
    run, vocabulary = teacher.run, teacher.run.vocabulary
    split = prepare_corpus(source, vocabulary).splits["train"]
    splits = [split]
    if twice and cast(Classifier, run.model).reads_summary:
        splits.append(without_summaries(split))
    if parts := frozen_parts(run.manifest.config.model):  # Adapting it has encoded the rated ones.
        rated = prepare_corpus(source.rated or source, vocabulary).splits.values()
        splits = with_encodings(run, parts, vocabulary, splits, known=list(rated))
    questions = list(zip(splits, [shapes, shapes._replace(summary_width=1)], strict=False))
    total = len(questions) * len(split.labels)
    with progress(None, "Asking the teacher", "reviews", total=total) as bar:

        def forward(batch: Batch) -> AnyArray:
            bar.update(int((batch.rows != FILLER_ROW).sum()))
            return predict(batch)

        outputs = [predict_split(forward, *question) for question in questions]
    answers = np.stack([outputs[0], outputs[-1]], axis=1)
    return with_temperature(answers, teacher.temperature).astype(np.float16)
