"""A teacher's answers on a student's training text: asked for once, and kept in its run folder."""

import contextlib
import dataclasses
import logging
from typing import cast

import numpy as np
from etils import epath

from revsum_jax.batch import FILLER_ROW, STARS, AnyArray, Batch
from revsum_jax.config import Config, load_config
from revsum_jax.config.fields import Mark, flatten
from revsum_jax.corpus.arrays import Split, without_summaries
from revsum_jax.corpus.plan import predict_split
from revsum_jax.corpus.prepared import Corpus, prepare_corpus
from revsum_jax.corpus.sources import Source
from revsum_jax.errors import UserError
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.inference.predictor import Predictor
from revsum_jax.models.classifier import Classifier
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import RunFolder, read_array, write_array
from revsum_jax.runs.hub import open_run
from revsum_jax.scoring.calibration import with_temperature
from revsum_jax.system.cache import cache_key
from revsum_jax.system.progress import progress
from revsum_jax.system.storage import Name

logger = logging.getLogger(__name__)


def needs_its_teacher_trained(config: Config, folder: RunFolder) -> bool:
    """Not if the config has a teacher's run or wants none, or the student is under way."""
    is_wanted = bool(config.teacher.config and not config.teacher.run)
    return is_wanted and not committed_steps(folder.checkpoints)


def config_of_teacher(student: Config) -> Config:
    assert student.teacher.config
    teacher = load_config(student.teacher.config, flatten(student, Mark.SHARED))
    if teacher.teacher.config and not teacher.teacher.run:
        raise UserError(
            f"teacher.config={student.teacher.config} needs a teacher itself. Train it first, "
            "and pass it as --teacher."
        )
    return teacher


def teacher_answers(run: Name, source: Source) -> np.ndarray:
    """`Split.teacher` for the training split of `source`."""
    teacher = open_run(run)
    saved = answers_path(teacher, source)
    with contextlib.suppress(UserError):  # Missing or damaged ones are asked for again.
        return _read_answers(saved)
    predictor = Predictor(LoadedRun(run))
    if not teacher.results.exists():
        raise UserError(f"The teacher {teacher.path} hasn't finished training. Resume it first.")
    corpus = prepare_corpus(source, predictor.run.vocabulary)
    answers = _ask(predictor, corpus.splits["train"])
    try:
        write_array(saved, answers)
    except OSError as error:  # Someone else's run, perhaps.
        logger.warning("The next student will have to ask the teacher again: %s.", error)
    return answers


def answers_path(teacher: RunFolder, source: Source) -> epath.Path:
    return teacher.answers / f"{cache_key(source.identity)}.npy"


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


def _ask(teacher: Predictor, split: Split) -> np.ndarray:
    """With and without the summary, so that a student is never told more than it can read."""
    predict, shapes = teacher.run.compiled("predict", every_device=True), teacher.run.shapes
    questions = [(split, shapes)]
    if cast(Classifier, teacher.run.model).reads_summary:
        questions.append((without_summaries(split), shapes._replace(summary_width=1)))
    total = len(questions) * len(split.labels)
    with progress(None, "Asking the teacher", "reviews", total=total) as bar:

        def forward(batch: Batch) -> AnyArray:
            bar.update(int((batch.rows != FILLER_ROW).sum()))
            return predict(batch)

        outputs = [predict_split(forward, *question) for question in questions]
    answers = np.stack([outputs[0], outputs[-1]], axis=1)
    return with_temperature(answers, teacher.temperature).astype(np.float16)
