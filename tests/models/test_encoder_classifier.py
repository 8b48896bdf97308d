import importlib.util
import json

import jax
import numpy as np
import pytest
import tokenizers

import revsum_jax
from revsum_jax.config import ModelConfig, RuntimeConfig
from revsum_jax.errors import UserError
from revsum_jax.inference.explainer import Explainer
from revsum_jax.inference.export import export_run
from revsum_jax.kernels.compute import compute_for
from revsum_jax.models.base import initial_params
from revsum_jax.pretrained.weights import read_weights
from revsum_jax.reading.records import Review
from revsum_jax.tasks.registry import build_model
from revsum_jax.tokens.vocabulary import pretrained_vocabulary
from tests.decsum.checkpoints import save_checkpoint
from tests.support import distinct_rows, random_batch, tiny_config, train, write_rows

pytestmark = pytest.mark.slow


def refined(review, summary, weights):
    """Equations 3 and 4 with one head, and LayerNorm as it starts."""
    query, key, value = (np.asarray(weights[name])[:, 0] for name in ("query", "key", "value"))
    guide = summary.mean(axis=0)
    scores = np.exp(review @ query @ (guide @ key) / len(guide) ** 0.5)
    states = review + np.outer(scores / scores.sum(), guide @ value)
    return (states - states.mean(axis=1, keepdims=True)) / states.std(axis=1, keepdims=True)


@pytest.mark.parametrize("name", ["encoder", "encoder_centric"])
@pytest.mark.parametrize(("family", "token_types"), [("bert", 2), ("roberta", 1)])
def test_a_pair_is_read_as_transformers_reads_it(tmp_path, name, family, token_types):
    import torch

    theirs = save_checkpoint(tmp_path, family, type_vocab_size=token_types)
    vocabulary = pretrained_vocabulary(str(tmp_path), 40)
    sizes = vocabulary.architecture
    tokenizer = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    compute = compute_for(RuntimeConfig(precision="float32", lstm="scan"))
    model, _ = build_model(ModelConfig(name=name), vocabulary, compute)
    params = initial_params(model, jax.random.key(0)) | read_weights(str(tmp_path), sizes)
    batch = random_batch([9, 3, 5], [4, 2, 0], filler=1)
    batch = batch._replace(  # RoBERTa gives its padding id, 1, no position.
        review=batch.review._replace(ids=batch.review.ids + 3),
        summary=batch.summary._replace(ids=batch.summary.ids + 3),
    )
    logits = model.apply({"params": params}, batch, train=False).logits
    assert np.isfinite(logits).all()

    for row in range(3):
        review, summary = (text.ids[row, : text.lengths[row]].tolist() for text in batch[:2])
        pair = tokenizer.encode(
            *(" ".join(map(tokenizer.id_to_token, x)) for x in (review, summary))
        )
        first, second = pair.ids[: len(review) + 2], pair.ids[len(review) + 2 :]
        assert pair.ids.count(2) == {"bert": 2, "roberta": 3}[family]
        types = [0] * len(first) + [token_types - 1] * len(second)
        outputs = theirs(torch.tensor([first + second]), token_type_ids=torch.tensor([types]))
        states = outputs.last_hidden_state[0].detach().numpy()
        if name == "encoder_centric":
            states = refined(*np.split(states, [len(first)]), params["attention_0"])
        expected = states.mean(axis=0) @ params["classifier"]["kernel"]
        np.testing.assert_allclose(logits[row], expected, atol=1e-4)


def test_weights_that_need_pytorch_are_refused_before_the_corpus_is_prepared(
    tmp_path, monkeypatch, empty_cache
):
    save_checkpoint(tmp_path, "bert")
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda x: None if x == "torch" else find(x))
    for settings in (
        {"model.name": "encoder", "model.pretrained": str(tmp_path)},
        {"model.embeddings_from": str(tmp_path)},
    ):
        with pytest.raises(UserError, match="Install torch"):
            train(tiny_config(settings), tmp_path / "run")
    assert not empty_cache.exists()


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_bucket_as_wide_as_the_pair_cuts_nothing_off(tmp_path, family):
    save_checkpoint(tmp_path / family, family)
    settings = {"model.name": "encoder", "model.pretrained": str(tmp_path / family)}
    settings |= {"data.max_summary_words": 6, "data.buckets": (12, 20), "train.max_steps": 2}
    settings |= {"data.path": str(write_rows(tmp_path / "r.json", rows := distinct_rows(400)))}
    train(tiny_config(settings | {"runtime.precision": "float32"}), tmp_path / "run")
    lines = [*map(json.loads, (tmp_path / "run/test_predictions.jsonl").read_text().splitlines())]
    texts = ([rows[line["row"] - 1][key] for line in lines] for key in ("reviewText", "summary"))
    for line, whole in zip(lines, revsum_jax.load(tmp_path / "run").predict(*texts), strict=True):
        assert line["probabilities"] == pytest.approx(whole["probabilities"], abs=3e-3)


def test_it_trains_further_and_is_explained_without_its_checkpoint(tmp_path):
    checkpoint = tmp_path / "bert"
    save_checkpoint(checkpoint, "bert")
    settings = {"model.name": "encoder_centric", "model.pretrained": str(checkpoint)}
    settings |= {"data.max_summary_words": 6, "data.buckets": (), "train.max_steps": 120}
    assert train(tiny_config(settings), tmp_path / "run")["test"]["accuracy"] > 0.5
    with pytest.raises(UserError, match="leaves no room"):
        train(tiny_config(settings | {"data.max_tokens": 9}), tmp_path / "cramped")

    checkpoint.rename(tmp_path / "gone")
    further = {"train.start_from": str(tmp_path / "run"), "train.max_steps": 1}
    train(tiny_config(settings | further | {"data.max_tokens": 30}), tmp_path / "further")
    assert revsum_jax.load(tmp_path / "further").run.vocabulary.review_limit == 30 - 6 - 3

    explained = Explainer(revsum_jax.load(tmp_path / "run")).explain(Review("a superb toy", "ok"))
    assert [each["words"] for each in explained["attention"]] == [["a", "superb", "toy"]] * 2

    predictor = revsum_jax.load(export_run(tmp_path / "run", tmp_path / "out", with_program=True))
    program = jax.export.deserialize(bytearray((tmp_path / "out" / "model.jaxexport").read_bytes()))
    [review], [summary] = predictor.run.vocabulary.encode([Review("a superb toy", "ok")])
    arrays = [review], [len(review)], [summary + [0] * (6 - len(summary))], [len(summary)]
    [expected] = predictor.predict(["a superb toy"], ["ok"])
    actual = program.call(*map(np.int32, arrays))[0]
    np.testing.assert_allclose(actual, expected["probabilities"], atol=1e-2)
