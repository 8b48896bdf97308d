"""`revsum train FILE --fast`, with a tiny hub model."""

import json
import shutil
from unittest import mock

import numpy as np
import pytest

import revsum_jax
from revsum_jax.config import load_config
from revsum_jax.tasks.registry import task_for
from revsum_jax.training import encodings, fast_recipe, recipe
from revsum_jax.training.teacher_runs import OwnTeacher
from tests.support import distinct_rows, write_rows

SMALL = {"model.embeddings_from": "none", "model.embedding_size": 16, "model.hidden_size": 16}
SMALL |= {"teacher.short_copies": 500, "runtime.devices": 1}


@pytest.mark.slow
def test_a_student_learns_from_all_the_text_and_is_shown_beside_its_teacher(
    revsum, hub, tmp_path, monkeypatch, empty_cache
):
    rows = distinct_rows(700)
    for row in rows[600:]:
        row["overall"] = None
    path = write_rows(tmp_path / "mine.jsonl", rows)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(encodings, "_split", read := mock.Mock(wraps=encodings._split))
    command = ["train", path, "--fast", "--start-from", hub]
    command += [f"--config.{name}={value}" for name, value in SMALL.items()]
    table, run = revsum(*command).splitlines(), tmp_path / "runs" / "mine_fast"

    texts = [text for call in read.call_args_list for text in call.args[1]]
    assert 700 < len(texts) == len(set(texts)) <= 700 + 500  # None is read twice.
    results = json.loads((run / "results.json").read_text())
    assert (results["model"], results["repeats"]) == ("review_centric", 0)
    assert (
        results["train_reviews"] == 700 + 500 - results["dev"]["count"] - results["test"]["count"]
    )
    assert results["test"]["accuracy"] > results["test"]["majority"]["accuracy"] + 0.1

    teacher, student = revsum_jax.load(run / "teacher"), revsum_jax.load(run)
    tested = [*map(json.loads, (run / "test_predictions.jsonl").read_text().splitlines())]
    given = [[rows[line["row"] - 1][key] for line in tested] for key in ("reviewText", "summary")]
    right = [
        x["rating"] == y["true_rating"]
        for x, y in zip(teacher.predict(*given), tested, strict=True)
    ]
    theirs = results["baselines"]["teacher"]
    assert theirs["accuracy"] == pytest.approx(np.mean(right))
    assert table[1].endswith("reviews/s")
    for name, scores in (("test", results), ("its teacher", theirs)):
        [line] = (line for line in table if line.strip().startswith(f"{name}  "))
        assert line.endswith(f" {scores['reviews_per_s']:,.0f}")

    config = student.run.manifest.config
    source = task_for(config).source(lambda real: real)
    learned = [x for split, x in source.read() if split in ("train", "augmented")]
    said = teacher.predict([x.review for x in learned], [x.summary for x in learned])
    targets = np.exp(np.load(run / "targets.npy")[:, 0], dtype=float)
    pairs = [(x, y["probabilities"]) for x, y in zip(targets, said, strict=True) if y["rating"]]
    np.testing.assert_allclose(*zip(*pairs, strict=True), atol=0.01)

    shutil.rmtree(run / "teacher")
    again = revsum_jax.train(path, fast=True, start_from=hub, overrides=SMALL)
    assert again["test"] == results["test"]


@pytest.mark.parametrize(
    ("reviews", "given", "copies", "epochs"),
    [
        (500, {}, 12_000, 8),
        (9000, {}, 90_000, 6),
        (300_000, {}, 100_000, 2),
        (9000, {"teacher.short_copies": "191000"}, 191_000, 3),
    ],
)
def test_the_copies_and_epochs_follow_the_files_size(
    monkeypatch, tmp_path, reviews, given, copies, epochs
):
    monkeypatch.setattr(fast_recipe, "count_reviews", lambda data: reviews)
    config = fast_recipe.fast_config("mine.csv", given, tmp_path)
    assert (config.teacher.short_copies, config.train.epochs) == (copies, epochs)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config", "demo"], "and no --config"),
        (["--teacher", "runs/other"], "adapts its own teacher"),
        (["--start-from", "runs/other"], "only a hub: name"),
    ],
)
def test_what_it_cannot_take_is_named(refusal, tmp_path, flags, message):
    path = write_rows(tmp_path / "mine.jsonl", distinct_rows(20))
    assert message in refusal("train", path, "--fast", *flags)


def test_a_large_file_is_pointed_to_training_from_scratch(tmp_path, monkeypatch, caplog):
    path = str(write_rows(tmp_path / "mine.jsonl", distinct_rows(50)))
    caplog.set_level("INFO", "revsum_jax")
    for large, is_told in ((51, False), (50, True)):
        monkeypatch.setattr(recipe, "_LARGE_FILE", large)
        recipe.config_for_file(path, {}, tmp_path / "run")
        assert ("--config marc_small" in caplog.text) == is_told
    caplog.clear()
    OwnTeacher("hub:stars", str(tmp_path / "run")).config(load_config("demo", {"data.path": path}))
    assert "marc_small" not in caplog.text  # Whoever asks for a teacher has chosen already.
