import json

import numpy as np
import pytest

from revsum_jax.config import Config, TrainConfig, load_config
from revsum_jax.config.fields import Mark, flatten
from revsum_jax.config.loading import built_in_configs
from revsum_jax.errors import UserError
from revsum_jax.tasks.registry import registered
from tests.support import ROOT


@pytest.mark.parametrize(
    ("name", "dropout", "heads"), [("toys", 0.5, 1), ("sports", 0.2, 1), ("movies", 0.0, 2)]
)
def test_the_papers_configs_have_the_papers_settings(name, dropout, heads):
    expected = {
        "data.split": "paper",
        "data.vectors": "glove.840B.300d",
        "data.max_review_words": 256,
        "data.max_summary_words": 16,
        "data.long_reviews": "start",
        "model.freeze_vectors": True,
        "model.hidden_size": 256,
        "model.dropout": dropout,
        "model.heads": heads,
        "optimizer.learning_rate": 3e-4,
        "optimizer.decay_epochs": None,
        "train.batch_size": 128,
        "train.epochs": 10,
    }
    assert expected.items() <= flatten(load_config(name)).items()
    assert load_config(name).model.layers in (None, 2)
    assert registered(load_config(name).model.name).model.default_layers == 2


def test_only_the_papers_configs_use_glove_and_read_a_reviews_start_alone():
    with_vectors = {name for name in built_in_configs() if load_config(name).data.vectors}
    assert with_vectors == {"toys", "sports", "movies"}
    by_start = {x for x in built_in_configs() if load_config(x).data.long_reviews == "start"}
    assert by_start == with_vectors


def test_a_name_and_its_file_are_the_same_config():
    assert load_config("marc") == load_config(ROOT / "configs" / "marc.py")


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("train.max_steps", "200", 200),
        ("optimizer.learning_rate", "1e-3", 0.001),
        ("model.freeze_vectors", "False", False),
        ("data.vectors", "none", None),
        ("data.path", "2024", "2024"),
        ("data.path", "caf\udce9.json", "caf\udce9.json"),  # A name in Latin-1.
        ("data.buckets", "(16, 64)", (16, 64)),
        ("data.buckets", "", ()),
        ("seed", "7", 7),
    ],
)
def test_overrides_take_the_fields_type_and_change_nothing_else(name, text, value):
    assert flatten(load_config("toys", {name: text})) == flatten(load_config("toys")) | {
        name: value
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train.max_step", "1", "Did you mean train.max_steps"),
        ("train.learning_rate", "1", "Did you mean optimizer.learning_rate"),
        ("train.epochs", "1.5", "train.epochs must be a valid integer, not '1.5'"),
        ("train.batch_size", "0", "train.batch_size must be greater than 0"),
        ("optimizer.learning_rate", "nan", "optimizer.learning_rate must be a finite number"),
        ("model.dropout", "1", "less than 1"),
        ("data.buckets", "16,x", "data.buckets must be a valid integer"),
        ("data.split", "sorted", "must be 'paper', 'random' or 'folds'"),
        ("data.lowercase", "maybe", "must be a valid boolean"),
        ("data.path", "", "data.path must not be empty"),
        ("data.review_column", ["pros", ""], "data.review_column must not be empty"),
        ("data.dev_path", "dev.json", "need all three"),
        ("cluster.kind", "manual", "needs all of cluster.coordinator"),
        ("cluster.hosts", "2", "need a cluster.kind"),
        ("cluster.coordinator", "node1", "like HOST:PORT"),
        ("seed", "-1", "seed must be"),
    ],
)
def test_a_bad_override_names_its_field(name, text, message):
    with pytest.raises(UserError, match=message):
        load_config("toys", {name: text})


def test_a_numpy_number_is_stored_as_a_plain_one():
    config = load_config("toys", {"model.dropout": np.float32(0.5)})
    assert json.loads(json.dumps(flatten(config)))["model.dropout"] == 0.5


def test_values_in_code_are_checked_too():
    with pytest.raises(UserError, match=r"train\.epochs"):
        Config(train=TrainConfig(epochs="3"))


@pytest.mark.parametrize(
    ("source", "message"),
    [(None, "one of: .*demo"), ("x = (", "SyntaxError"), ("get_config = dict", "must return")],
)
def test_a_bad_file_is_explained(tmp_path, source, message):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "mine.py")


def test_the_manual_lists_every_field_with_its_marks():
    rows = (ROOT / "docs" / "reference" / "configuration.md").read_text().splitlines()
    for name in flatten(Config()):
        [cell] = [x.split("|")[1] for x in rows if x[:1] == "|" and f"`{name}`" in x.split("|")[1]]
        for sign, mark in {"†": Mark.FREE, "‡": Mark.STRUCTURAL}.items():
            assert (sign in cell) == (name in flatten(Config(), mark)), name


def test_marks_reach_a_sections_fields_and_pass_through_optional_ones():
    private, shared = (set(flatten(Config(), x)) for x in (Mark.PRIVATE, Mark.SHARED))
    assert {name for name in flatten(Config()) if name.endswith("path")} <= private
    assert {"runtime.precision", "cluster.hosts", "data.split_seed", "data.sheet"} <= shared
    assert not shared & {"seed", "data.vectors", "train.batch_size"}
