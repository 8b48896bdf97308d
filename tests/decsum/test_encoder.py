"""The Flax encoder against `transformers`, on the same weights."""

import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from revsum_jax.batch import Tokens
from revsum_jax.decsum.sentence_vectors import SentenceVectors
from revsum_jax.decsum.settings import SENTENCE_MODEL
from revsum_jax.errors import UserError
from revsum_jax.layers.transformer import Encoder, with_ends
from revsum_jax.layers.windowed_attention import attend_nearby
from revsum_jax.pretrained.weights import read_weights
from revsum_jax.tokens.vocabulary import pretrained_vocabulary
from tests.decsum.checkpoints import add_sentence_modules, save_checkpoint

pytestmark = pytest.mark.slow

LENGTHS = np.array([35, 20, 3, 0], np.int32)
TEXT = Tokens(np.random.RandomState(0).randint(4, 60, (4, 35)), LENGTHS)


def our_states(weights, architecture):
    ids, lengths = with_ends(TEXT, architecture)
    states, _ = Encoder(architecture, jnp.float32).apply(
        {"params": weights["encoder"]},
        weights["embedding"]["table"][ids.T],
        lengths,
        np.arange(4),
        train=False,
    )
    return jnp.where((jnp.arange(37) < lengths[:, None])[..., None], states.swapaxes(0, 1), 0)


def their_states(model):
    import torch

    rows = [[0, *row[:n], 2] + [1] * (35 - n) for row, n in zip(TEXT.ids, LENGTHS, strict=True)]
    ids = torch.tensor(rows)
    options = {"attention_mask": (ids != 1).long()}
    if model.config.model_type == "longformer":
        options["global_attention_mask"] = (ids == 0).long()
    return model(ids, **options).last_hidden_state * options["attention_mask"][..., None]


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("bert", {}),
        ("roberta", {"type_vocab_size": 1, "layer_norm_eps": 1e-5}),
        ("longformer", {"attention_window": [4, 8]}),  # Many blocks, the last of them partial.
        ("longformer", {"attention_window": 32}),  # One block.
    ],
)
def test_states_and_gradients_match_transformers(family, settings, tmp_path):
    import torch

    model = save_checkpoint(tmp_path, family, **settings)
    architecture = pretrained_vocabulary(str(tmp_path), 512).architecture
    probe = np.random.RandomState(1).randn(4, 37, 16).astype(np.float32)

    def probed(weights):
        states = our_states(weights, architecture)
        return (states * probe).sum(), states

    gradients, states = jax.jit(jax.grad(probed, has_aux=True))(
        read_weights(str(tmp_path), architecture)
    )
    expected = their_states(model)
    np.testing.assert_allclose(states, expected.detach(), atol=2e-5)

    # Saved as a checkpoint of the older kind, PyTorch's gradients come back in our layout.
    (expected * torch.tensor(probe)).sum().backward()
    named = {f"{family}.{n}": p.grad for n, p in model.named_parameters() if p.grad is not None}
    (tmp_path / "model.safetensors").unlink()
    torch.save(named, tmp_path / "pytorch_model.bin")
    theirs = read_weights(str(tmp_path), architecture)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=3e-4), gradients, theirs)


def test_a_longformer_made_from_roberta_starts_as_roberta_with_tiled_positions(tmp_path):
    model = save_checkpoint(tmp_path, "roberta")
    vocabulary = pretrained_vocabulary(str(tmp_path), 100, sliding=True, window=80)
    weights = read_weights(str(tmp_path), vocabulary.architecture)
    positions = weights["encoder"]["positions"]
    assert (vocabulary.review_limit, len(positions)) == (98, 100)
    np.testing.assert_array_equal(positions[40:], positions[:60])
    states = jax.jit(our_states, static_argnums=1)(weights, vocabulary.architecture)
    np.testing.assert_allclose(states, their_states(model).detach(), atol=2e-5)


def test_the_window_s_memory_is_linear_in_the_length():
    def memory(time):
        def total(x):
            return attend_nearby(x, x, x, jnp.array([time]), 32, 32).sum()

        compiled = jax.jit(jax.grad(total)).lower(jnp.zeros((time, 1, 2, 8))).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    assert memory(3000) < 4.2 * memory(750)


def test_a_checkpoint_that_can_t_be_read_says_why(tmp_path):
    save_checkpoint(tmp_path, "bert")
    folder, config = str(tmp_path), json.loads((tmp_path / "config.json").read_text())
    vocabulary = pretrained_vocabulary(folder, 512)
    with pytest.raises(UserError, match=r"lack 'encoder\.layer\.2"):
        read_weights(folder, dataclasses.replace(vocabulary.architecture, layers=3))
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        read_weights(folder, vocabulary.architecture)
    with pytest.raises(UserError, match=r"has no modules\.json"):
        SentenceVectors(folder)
    add_sentence_modules(tmp_path, ["Transformer", "Pooling", "Dense"])
    with pytest.raises(UserError, match="Dense"):
        SentenceVectors(folder)
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_type": "gpt2"}))
    with pytest.raises(UserError, match="model_type gpt2"):
        pretrained_vocabulary(folder, 512)
    with pytest.raises(UserError, match="neither a folder nor"):
        pretrained_vocabulary(str(tmp_path / "absent"), 512)


@pytest.mark.hub
def test_sentence_vectors_match_the_published_model():
    import torch
    import transformers

    texts = ["The crème brûlée was SUPERB!", "Slow service, 2/5.", "", "very " * 300]
    ours = SentenceVectors(SENTENCE_MODEL, exact=True)(texts)
    np.testing.assert_allclose(SentenceVectors(SENTENCE_MODEL)(texts), ours, atol=3e-3)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SENTENCE_MODEL)
    model = transformers.AutoModel.from_pretrained(SENTENCE_MODEL)
    for text, vector in zip(texts, ours, strict=True):
        inputs = tokenizer(text, truncation=True, max_length=256, return_tensors="pt")
        with torch.no_grad():
            mean = model(**inputs).last_hidden_state[0].mean(dim=0)
        np.testing.assert_allclose(vector, mean / mean.norm(), atol=1e-5)
