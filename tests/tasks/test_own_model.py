import json
import re
import shutil

import pytest

import revsum_jax
from revsum_jax.config import load_config
from revsum_jax.errors import UserError
from revsum_jax.extend import Classifier, register_model
from revsum_jax.models.pooling import AveragePooling
from revsum_jax.tasks.registry import BUILT_IN, MODEL_FILES, MODELS
from tests.decsum.support import yelp_rows
from tests.support import ROOT, train, write_rows

EXAMPLE = ROOT / "examples" / "own_model.py"
GUIDE = ROOT / "docs" / "guides" / "own-model.md"


def forget():
    """As in a new process."""
    for name in MODELS.keys() - BUILT_IN.keys():
        del MODELS[name]
    MODEL_FILES.clear()


@pytest.fixture(autouse=True)
def forgetting():
    yield
    forget()


def test_it_trains_and_opens_only_with_the_file_that_the_user_names(revsum, refusal, tmp_path):
    file, run, ran = tmp_path / "mine.py", tmp_path / "run", tmp_path / "ran"
    file.write_text(f"{EXAMPLE.read_text()}\nopen({str(ran)!r}, 'w').close()\n")
    results = json.loads(revsum("train", "--config", file, "--workdir", run, "--json"))
    assert (results["model"], results["test"]["accuracy"] > 0.7) == ("max_pooling", True)
    review = ("--review", "I want my money back.", "--summary", "Do not buy")
    forget()
    ran.unlink()
    shutil.copy(file, run)

    assert "--model-file" in refusal("predict", run, *review)
    with pytest.raises(UserError, match="There is no model 'max_pooling'"):
        revsum_jax.load(run)
    assert not ran.exists()

    revsum("export", run, tmp_path / "export", "--model-file", file)
    assert "--model-file" in (tmp_path / "export" / "README.md").read_text()
    forget()
    answer = revsum("predict", tmp_path / "export", *review, "--model-file", file)
    assert json.loads(answer)["rating"] == 1


@pytest.mark.slow
def test_a_sweep_takes_it_only_by_name_and_a_report_needs_no_code(revsum, tmp_path):
    sweep = ("sweep", "--config", EXAMPLE, "--workdir", tmp_path, "--config.train.max_steps=2")
    assert "max_pooling" not in revsum(*sweep, "--dry-run")
    revsum(*sweep, "--models", "max_pooling")
    forget()
    revsum("report", tmp_path)
    assert "\nmax_pooling," in (tmp_path / "report" / "table3.csv").read_text()


@pytest.mark.slow
def test_the_benchmarks_processes_know_it(revsum):
    report = revsum("bench", "--config", EXAMPLE, "--peers", "none", "--rounds", 1, "--json")
    assert json.loads(report)["results"][0]["examples_per_s"] > 0


def regressor_of_the_guide(tmp_path, *changes):
    blocks = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    code = next(block for block in blocks if "class Attentive" in block).replace(*changes)
    (tmp_path / "mine.py").write_text(EXAMPLE.read_text() + code)
    reviews = write_rows(tmp_path / "reviews.json", yelp_rows(20, 8))
    settings = {"model.name": "attentive", "data.path": reviews, "train.max_steps": 2}
    settings |= {"data.first_reviews": 4, "data.future_reviews": 8}
    train(load_config(tmp_path / "mine.py", settings), tmp_path / "run")
    return "decsum", "select", tmp_path / "run", reviews, "--limit", 1, "--method"


@pytest.mark.slow
def test_the_guides_regressor_serves_both_attribution_baselines(revsum, tmp_path):
    select = regressor_of_the_guide(tmp_path, "", "")
    for method in ("attention", "integrated_gradients"):
        assert json.loads(revsum(*select, method))["sentences"]


@pytest.mark.slow
def test_a_regressor_that_is_time_major_or_ignores_presence_is_told_so(refusal, tmp_path):
    with pytest.raises(UserError, match="batch first"):
        regressor_of_the_guide(tmp_path, "0].T", "0]")
    select = regressor_of_the_guide(tmp_path, "batch, presence, train", "batch, train")
    assert "ignores `presence`" in refusal(*select, "integrated_gradients")


def test_mistakes_in_registering_are_named(tmp_path):
    for name in ("review_centric", "../up"):
        with pytest.raises(UserError, match="needs a new name"):
            register_model(name, AveragePooling)
    with pytest.raises(UserError, match="must derive from Recurrent or Pretrained"):
        register_model("mine", Classifier)
    assert load_config(EXAMPLE) == load_config(EXAMPLE)
    with pytest.raises(UserError, match="both register max_pooling"):
        load_config(shutil.copy(EXAMPLE, tmp_path))
