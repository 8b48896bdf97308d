import gzip
import json
import shutil

import chex
import jax
import numpy as np
import pytest

import revsum_jax
from revsum_jax.errors import UserError
from revsum_jax.inference.files import evaluate_ratings
from revsum_jax.reading.text import split_words
from revsum_jax.runs.folder import RunFolder
from revsum_jax.training.trainer import Trainer
from tests.kernels import cudnn_stand_in
from tests.support import (
    amazon_rows,
    logged,
    saved_steps,
    saved_trees,
    tiny_config,
    train,
    write_glove,
    write_rows,
)


@pytest.fixture
def run(trained_run, tmp_path):
    return shutil.copytree(trained_run, tmp_path / "run")


def test_learns_and_reports_the_best_dev_checkpoint(trained_run):
    results = json.loads((trained_run / "results.json").read_text())
    best = max(logged(trained_run, "dev"), key=lambda record: record["accuracy"])
    assert (results["best_step"], results["dev"]["accuracy"]) == (best["step"], best["accuracy"])
    assert results["test"]["accuracy"] > 0.75
    assert (results["data"], results["test"]["count"]) == ("synthetic", 1000)
    assert {150, best["step"]} <= set(saved_steps(trained_run))
    assert len(saved_steps(trained_run)) in (2, 3)


def test_interrupted_equals_unbroken_mid_epoch_and_across_epochs(trained_run, tmp_path):
    # An epoch is 63 steps. The pipeline and the cadences change along the way.
    for changes in (
        {"train.max_steps": 25},
        {"train.max_steps": 63, "data.pipeline": "tf_data", "train.checkpoint_every": 7},
        {"train.max_steps": 150},
    ):
        train(tiny_config(changes), tmp_path)
    chex.assert_trees_all_equal(saved_trees(tmp_path, 150), saved_trees(trained_run, 150))


def test_a_finished_run_trains_no_further(run):
    def contents():
        return [(run / name).read_text() for name in ("results.json", "run.json", "metrics.jsonl")]

    before = contents()
    train(tiny_config({"train.max_steps": 100}), run)
    assert contents() == before


@pytest.mark.slow
@pytest.mark.parametrize(("lstm", "shapes"), [("scan", 2), ("native", 1)])
def test_compilations_are_bounded_by_the_buckets(tmp_path, caplog, lstm, shapes):
    jax.clear_caches()
    with jax.log_compiles():  # A whole epoch with its short last batch, and five evaluations.
        train(tiny_config({"train.max_steps": 70, "runtime.lstm": lstm}), tmp_path)
    compiled = [record.message for record in caplog.records if "Compiling" in record.message]
    for function in ("train_steps", "predict_batch", "gather_batch"):
        assert sum(function in message for message in compiled) == shapes, function


@pytest.mark.parametrize(
    "field_and_value",
    [
        ("seed", 1),
        ("model.dropout", 0.2),
        ("optimizer.learning_rate", 0.1),
        ("train.batch_size", 32),
        ("data.vocab_size", 900),
        ("data.buckets", "16,24"),
        ("data.vectors", "glove.840B.300d"),
    ],
    ids=lambda pair: pair[0],
)
def test_a_changed_config_is_refused_by_name_and_the_run_untouched(run, field_and_value):
    def contents():
        return {p: p.read_bytes() for p in run.rglob("[!.]*") if p.is_file()}

    before = contents()
    with pytest.raises(UserError, match=f"Can't resume .*: {field_and_value[0]} was"):
        train(tiny_config(dict([field_and_value])), run)
    assert contents() == before


def test_the_data_may_move_but_not_change(tmp_path, empty_cache):
    rows, run = amazon_rows(300), tmp_path / "run"

    def resume(name, steps):
        path = write_rows(tmp_path / name, rows)
        return train(tiny_config({"data.path": path, "train.max_steps": steps}), run)

    resume("reviews.json", 2)
    shutil.rmtree(empty_cache)
    assert resume("moved.json.gz", 3)["steps"] == 3
    rows[7]["overall"] = rows[7]["overall"] % 5 + 1
    with pytest.raises(UserError, match=r"data\.path gives other"):
        resume("moved.json.gz", 4)


def test_a_second_job_is_refused(run):
    with RunFolder(run).lock(), pytest.raises(UserError, match="Another job is already running"):
        train(tiny_config(), run)


def test_someone_elses_files_are_not_overwritten(tmp_path):
    (tmp_path / "results.json").write_text("mine")
    with pytest.raises(UserError, match="not a run folder"):
        train(tiny_config(), tmp_path)
    assert (tmp_path / "results.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("poisoned_step", "message"), [(155, "loss at step 156"), (160, "parameters at step 160")]
)
def test_divergence_stops_the_run_with_its_checkpoints_intact(
    run, trained_run, monkeypatch, poisoned_step, message
):
    healthy_steps = Trainer.steps

    def steps(self, state, batches, count):
        state, totals = healthy_steps(self, state, batches, count)
        with jax.transfer_guard("allow"):
            if state.step == poisoned_step:
                state = state._replace(params=jax.tree.map(lambda p: p * np.nan, state.params))
        return state, totals

    monkeypatch.setattr(Trainer, "steps", steps)
    with pytest.raises(UserError, match=f"non-finite {message}"):
        train(tiny_config({"train.max_steps": 200, "train.log_every": 5}), run)
    assert saved_steps(run) == saved_steps(trained_run)
    chex.assert_trees_all_equal(saved_trees(run, 150), saved_trees(trained_run, 150))


@pytest.mark.slow
def test_a_trace_shows_steps_and_no_compiling(run, tmp_path):
    train(tiny_config({"train.max_steps": 175}), run, tmp_path / "trace")
    (path,) = (tmp_path / "trace").rglob("perfetto_trace.json.gz")
    names = {
        event.get("name", "")
        for event in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    }
    assert any("train_steps" in name for name in names)
    assert not any("compile" in name.lower() for name in names)


@pytest.mark.slow
def test_a_run_moves_between_back_ends_and_opens_without_its_own(run, tmp_path):
    def train_to(steps, lstm, folder):
        return train(tiny_config({"train.max_steps": steps, "runtime.lstm": lstm}), folder)

    on_scan = shutil.copytree(run, tmp_path / "scan")
    train_to(153, "scan", on_scan)
    with cudnn_stand_in.installed():
        results = train_to(153, "cudnn", run)
    losses = [logged(folder, "dev")[-1]["loss"] for folder in (run, on_scan)]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)

    assert RunFolder(run).read_manifest().config.runtime.lstm == "cudnn"
    scores = evaluate_ratings(
        revsum_jax.load(run), write_rows(tmp_path / "dev.json", amazon_rows(1000))
    )
    assert scores["accuracy"] == pytest.approx(results["dev"]["accuracy"], abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("frozen", [True, False])
def test_pretrained_vectors_are_frozen_or_trained(tmp_path, frozen):
    words = {w for row in amazon_rows(200) for w in split_words(row["reviewText"])}
    glove, run = tmp_path / "glove.txt", tmp_path / "run"
    vectors = write_glove(glove, sorted(words))
    settings = {"data.vectors": str(glove), "model.freeze_vectors": frozen, "data.buckets": ""}
    results = train(tiny_config(settings | {"train.max_steps": 60}), run)
    assert results["dev"]["accuracy"] > 0.4

    start = np.load(run / "vocabulary" / "vectors.npy")
    index = 1 + json.loads((run / "vocabulary" / "words.json").read_text()).index("superb")
    np.testing.assert_array_equal(start[index], vectors["superb"])
    trees = saved_trees(run, 60)
    tables = [leaf for leaf in jax.tree.leaves(trees) if leaf.shape == start.shape]
    assert len(tables) == (0 if frozen else 3)  # Itself and Adam's two moments.
    if not frozen:
        table = trees["params"]["embedding"]["table"]
        assert 0.8 < np.corrcoef(table.ravel(), start.ravel())[0, 1] < 0.999

    write_glove(tmp_path / "other.txt", sorted(words), seed=1)
    with pytest.raises(UserError, match=r"data\.vectors was"):
        train(tiny_config(settings | {"data.vectors": str(tmp_path / "other.txt")}), run)
    glove.unlink()  # The run has its own copy.
    dev = write_rows(tmp_path / "dev.json", amazon_rows(1000))
    assert evaluate_ratings(revsum_jax.load(run), dev)["confusion"] == results["dev"]["confusion"]


@pytest.mark.slow
@pytest.mark.parametrize(("devices", "parallelism"), [(1, "shard_map"), (2, "pmap")])
def test_a_checkpoint_from_eight_devices_resumes_on_fewer(tmp_path, devices, parallelism):
    def train_to(steps, run, **runtime):
        runtime = {f"runtime.{name}": value for name, value in runtime.items()}
        config = tiny_config({"train.max_steps": steps, "runtime.precision": "float32"} | runtime)
        return train(config, tmp_path / run)

    train_to(4, "moved", devices=8)
    moved = train_to(8, "moved", devices=devices, parallelism=parallelism)
    unbroken = train_to(8, "unbroken", devices=1)
    assert moved["test"]["count"] == 1000
    assert logged(tmp_path / "moved", "dev")[-1]["loss"] == pytest.approx(
        unbroken["dev"]["loss"], rel=1e-4
    )
