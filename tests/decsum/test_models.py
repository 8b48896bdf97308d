"""The default regressor and the extractor against their equations, one unpadded row at a time."""

import jax
import numpy as np
import pytest
from scipy.special import softmax

from revsum_jax.batch import Batch, Tokens
from revsum_jax.config import ModelConfig
from revsum_jax.layers.masking import IMPOSSIBLE
from revsum_jax.models.extractor import MAX_SENTENCES
from revsum_jax.pretrained.weights import read_weights
from revsum_jax.tasks.registry import build_model
from revsum_jax.tokens.vocabulary import pretrained_vocabulary
from tests import equations
from tests.decsum.checkpoints import save_checkpoint
from tests.models.support import FLOAT32, randomized, texts_of

END = 2


def padded(rows):
    ids = np.array([row + [9] * (max(map(len, rows)) + 1 - len(row)) for row in rows])
    return Tokens(ids, np.array([len(row) for row in rows]))


def batch_of(reviews, summaries):
    rows = np.arange(len(reviews))
    return Batch(padded(reviews), padded(summaries), rows, rows)


def test_the_bilstm_regressor_and_its_squared_error():
    model, params = randomized(
        ModelConfig(name="bilstm_regressor", embedding_size=5, hidden_size=4)
    )
    batch = batch_of([[4, 5, 6, 7], [8], [10, 4]], [[]] * 3)
    batch = batch._replace(rating_shares=np.array([[0.5, 0, 0, 0, 0.5], *np.eye(5)[:2]]))
    expected = []
    for review, _ in texts_of(batch):
        states = equations.bilstm(params["embedding"]["table"][review], params["review_lstm_0"])
        hidden = np.tanh(equations.dense(states, params["scores"]["hidden"]))
        weights = softmax(equations.dense(hidden, params["scores"]["rows"])[:, 0])
        expected.append(3.7 + equations.dense(weights @ states, params["regressor"])[0])
    objective = jax.jit(lambda: model.apply({"params": params}, batch, 0, method="objective"))()
    np.testing.assert_allclose(objective.loss, (np.array(expected) - [3, 1, 2]) ** 2, rtol=1e-4)


@pytest.mark.slow
def test_the_extractor_is_one_bert_over_another_and_aims_at_the_best_f1(tmp_path):
    import torch

    folders = tmp_path / "tokens", tmp_path / "sentences"
    lower = save_checkpoint(folders[0], "bert")
    upper = save_checkpoint(folders[1], "bert", max_position_embeddings=MAX_SENTENCES)
    sizes = [pretrained_vocabulary(str(folder), 512).architecture for folder in folders]
    params, above = map(read_weights, map(str, folders), sizes)
    scorer = np.random.RandomState(0).randn(16)
    params["sentences"] = above["encoder"]
    params["scorer"] = {"kernel": scorer[:, None], "bias": np.ones(1)}
    vocabulary = pretrained_vocabulary(str(folders[0]), 512)
    model, _ = build_model(ModelConfig(name="extractor"), vocabulary, FLOAT32)

    reviews = [[4, 5, 6, 7, 8, END, 5, 10, END, 11], [12, 13, END, 14]]
    batch = batch_of(reviews, [[5, 20], [21]])
    scores = np.array(model.apply({"params": params}, batch, method="predict"))
    spans = [[(1, 6), (7, 9), (10, 11)], [(1, 3), (4, 5)]]
    for review, own, row in zip(reviews, spans, scores, strict=True):
        with torch.no_grad():
            states = lower(torch.tensor([[0, *review, END]])).last_hidden_state[0]
            means = torch.stack([states[start:stop].mean(dim=0) for start, stop in own])
            expected = upper(inputs_embeds=means[None]).last_hidden_state[0].numpy() @ scorer + 1
        np.testing.assert_allclose(row[: len(own)], expected, atol=1e-4)
        assert (row[len(own) :] == IMPOSSIBLE).all()

    # Two sentences share a token with the first summary, and the shorter wins. None does with the
    # second.
    loss = model.apply({"params": params}, batch, 0, method="objective").loss
    assert loss == pytest.approx([np.logaddexp(0, scores[0, :3] * [1, -1, 1]).sum(), 0], rel=1e-4)
