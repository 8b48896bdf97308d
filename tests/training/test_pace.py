"""When a run scores and saves, on a made-up clock that each step and each save advances."""

import itertools
import types

import chex
import pytest

from revsum_jax.errors import UserError
from revsum_jax.runs.checkpoints import Checkpoints
from revsum_jax.training import fit, pace
from revsum_jax.training.trainer import Trainer
from tests.support import logged, saved_trees, tiny_config, train

BY_THE_CLOCK = {"train.checkpoint_every": None, "train.max_steps": 150}


@pytest.fixture
def timed(monkeypatch):
    """Returns the list of the steps saved."""

    def start(step_seconds, save_seconds):
        clock, saves = [0.0], []
        steps, save = Trainer.steps, Checkpoints.save

        def timed_steps(self, state, batches, count):
            clock[0] += count * step_seconds
            return steps(self, state, batches, count)

        def timed_save(self, step, *others):
            clock[0] += save_seconds
            saves.append(step)
            save(self, step, *others)

        monkeypatch.setattr(pace, "time", types.SimpleNamespace(monotonic=lambda: clock[0]))
        monkeypatch.setattr(Trainer, "steps", timed_steps)
        monkeypatch.setattr(Checkpoints, "save", timed_save)
        return saves

    return start


@pytest.mark.parametrize(
    ("step_seconds", "save_seconds", "gap"), [(2, 0.1, 30), (5, 4, 40), (20, 100, 30)]
)
def test_saves_are_a_minute_apart_or_as_far_as_their_cost_asks_up_to_ten(
    tmp_path, timed, step_seconds, save_seconds, gap
):
    saves = timed(step_seconds, save_seconds)
    train(tiny_config(BY_THE_CLOCK | {"train.eval_every": 1000}), tmp_path)
    assert 60 <= saves[0] * step_seconds < 60 + 4 * step_seconds  # A dispatch has up to 4 steps.
    assert len(saves) >= 4
    for earlier, later in itertools.pairwise(saves[:-1]):
        assert gap <= later - earlier < gap + 4
    assert saves[-1] == 150


def test_on_a_fast_device_only_the_last_best_is_saved_and_the_results_stay(
    tmp_path, timed, trained_run
):
    saves = timed(0.01, 0.5)
    results = train(tiny_config(BY_THE_CLOCK), tmp_path)
    assert (tmp_path / "results.json").read_text() == (trained_run / "results.json").read_text()
    assert saves == sorted({25, results["best_step"], 150})
    accuracies = [record["accuracy"] for record in logged(tmp_path, "dev")]
    assert accuracies[0] < accuracies[1] < max(accuracies)  # So a best was passed over.


def test_a_best_that_waits_in_memory_outlives_a_failure(tmp_path, timed, monkeypatch):
    train(tiny_config({"train.max_steps": 50}), tmp_path / "expected")
    saves, score = timed(0.01, 0.5), fit._dev_score

    def failing(setup, step, *others):
        if step == 75:
            raise UserError("It diverged.")
        return score(setup, step, *others)

    monkeypatch.setattr(fit, "_dev_score", failing)
    with pytest.raises(UserError, match="diverged"):
        train(tiny_config(BY_THE_CLOCK), tmp_path / "run")
    assert saves == [25, 50]
    chex.assert_trees_all_equal(*(saved_trees(tmp_path / x, 50) for x in ("run", "expected")))


@pytest.mark.parametrize(
    ("epoch_steps", "dev_batches", "steps"),
    [(63, 16, 100), (414, 0.25, 200), (13_250, 8, 3400), (1563, 39, 400), (300, 39, 300)],
)
def test_scores_are_spaced_by_the_epoch_and_the_size_of_dev(epoch_steps, dev_batches, steps):
    assert pace.steps_between_scores(epoch_steps, dev_batches) == steps


def test_a_spacing_of_zero_scores_only_the_last_step_also_after_resuming(tmp_path):
    train(tiny_config({"train.max_steps": 25, "train.eval_every": 0}), tmp_path)
    train(tiny_config({"train.max_steps": 101, "train.eval_every": None}), tmp_path)
    assert [record["step"] for record in logged(tmp_path, "dev")] == [25, 101]


def test_a_resumed_run_keeps_its_spacing_and_a_new_one_takes_the_rule(tmp_path):
    train(tiny_config({"train.max_steps": 25}), tmp_path / "old")
    for name, expected in (("old", [25, 50, 75, 100, 101]), ("new", [100, 101])):
        train(tiny_config({"train.max_steps": 101, "train.eval_every": None}), tmp_path / name)
        assert [record["step"] for record in logged(tmp_path / name, "dev")] == expected
