"""A teacher's answers on a student's training text: asked for once, and kept in its run folder."""

import contextlib
import dataclasses
import logging
from typing import cast

import numpy as np
from etils import epath

from revsum_jax.batch import FILLER_ROW, STARS, AnyArray, Batch
from revsum_jax.config import Config, ModelConfig, load_config
from revsum_jax.config.fields import Mark, flatten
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
from revsum_jax.pretrained.star_models import checkpoint_named
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import RunFolder, read_array, write_array
from revsum_jax.runs.hub import open_run
from revsum_jax.scoring.calibration import with_temperature
from revsum_jax.system.cache import cache_key
from revsum_jax.system.progress import progress
from revsum_jax.system.storage import Name
from revsum_jax.tasks.registry import build_model, frozen_parts
from revsum_jax.tokens.vocabulary import Vocabulary
from revsum_jax.training.encodings import with_encodings
from revsum_jax.training.recipe import config_for_file

logger = logging.getLogger(__name__)


def needs_its_teacher_trained(config: Config, folder: RunFolder) -> bool:
    """Not if the config has a teacher's run or wants none, or the student is under way."""
    is_wanted = bool(config.teacher.config and not config.teacher.run)
    return is_wanted and not committed_steps(folder.checkpoints)


def adapts_its_teacher(config: Config) -> bool:
    return not config.teacher.run and bool(checkpoint_named(config.teacher.config or ""))


def config_of_teacher(student: Config, folder: RunFolder) -> Config:
    assert student.teacher.config
    shared = flatten(student, Mark.SHARED)
    if adapts_its_teacher(student):
        if not student.data.path:
            raise UserError(f"To adapt {student.teacher.config}, name the reviews in data.path.")
        del shared["runtime.devices"]  # Its adapter is tiny.
        shared |= {"train.start_from": student.teacher.config}
        return config_for_file(student.data.path, shared, folder.teacher)
    teacher = load_config(student.teacher.config, shared)
    if teacher.teacher.config and not teacher.teacher.run:
        raise UserError(
            f"teacher.config={student.teacher.config} needs a teacher itself. Train it first, "
            "and pass it as --teacher."
        )
    return teacher


def teacher_answers(
    run: Name, source: Source, student: ModelConfig, vocabulary: Vocabulary
) -> np.ndarray:
    """`Split.teacher` for the training split of `source`."""
    # A slow teacher is spared the question without summaries, unless the student will need it.
    model, _ = build_model(student, vocabulary, Compute(scan.bilstm, np.float32))
    twice = bool(student.summary_dropout) or not cast(Classifier, model).reads_summary
    teacher = open_run(run)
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
        rated = prepare_corpus(source.vocabulary_from or source, vocabulary).splits.values()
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
