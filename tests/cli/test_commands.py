import json
import subprocess
import sys

import pytest

from revsum_jax.cli import main
from tests.support import ROOT, TINY, amazon_rows, user_environment, write_rows


@pytest.fixture
def without_tensorflow(tmp_path):
    """An environment whose Pythons can't find TensorFlow or TFDS."""
    blocker = "import sys; sys.modules.update(tensorflow=None, tensorflow_datasets=None)"
    (tmp_path / "sitecustomize.py").write_text(blocker)
    return user_environment(PYTHONPATH=f"{tmp_path}:{ROOT}")


def test_evaluate_repeats_the_runs_test_score_and_agrees_with_predict(
    revsum, trained_run, tmp_path
):
    rows = amazon_rows(2000)[1000:]  # The synthetic corpus's test split.
    path = write_rows(tmp_path / "test.json.gz", [*rows, {"reviewText": "Unrated"}])
    scores = json.loads(revsum("evaluate", trained_run, path, "--json"))
    reported = json.loads((trained_run / "results.json").read_text())["test"]
    assert scores.pop("skipped") == {"missing_rating": 1}
    assert scores.pop("ece") == pytest.approx(reported["ece"], abs=1e-6)  # Of rounded answers.
    assert scores.items() <= reported.items()

    predictions = [json.loads(line) for line in revsum("predict", trained_run, path).splitlines()]
    assert len(predictions) == 1001
    hits = [p["rating"] == row["overall"] for p, row in zip(predictions[:-1], rows, strict=True)]
    assert scores["accuracy"] == sum(hits) / 1000


def test_train_defaults_its_folder_and_says_synthetic(revsum, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = revsum("train", "--config", TINY, "--config.train.max_steps", "3")
    results = json.loads((tmp_path / "runs" / "tiny" / "results.json").read_text())
    assert results["steps"] == 3
    assert "synthetic" in shown
    assert f"{results['test']['accuracy']:.1%}" in shown


def test_inspect_and_its_records(revsum, tmp_path):
    rows = [{"review_body": "A &amp; B", "stars": "2", "product_id": "p1"}, {"stars": "2"}]
    path = write_rows(tmp_path / "marc.json", rows)
    description = json.loads(revsum("inspect", path, "--json"))
    assert (description["rows"], description["skipped"]) == (1, {"missing_review": 1})
    assert "missing_review at line 2" in revsum("inspect", path)
    record = json.loads(revsum("inspect", path, "--records"))
    assert record == {"review": "A & B", "summary": "", "rating": 2, "product": "p1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --config marc", "--config.data.dev_path"),
        ("train --config demo --config.data.path=absent.json", "absent.json does not exist"),
        ("train --config demo --config.data.vectors=absent.txt", "absent.txt does not exist"),
        ("train --config demo --config.data.vocab_size=10", "data.vocab_size=10"),
        ("train --config demo --config.trian.epochs=1", "Did you mean train.epochs?"),
        ("train --config demo --config.train.epochs", "needs a value"),
        ("train --config demo --config.model.name=bert", "model.name must be"),
        ("train --config demo --config.runtime.lstm=cudnn", "needs an NVIDIA GPU"),
        ("bench --config demo --plot a.png", "belong to a --sweep"),
        ("bench --config demo --sweep batch --plot a.doc", "ends in one of .png"),
        ("predict nowhere -", "not a run folder"),
        ("inspect absent.json", "Can't read absent.json"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_status(
    arguments, message, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) == 1
    shown = capsys.readouterr()
    assert shown.out == ""
    assert message in shown.err.splitlines()[-1]


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "revsum_jax", "--help"]
    shown = subprocess.run(command, env=user_environment(), capture_output=True, text=True)
    assert "predict" in shown.stdout
    assert "numpy" not in shown.stderr


@pytest.mark.slow
def test_predict_reads_standard_input_and_stops_quietly_at_a_closed_pipe(
    trained_run, tmp_path, without_tensorflow
):
    write_rows(tmp_path / "many.json", [{"reviewText": "I want my money back."}] * 5000)
    command = [sys.executable, "-m", "revsum_jax", "predict", trained_run, "-"]
    del without_tensorflow["JAX_COMPILATION_CACHE_DIR"]  # JAX warns of a half-written entry.
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        (tmp_path / "many.json").open() as stdin,
        subprocess.Popen(command, env=without_tensorflow, stdin=stdin, **pipes) as job,
    ):
        assert json.loads(job.stdout.readline())["rating"] <= 2
        job.stdout.close()
        assert job.stderr.read() == b""


@pytest.mark.slow
def test_gpu_check_rehearses_on_a_cpu_without_tensorflow(tmp_path, without_tensorflow):
    out = tmp_path / "out dir"
    environment = without_tensorflow | {
        "PLATFORM": "cpu",
        "MINUTES": "30",
        "PYTHON": sys.executable,
    }
    subprocess.run([ROOT / "launch" / "gpu_check.sh", out], env=environment, check=True)
    reports = {path.stem: json.loads(path.read_text()) for path in out.glob("*.json")}
    assert reports["summary"]["passed"]
    assert [check["passed"] for check in reports["lstm_scan"]["checks"]] == [True] * 4
    assert [row["name"] for row in reports["bench_training"]["results"]] == [
        "revsum",
        "flax_stock",
        "torch_padded",
        "torch_tuned",
        "torch_unmasked",
    ]
    assert [row["name"] for row in reports["bench_inference"]["results"]] == [
        "revsum",
        "torch_tuned",
    ]
    assert reports["train"]["test"]["accuracy"] > 0.7


@pytest.mark.slow
def test_gpu_check_fails_every_stage_rather_than_fall_back_to_the_cpu(tmp_path):
    environment = user_environment(PYTHON=sys.executable)
    assert subprocess.run([ROOT / "launch" / "gpu_check.sh", tmp_path], env=environment).returncode
    stages = json.loads((tmp_path / "summary.json").read_text())["stages"]
    assert [stage["status"] for stage in stages.values()] == [1] * 6
    for name in stages:  # A crash would give that status too.
        log = (tmp_path / f"{name}.log").read_text()
        assert ("on gpu: " if name.startswith("lstm") else "JAX has no such device") in log
        assert "Traceback" not in log
