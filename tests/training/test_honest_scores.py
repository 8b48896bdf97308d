"""No score counts a review that the model, or one before it, learned from."""

import shutil

import numpy as np
import pytest

import revsum_jax
from revsum_jax.config import DataConfig
from revsum_jax.corpus.sources import open_source
from revsum_jax.errors import UserError
from revsum_jax.inference.export import export_run
from revsum_jax.inference.files import evaluate_ratings, evaluate_summaries
from revsum_jax.runs.folder import RunFolder
from revsum_jax.tasks.rating import RatingTask
from tests.support import distinct_rows, logged, tiny_config, train, write_rows

ROWS = distinct_rows(400)


def texts_by_split(path, **settings):
    splits = {}
    for split, review in open_source(DataConfig(path=path, **settings)).read():
        splits.setdefault(split, set()).add(review.review)
    return splits


def config_for(path, **changes):
    return tiny_config({"data.path": path, "train.max_steps": 4} | changes)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A run on a file that has each of 300 reviews twice."""
    folder = tmp_path_factory.mktemp("first")
    path = write_rows(folder / "reviews.json", ROWS[:300] * 2)
    return path, folder / "run", train(config_for(path), folder / "run")


def test_repeats_are_counted_and_the_runs_own_file_scores_only_what_was_held_out(first):
    path, run, results = first
    assert (results["repeats"], results["train_reviews"], results["test"]["count"]) == (
        300,
        240,
        30,
    )
    scores = evaluate_ratings(revsum_jax.load(run), path)
    assert (scores["count"], scores["already_seen"]) == (120, 480)
    assert "unchecked" not in scores
    held_out = np.add(results["dev"]["confusion"], results["test"]["confusion"])
    assert scores["confusion"] == (2 * held_out).tolist()


def test_a_file_of_training_reviews_alone_has_no_score(first, tmp_path):
    path, run, _ = first
    seen = texts_by_split(path)["train"]
    rows = [row for row in ROWS if row["reviewText"] in seen][:5]
    with pytest.raises(UserError, match="learned from all 5 reviews"):
        evaluate_ratings(revsum_jax.load(run), write_rows(tmp_path / "seen.json", rows))


@pytest.mark.parametrize(
    "field", ["train.start_from", pytest.param("teacher.run", marks=pytest.mark.slow)]
)
def test_a_descendant_and_its_export_remember_what_the_ancestor_learned(first, tmp_path, field):
    path, run, _ = first
    ancestor = export_run(run, tmp_path / "ancestor")
    grown = write_rows(tmp_path / "grown.json", ROWS)
    seen, splits = texts_by_split(path)["train"], texts_by_split(grown)
    config = config_for(grown, **{field: str(ancestor)})
    results = train(config, tmp_path / "run")
    for name in ("dev", "test"):
        expected = len(splits[name] - seen), len(splits[name] & seen)
        assert (results[name]["count"], results[name]["already_seen"]) == expected
        assert all(expected)

    ancestor.rmtree()
    assert train(config, tmp_path / "run") == results
    model = revsum_jax.load(export_run(tmp_path / "run", tmp_path / "model"))
    assert evaluate_ratings(model, grown)["count"] == 400 - len(seen | splits["train"])


def test_nothing_left_to_score_is_refused_before_training(first, tmp_path):
    path, run, _ = first
    seen = texts_by_split(path)["train"]
    again = write_rows(tmp_path / "a.json", [row for row in ROWS if row["reviewText"] in seen])
    with pytest.raises(UserError, match="All 24 dev reviews have been learned from"):
        train(config_for(again, **{"train.start_from": str(run)}), tmp_path / "run")


@pytest.mark.slow
def test_a_summarizer_passes_on_no_title_that_it_learned(first, tmp_path):
    path, writer = first[0], tmp_path / "writer"
    train(config_for(path, **{"model.name": "pointer_generator", "data.split_seed": 1}), writer)
    seen, splits = texts_by_split(path, split_seed=1)["train"], texts_by_split(path)
    assert evaluate_summaries(revsum_jax.load_summarizer(writer), path)["already_seen"] == 480
    results = train(config_for(path, **{"data.summarizer": str(writer)}), tmp_path / "run")
    assert results["test"]["count"] == len(splits["test"] - seen) < 30


def test_without_fingerprints_scores_are_unchecked_and_damaged_ones_are_an_error(first, tmp_path):
    path, run = first[0], shutil.copytree(first[1], tmp_path / "run")
    content = bytearray((run / "fingerprints.npz").read_bytes())
    content[500] ^= 1
    (run / "fingerprints.npz").write_bytes(content)
    with pytest.raises(UserError, match="is damaged"):
        RunFolder(run).read_learned()
    (run / "fingerprints.npz").unlink()
    assert evaluate_ratings(revsum_jax.load(run), path)["unchecked"]
    with pytest.raises(UserError, match="has no record of which reviews"):
        train(
            config_for(path, **{"train.start_from": str(run), "data.split_seed": 1}), tmp_path / "a"
        )


def test_a_warm_up_longer_than_the_run_is_scaled_and_then_kept(first, tmp_path):
    def dev_loss_after(warmup, *lengths):
        folder = tmp_path / f"{warmup}-{len(lengths)}"
        for steps in lengths:
            changes = {"optimizer.warmup_steps": warmup, "optimizer.decay_epochs": None}
            train(config_for(first[0], **changes, **{"train.max_steps": steps}), folder)
        return logged(folder, "dev")[-1]["loss"]

    assert dev_loss_after(500, 20, 30) == dev_loss_after(2, 30)


@pytest.mark.parametrize("rate", [3, 1000])
def test_a_run_that_blew_up_fails_and_does_so_again(first, tmp_path, rate):
    config = config_for(first[0], **{"optimizer.learning_rate": rate, "train.max_steps": 40})
    for _ in range(2):
        with pytest.raises(
            UserError, match=r"diverged: the loss rose from 1\.\d+ to .*learning_rate"
        ):
            train(config, tmp_path)
    assert not (tmp_path / "results.json").exists()


def test_a_diverged_run_that_learned_nothing_rates_nothing(first, tmp_path, monkeypatch):
    monkeypatch.setattr(RatingTask, "beats_a_constant", lambda *_: False)
    with pytest.raises(UserError, match="diverged"):
        train(config_for(first[0], **{"optimizer.learning_rate": 1000}), tmp_path)
    with pytest.raises(UserError, match=r"can't be used\. Training diverged"):
        revsum_jax.load(tmp_path)


def test_a_run_that_diverged_after_it_had_learned_is_calibrated(first, tmp_path, monkeypatch):
    monkeypatch.setattr(RatingTask, "beats_a_constant", lambda *_: True)
    changes = {"optimizer.learning_rate": 1000, "train.calibrate": True}
    with pytest.raises(UserError, match="diverged"):
        train(config_for(first[0], **changes), tmp_path)
    assert revsum_jax.load(tmp_path).temperature > 1
