"""No command destroys a file."""

import os
import shutil

import pytest

from revsum_jax.errors import UserError
from revsum_jax.system.outputs import OutputFile
from tests.support import TINY, amazon_rows, write_rows


@pytest.fixture
def reviews(tmp_path):
    write_rows(tmp_path / "reviews.json", amazon_rows(3))
    return tmp_path / "reviews.json"


@pytest.fixture(params=["predict", "explain", "decsum"])
def command(request, trained_run, tmp_path):
    """All but the input and the output."""
    (tmp_path / "f.py").write_text("def f(texts):\n    return [len(text) for text in texts]")
    return {
        "predict": lambda *x: ["predict", trained_run, x[0], "--format", "jsonl", "--output", x[1]],
        "explain": lambda *x: ["explain", trained_run, x[0], "--html", x[1]],
        "decsum": lambda *x: [
            "decsum",
            "select",
            f"{tmp_path}/f.py:f",
            x[0],
            "--gamma",
            0,
            "--html",
            x[1],
        ],
    }[request.param]


def test_an_input_is_never_replaced_under_any_name(refusal, command, reviews, tmp_path):
    before = reviews.read_bytes()
    (tmp_path / "soft").symlink_to(reviews)
    os.link(reviews, tmp_path / "hard")
    for source in (reviews, tmp_path / "rev*.json"):
        for output in (reviews, tmp_path / "soft", tmp_path / "hard"):
            assert "which this command reads" in refusal(*command(source, output), "--overwrite")
    assert reviews.read_bytes() == before


def test_a_models_files_are_never_written(refusal, command, reviews, trained_run, tmp_path):
    other = shutil.copytree(trained_run, tmp_path / "other")
    for name in ("run.json", "calibration.json", "vocabulary/vocabulary.json", "checkpoints/a.txt"):
        assert "belongs to the model" in refusal(*command(reviews, other / name), "--overwrite")
    assert (other / "run.json").read_bytes() == (trained_run / "run.json").read_bytes()


def test_only_its_own_untouched_file_is_replaced_unasked(
    revsum, refusal, command, reviews, tmp_path
):
    (output := tmp_path / "out.txt").write_text("My labels")
    assert "--overwrite" in refusal(*command(reviews, output))
    assert output.read_text() == "My labels"
    revsum(*command(reviews, output), "--overwrite")
    revsum(*command(reviews, output))
    output.write_text(edited := output.read_text() + "My notes")
    assert "--overwrite" in refusal(*command(reviews, output))
    assert output.read_text() == edited


def test_another_commands_file_is_not_its_own_and_a_failure_leaves_the_old_one(tmp_path):
    OutputFile(path := tmp_path / "out", "predict").write("first")
    with pytest.raises(UserError, match="--overwrite"):
        OutputFile(path, "explain")
    with pytest.raises(ZeroDivisionError), OutputFile(path, "predict").opened() as file:
        file.write(b"%d" % (1 // 0))
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out", "first")]


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    target = OutputFile(path := tmp_path / "out", "predict")
    path.write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        target.write("theirs")
    assert path.read_text() == "mine"


def test_standard_input_counts_as_an_input(reviews, monkeypatch):
    with reviews.open() as file:
        monkeypatch.setattr("sys.stdin", file)
        with pytest.raises(UserError, match="which this command reads"):
            OutputFile(reviews, "predict", ["-"], overwrite=True)


def test_a_report_replaces_only_its_own_files(revsum, refusal, trained_run, tmp_path):
    (tmp_path / "tables.md").write_text("Mine")
    assert "--overwrite" in refusal("report", trained_run, "--out", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["tables.md"]
    revsum("report", trained_run, "--out", tmp_path, "--overwrite")
    revsum("report", trained_run, "--out", tmp_path)
    (tmp_path / "tables.md").write_text("Mine again")
    assert "--overwrite" in refusal("report", trained_run, "--out", tmp_path)


def test_the_other_writers_keep_off_too(refusal, trained_run, tmp_path):
    (plot := tmp_path / "holiday.png").write_text("Mine")
    assert "--overwrite" in refusal("bench", "--config", TINY, "--sweep", "batch", "--plot", plot)
    assert "belongs to" in refusal("export", trained_run, trained_run / "checkpoints" / "999")
    assert "not a run folder" in refusal("export", tmp_path / "absent", tmp_path / "model")
    assert not (tmp_path / "model").exists()
    (tmp_path / "run.json").write_text('{"mine": 1}')
    assert "run.json" in refusal("train", "--config", TINY, "--workdir", tmp_path)
    assert (tmp_path / "run.json").read_text() == '{"mine": 1}'
