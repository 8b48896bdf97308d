import subprocess
import sys

import pytest

from revsum_jax.config import Config, ModelConfig
from revsum_jax.config.fields import flatten
from revsum_jax.errors import UserError
from revsum_jax.tasks.registry import BUILT_IN, check_model
from tests.support import ROOT, tiny_config, user_environment
from tests.tasks.every_model import trace

# These act before the model is built, or only with pretrained vectors.
READ_ELSEWHERE = {"embeddings_from", "pretrained", "attention_window", "freeze_vectors"}
READ_ELSEWHERE |= {"freeze_encoder"}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_model_reads_the_options_that_it_declares_and_no_others(name):
    read, fields = set(), set(flatten(ModelConfig()))

    class Watched(ModelConfig):
        def __getattribute__(self, field):
            read.add(field)
            return super().__getattribute__(field)

    trace(Watched(name=name, embedding_size=5, hidden_size=4))
    options = BUILT_IN[name].model.options
    assert options <= set(flatten(Config()))
    declared = {x.removeprefix("model.") for x in options} & fields
    assert read & fields == declared - READ_ELSEWHERE


@pytest.mark.slow
def test_the_shapes_in_signatures_are_true_and_a_false_one_would_be_noticed():
    command = [sys.executable, "-m", "tests.tasks.checked_shapes"]
    subprocess.run(command, env=user_environment(), cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"heads": 3}, r"model\.heads \(3\) must divide twice model\.hidden_size \(16\)"),
        ({"pretrained": "x"}, r"no use for model\.pretrained\. Pass \S+pretrained=none"),
        ({"name": "encoder"}, "needs a checkpoint"),
        ({"name": "hssc", "summary_dropout": 0.1}, r"no use for model\.summary_dropout"),
        ({"name": "encoder", "pretrained": "x", "embeddings_from": "x"}, "embeddings_from=none"),
    ],
)
def test_options_that_do_not_suit_the_model_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        check_model(tiny_config({f"model.{name}": value for name, value in settings.items()}))


def test_heads_are_checked_against_what_the_model_has():
    settings = {"model.name": "encoder_centric", "model.pretrained": "x", "model.hidden_size": 8}
    config = tiny_config(settings | {"model.heads": 3})
    check_model(config)
    assert trace(config.model)["attention"]["top layer", "review"].shape[-1] == 3
    with pytest.raises(UserError, match=r"\(4\) must divide the encoder's features \(6\)"):
        trace(tiny_config(settings | {"model.heads": 4}).model)
