import dataclasses
import json
import re
import shutil
import subprocess
import sys
import types
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
import yaml
from flax.traverse_util import flatten_dict

import revsum_jax
from revsum_jax.cli import main
from revsum_jax.decsum.decision import RegressorDecision
from revsum_jax.inference.export import _portable_program
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.models.base import Recurrent
from revsum_jax.tasks.registry import BUILT_IN
from tests.models.support import SMALL, randomized
from tests.support import (
    TINY,
    amazon_rows,
    distinct_rows,
    numbered_vocabulary,
    random_batch,
    saved_trees,
    tiny_config,
    train,
    write_rows,
)

TEXTS = ["I love everything about it.", "It broke."], ["Love it", ""]

WITHOUT_THIS_PACKAGE = """
import json, pathlib, sys
sys.modules.update(revsum_jax=None, flax=None)
import jax, numpy, sentencepiece

folder, texts = pathlib.Path(sys.argv[1]), json.loads(sys.argv[2])
pieces = sentencepiece.SentencePieceProcessor(str(folder / "vocabulary" / "sentencepiece.model"))
program = jax.export.deserialize((folder / "model.jaxexport").read_bytes())
arrays = []
for ids, width in zip(map(pieces.encode, texts), (11, program.in_avals[2].shape[1])):
    arrays += [[row + [0] * (width - len(row)) for row in ids], [len(row) for row in ids]]
print(program.call(*(numpy.array(each, "int32") for each in arrays)).tolist())
"""


@pytest.fixture(scope="module")
def export(trained_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "model"
    assert main(["export", str(trained_run), str(folder), "--jax-export"]) == 0
    return folder


def test_it_holds_the_best_checkpoint_and_its_scores(export, trained_run):
    results = json.loads((trained_run / "results.json").read_text())
    expected = flatten_dict(saved_trees(trained_run, results["best_step"])["params"], sep=".")
    np.testing.assert_equal(safetensors.numpy.load_file(export / "model.safetensors"), expected)
    dev, test = (round(results[split]["accuracy"], 4) for split in ("dev", "test"))
    assert f"| `accuracy` | {dev:g} | {test:g} |" in (export / "README.md").read_text()
    assert not (export / "checkpoints").exists()


@pytest.mark.slow
def test_it_works_wherever_the_run_does(revsum, export, trained_run, tmp_path):
    path = write_rows(tmp_path / "a.json", amazon_rows(20))
    revsum("export", export, again := tmp_path / "again")
    for command in ("predict", "evaluate"):
        assert revsum(command, again, path) == revsum(command, trained_run, path)
    assert "love" in revsum("explain", again, "--review", "I love it")
    revsum("report", again, "--out", tmp_path / "report")
    assert "review_centric" in (tmp_path / "report" / "tables.md").read_text()


def test_its_program_runs_without_this_package(export, trained_run):
    command = [sys.executable, "-c", WITHOUT_THIS_PACKAGE, export, json.dumps(TEXTS)]
    printed = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    expected = [each["probabilities"] for each in revsum_jax.load(trained_run).predict(*TEXTS)]
    np.testing.assert_allclose(json.loads(printed), expected, atol=1e-3)


@pytest.mark.slow
def test_a_new_run_starts_from_its_weights_and_tokenizer(revsum, export, tmp_path):
    path, run = write_rows(tmp_path / "a.json", amazon_rows(200, seed=1)), tmp_path / "run"
    flags = ["--config.train.max_steps=1", "--config.optimizer.learning_rate=1e-6"]
    flags += [f"--config.data.path={path}", "--workdir", run]
    revsum("train", "--config", TINY, "--start-from", export, *flags)
    before = safetensors.numpy.load_file(export / "model.safetensors")
    after = flatten_dict(saved_trees(run, 1)["params"], sep=".")
    assert 0 < max(abs(after[name] - before[name]).max() for name in before) < 1e-5


def test_nothing_is_overwritten_and_damage_is_noticed(refusal, export, trained_run, tmp_path):
    assert "isn't an empty folder" in refusal("export", trained_run, export)
    assert "--start-from" in refusal("train", "--config", TINY, "--workdir", export)
    weights = shutil.copytree(export, tmp_path / "copy") / "model.safetensors"
    for content in (weights.read_bytes()[:-1] + b"\x01", b"cut"):
        weights.write_bytes(content)
        assert "are damaged" in refusal("predict", weights.parent, "--review", "Good")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [n for n, x in BUILT_IN.items() if "rate" in x.task.uses and issubclass(x.model, Recurrent)],
)
def test_every_classifiers_program_takes_any_batch_and_width(name):
    model, params = randomized(dataclasses.replace(SMALL, name=name))
    variables = jax.tree.map(jnp.float32, {"params": params})
    run = types.SimpleNamespace(model=model, variables=variables, vocabulary=numbered_vocabulary())
    run.manifest = types.SimpleNamespace(config=tiny_config({"runtime.precision": "float32"}))
    program = _portable_program(types.SimpleNamespace(run=run, temperature=2.0))
    batch = random_batch([9, 0, 4], [2, 4, 0])
    expected = jax.nn.softmax(model.apply(variables, batch, method="predict") / 2)
    actual = jax.export.deserialize(bytearray(program)).call(*batch.review, *batch.summary)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_its_card_has_front_matter_the_training_size_and_an_example_that_runs(
    export, trained_run, capsys
):
    _, front, card = (export / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(front)["pipeline_tag"] == "text-classification"
    size = json.loads((trained_run / "results.json").read_text())["train_reviews"]
    assert f"It learned from {size:,} reviews" in card
    exec(card.split("```python")[1].split("```")[0].replace("THIS_FOLDER", str(export)), {})
    assert "'rating'" in capsys.readouterr().out


def test_its_program_names_no_file(export):
    assert not re.findall(rb"[\w/.-]+\.py\b", (export / "model.jaxexport").read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["review_centric", "pointer_generator", "bilstm_regressor"])
def test_it_holds_no_path_product_or_held_out_text(revsum, tmp_path, name):
    rows = [row | {"asin": f"SECRET{n % 20}"} for n, row in enumerate(distinct_rows(200))]
    run, model = tmp_path / "SECRET_run", tmp_path / "model"
    settings = {"model.name": name, "data.path": write_rows(tmp_path / "SECRET.json", rows)}
    settings |= {
        "data.first_reviews": 2,
        "data.future_reviews": 5,
        "data.snap_url": "http://SECRET",
    }
    train(tiny_config(settings), run)
    revsum("export", run, model)
    for path in filter(Path.is_file, model.rglob("*")):
        content = path.read_bytes()
        assert not re.search(rb'SECRET|"summary":|' + re.escape(bytes(tmp_path)), content), path
    if name != "bilstm_regressor":
        revsum("report", model, "--out", tmp_path / "report")
        return
    decision = RegressorDecision(LoadedRun(model))
    splits = json.loads((run / "groups.json").read_text())
    known = {product for product in range(20) if not decision.unseen(f"SECRET{product}", ["New"])}
    seen = next(row["reviewText"] for row in rows if splits[row["asin"]] == "train")
    assert decision.unseen("Another", [seen, "New"]) == ["New"]
    assert known == {product for product in range(20) if splits[f"SECRET{product}"] != "test"}
