import json
import shutil

import chex
import numpy as np
import pytest

import revsum_jax
from revsum_jax.cli import main
from revsum_jax.errors import UserError
from revsum_jax.inference.files import evaluate_ratings
from revsum_jax.training.inputs import source_for
from tests.support import TINY, amazon_rows, saved_trees, tiny_config, train, write_rows

pytestmark = pytest.mark.slow

RECIPE = {
    "model.teacher_weight": 1.0,  # So all that it learns is the teacher's.
    "model.summary_dropout": 0.2,
    "optimizer.average_steps": 5,
    "teacher.augmented_copies": 1,
    "train.calibrate": True,
    "train.max_steps": 150,
    "data.vocab_size": 600,  # Not the teacher's.
    "data.buckets": (),
}


def student_config(teacher, **changes):
    return tiny_config(RECIPE | {"teacher.run": str(teacher)} | changes)


@pytest.fixture(scope="module")
def teacher(trained_run, tmp_path_factory):
    return shutil.copytree(trained_run, tmp_path_factory.mktemp("teacher") / "run")


@pytest.fixture(scope="module")
def student(teacher, tmp_path_factory):
    folder = tmp_path_factory.mktemp("student") / "run"
    train(student_config(teacher), folder)
    return folder


def test_the_targets_are_the_teachers_predictions_with_and_without_summaries(teacher, student):
    rows = source_for(student_config(teacher)).read()
    reviews = [review for split, review in rows if split in ("train", "augmented")]
    bodies, summaries, *_ = zip(*reviews[::40], strict=True)
    targets, predictor = np.load(student / "targets.npy")[::40], revsum_jax.load(teacher)
    for column, given in enumerate([summaries, None]):
        expected = [each["probabilities"] for each in predictor.predict(bodies, given)]
        np.testing.assert_allclose(np.exp(targets[:, column]), expected, atol=0.01)


def test_a_second_teacher_is_averaged_in_for_the_rated_reviews_alone(teacher, student, tmp_path):
    config = student_config(teacher, **{"train.max_steps": 5})
    revsum_jax.train(config, workdir=tmp_path, teacher=[teacher, student])
    rows = source_for(config).read()
    reviews = [review for split, review in rows if split in ("train", "augmented")][::41]
    bodies, summaries, ratings, *_ = zip(*reviews, strict=True)
    first, second = (
        np.array([x["probabilities"] for x in revsum_jax.load(run).predict(bodies, summaries)])
        for run in (teacher, student)
    )
    assert np.abs(first - second).max() > 0.1
    expected = np.where(np.array(ratings)[:, None] > 0, (first + second) / 2, first)
    targets, alone = (np.load(run / "targets.npy")[::41] for run in (tmp_path, student))
    np.testing.assert_allclose(np.exp(targets[:, 0]), expected, atol=0.01)
    titled = np.array(summaries) != ""
    np.testing.assert_array_equal(targets[titled, 1], alone[titled, 1])


def test_a_student_learns_and_evaluates_as_its_results_say(student, tmp_path):
    results = json.loads((student / "results.json").read_text())
    assert results["test"]["accuracy"] > 0.7
    assert json.loads((student / "calibration.json").read_text())["temperature"] != 1

    dev, predictor = write_rows(tmp_path / "dev.json", amazon_rows(1000)), revsum_jax.load(student)
    for key, blank in {"dev": False, "dev_without_summaries": True}.items():
        scores = evaluate_ratings(predictor, dev, blank_summaries=blank)
        assert scores["confusion"] == results[key]["confusion"]
        assert scores["ece"] == pytest.approx(results[key]["ece"], abs=1e-4)


def test_saved_answers_serve_without_weights_and_a_student_resumes_without_either(
    teacher, student, tmp_path
):
    answers_alone = tmp_path / "teacher"
    shutil.copytree(teacher, answers_alone, ignore=shutil.ignore_patterns("checkpoints"))
    train(student_config(answers_alone, **{"train.max_steps": 60}), tmp_path / "run")
    shutil.rmtree(answers_alone)
    train(student_config(answers_alone), tmp_path / "run")
    chex.assert_trees_all_equal(saved_trees(tmp_path / "run", 150), saved_trees(student, 150))


def test_damaged_answers_are_asked_for_again_and_damaged_targets_refused(
    teacher, student, tmp_path
):
    other, run = shutil.copytree(teacher, tmp_path / "teacher"), tmp_path / "run"
    zeros = np.zeros_like(np.load(student / "targets.npy"))
    np.save(next((other / "answers").iterdir()), zeros)
    train(student_config(other, **{"train.max_steps": 5}), run)
    np.testing.assert_array_equal(np.load(run / "targets.npy"), np.load(student / "targets.npy"))
    np.save(run / "targets.npy", zeros)
    with pytest.raises(UserError, match=r"targets\.npy is damaged"):
        train(student_config(other), run)


def test_a_teacher_that_trains_on_forgets_its_answers(teacher, student, tmp_path):
    run = shutil.copytree(teacher, tmp_path / "run")
    assert list((run / "answers").iterdir())
    train(tiny_config({"train.max_steps": 151}), run)
    assert not list((run / "answers").iterdir())


def test_one_command_trains_the_teachers_first_and_another_reuses_them(tmp_path):
    path = write_rows(tmp_path / "reviews.json", amazon_rows(300))
    config = tmp_path / "student.py"
    config.write_text(
        "from revsum_jax.config import load_config\n"
        f"get_config = lambda: load_config({TINY!r}, {{'teacher.config': ({TINY!r},) * 2}})"
    )
    flags = ["train", "--config", str(config), "--config.data.path", path]
    first, second = tmp_path / "first", tmp_path / "second"
    assert main([*flags, "--workdir", str(first)]) == 0
    assert json.loads((first / "teacher" / "results.json").read_text())["data"] == "reviews.json"
    [taught] = (first / "second_teacher" / "answers").iterdir()
    np.testing.assert_array_equal(np.load(first / "teacher" / "targets.npy"), np.load(taught))
    flags += [f"--teacher={first / name}" for name in ("teacher", "second_teacher")]
    assert main([*flags, "--workdir", str(second)]) == 0
    assert not (second / "teacher").exists()
    chex.assert_trees_all_equal(saved_trees(first, 10), saved_trees(second, 10))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"teacher.run": "absent"}, "not a run folder"),
        ({"teacher.run": None}, "reviews for a teacher to rate"),
        ({"teacher.unlabelled_path": "absent.json"}, "does not exist"),
        ({"model.name": "bilstm_regressor"}, "has no use for model.summary_dropout"),
        ({"model.name": "hssc"}, "has no use for model.summary_dropout"),
    ],
)
def test_mistakes_are_named(teacher, tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        train(student_config(teacher, **changes), tmp_path)


def test_an_unfinished_teacher_is_refused(trained_run, tmp_path):
    unfinished = shutil.copytree(trained_run, tmp_path / "teacher")
    (unfinished / "results.json").unlink()
    with pytest.raises(UserError, match="hasn't finished"):
        train(student_config(unfinished), tmp_path / "run")
