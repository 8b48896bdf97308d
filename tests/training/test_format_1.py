"""Folders that the release of format 1 wrote, made here by that release's own code."""

import csv
import json
import shutil
import subprocess
import sys

import chex
import pytest

import revsum_jax
from revsum_jax.config import DataConfig
from revsum_jax.corpus.splits import random_split
from revsum_jax.errors import UserError
from revsum_jax.inference.export import export_run
from revsum_jax.inference.files import evaluate_ratings
from revsum_jax.reading.readers import usable_reviews
from tests.decsum.checkpoints import save_checkpoint
from tests.support import (
    ROOT,
    TINY,
    distinct_rows,
    logged,
    saved_trees,
    tiny_config,
    train,
    user_environment,
)

RELEASE = "b6d1a4f"
# An editable install's import hook would find the checkout first.
OLD_MAIN = (
    "import sys\n"
    "sys.meta_path[:] = [x for x in sys.meta_path if 'revsum' not in type(x).__module__]"
    "\nfrom revsum_jax.cli import main; sys.exit(main())"
)
SETTINGS = {"model.dropout": 0.0, "runtime.lstm": "scan", "runtime.precision": "float32"}
ROWS = distinct_rows(200) + distinct_rows(100)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Its file has repeats, ratings in its titles, and a row that only today's reader can use."""
    folder = tmp_path_factory.mktemp("format_1")
    with (folder / "reviews.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "title", "stars"])
        for row in ROWS:
            title = f"{row['overall']} out of 5 stars\n{row['summary']}"
            writer.writerow([row["reviewText"], title, row["overall"]])
        writer.writerow(["A row whose rating is in words.", "", "4 stars"])
    return folder


@pytest.fixture(scope="module")
def release(home):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("This copy lacks the repository's history.")
    subprocess.run(["tar", "x"], cwd=home, input=archive.stdout, check=True)
    environment = user_environment(PYTHONPATH=str(home), REVSUM_CACHE=str(home / "cache"))

    def run(*arguments, **settings):
        if settings:
            settings |= SETTINGS | {"data.path": home / "reviews.csv"}
            arguments += ("--config", TINY, *(f"--config.{k}={v}" for k, v in settings.items()))
        command = [sys.executable, "-c", OLD_MAIN, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=home, env=environment, stdout=subprocess.PIPE, check=True
        )
        return done.stdout

    return run


@pytest.fixture(scope="module")
def old_run(release, home):
    release("train", "--workdir", home / "run", **{"train.max_steps": 25})
    assert json.loads((home / "run" / "run.json").read_text())["format_version"] == 1
    return home / "run"


def config_for(home, steps, **changes):
    settings = {"data.path": str(home / "reviews.csv"), "train.max_steps": steps}
    return tiny_config(SETTINGS | settings | changes)


def test_the_old_reader_keeps_what_todays_removes(home):
    reviews = usable_reviews(home / "reviews.csv", DataConfig(reader_version=1))
    assert [review.summary for _, review in reviews] == [
        f"{row['overall']} out of 5 stars {row['summary']}" for row in ROWS
    ]


@pytest.mark.slow
def test_a_run_and_its_export_predict_as_they_did_and_score_as_unchecked(
    release, old_run, home, tmp_path
):
    text = " ".join(row["reviewText"] for row in ROWS[:9])  # Over the limit.
    expected = json.loads(release("predict", old_run, "--review", text))["probabilities"]
    release("export", old_run, tmp_path / "old")
    for folder in (old_run, tmp_path / "old", export_run(tmp_path / "old", tmp_path / "new")):
        model = revsum_jax.load(folder)
        assert model.predict([text])[0]["probabilities"] == pytest.approx(expected, abs=0.01)
        assert evaluate_ratings(model, home / "reviews.csv")["unchecked"]


@pytest.mark.slow
def test_a_run_resumes_on_its_rows_and_is_scored_without_their_repeats(
    release, old_run, home, tmp_path
):
    theirs, ours = (shutil.copytree(old_run, tmp_path / name) for name in ("theirs", "ours"))
    release("train", "--workdir", theirs, **{"train.max_steps": 35})
    (ours / "checkpoints" / "25" / "metrics" / "metrics").write_text('{"dev_score": 1.0}')
    for steps in (25, 30, 35):
        results = train(config_for(home, steps), ours)
        if steps == 25:
            rescored = json.loads((ours / "checkpoints" / "25" / "metrics" / "metrics").read_text())
            assert rescored["dev_score"] == results["dev"]["accuracy"] < 1
    chex.assert_trees_all_close(saved_trees(ours, 35), saved_trees(theirs, 35), atol=1e-4)
    later = [record["accuracy"] for record in logged(ours, "dev")[1:]]
    assert results["dev"]["accuracy"] == max(rescored["dev_score"], *later)

    split_of = random_split(len(ROWS) + 1, 0)
    seen = {row["reviewText"] for n, row in enumerate(ROWS) if split_of(n) == "train"}
    test = [row for n, row in enumerate(ROWS) if split_of(n) == "test"]
    new = [row for row in test if row["reviewText"] not in seen]
    assert (results["test"]["count"], results["test"]["already_seen"]) == (
        len(new),
        len(test) - len(new),
    )
    assert "unchecked" not in results["test"]
    # The titles that it is scored on no longer state the rating.
    expected = revsum_jax.load(ours).predict(
        *([row[x] for row in new] for x in ("reviewText", "summary"))
    )
    lines = map(json.loads, (ours / "test_predictions.jsonl").read_text().splitlines())
    for line, prediction in zip(lines, expected, strict=True):
        assert line["probabilities"] == pytest.approx(prediction["probabilities"], abs=0.01)

    (tmp_path / "reviews.csv").write_text((home / "reviews.csv").read_text().replace("good", "bad"))
    with pytest.raises(UserError, match="gives other train reviews"):
        train(config_for(tmp_path, 40), ours)


@pytest.mark.slow
def test_a_roberta_run_keeps_its_one_separator_and_resumes(release, home, tmp_path):
    save_checkpoint(tmp_path / "roberta", "roberta")
    settings = {"model.name": "encoder", "model.pretrained": str(tmp_path / "roberta")}
    settings |= {"data.max_summary_words": 6}
    run, pair = tmp_path / "run", ("--review", "a superb toy", "--summary", "superb")
    release("train", "--workdir", run, **settings, **{"train.max_steps": 25})
    expected = json.loads(release("predict", run, *pair))["probabilities"]
    model = revsum_jax.load(run)
    [actual] = model.predict([pair[1]], [pair[3]])
    assert actual["probabilities"] == pytest.approx(expected, abs=0.003)
    assert train(config_for(home, 30, **settings), run)["steps"] == 30
    for each in (model, revsum_jax.load(run)):
        assert each.run.vocabulary.architecture.separators == 1


@pytest.mark.slow
def test_a_run_on_generated_summaries_keeps_its_own(release, home, tmp_path):
    writer, run = tmp_path / "writer", tmp_path / "run"
    release("train", "--workdir", writer, **{"model.name": "pointer_generator"})
    release("train", "--workdir", run, **{"data.summarizer": writer})
    before = (run / "corpus" / "train.summary.tokens").read_bytes()
    train(
        config_for(home, 30, **{"model.name": "pointer_generator"}), writer
    )  # It now writes others.
    results = train(config_for(home, 12, **{"data.summarizer": str(writer)}), run)
    assert (results["steps"], results["test"]["unchecked"]) == (12, True)
    assert (run / "corpus" / "train.summary.tokens").read_bytes() == before
