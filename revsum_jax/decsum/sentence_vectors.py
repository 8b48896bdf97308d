"""Vectors for sentences: Sentence-BERT's (Reimers and Gurevych 2019), or their words alone."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from revsum_jax.batch import FILLER_ROW, Batch
from revsum_jax.corpus.arrays import encode_split
from revsum_jax.corpus.plan import Shapes, predict_split
from revsum_jax.errors import UserError
from revsum_jax.kernels.cpu import encoder as native
from revsum_jax.kernels.cpu import library
from revsum_jax.kernels.interface import Lookup, States, as_array
from revsum_jax.layers import Tree
from revsum_jax.layers.masking import average_pool
from revsum_jax.layers.transformer import Encoder, with_ends
from revsum_jax.pretrained.files import model_json
from revsum_jax.pretrained.weights import read_weights
from revsum_jax.reading.records import Review
from revsum_jax.tokens.vocabulary import pretrained_vocabulary

# Close together, since padding costs XLA as much as text does.
_WIDTHS = (6, 10, 14, 18, 22, 30, 38, 62, 126)
_NATIVE_ROWS, _NATIVE_WIDTH = 128, 62
_POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "mean": "mean", "cls": "cls"}


class SentenceVectors:
    """From texts to float32[texts, features], each of length 1."""

    def __init__(self, model: str, *, exact: bool = False) -> None:
        """Unless `exact`, a CPU uses the native kernels, whose operands have 16 bits."""
        self._pooling = _pooling(model)
        limit = model_json(model, "sentence_bert_config.json").get("max_seq_length") or 512
        self._vocabulary = pretrained_vocabulary(model, limit)
        assert self._vocabulary.architecture
        self._architecture = self._vocabulary.architecture
        weights = read_weights(model, self._architecture)
        has_kernels = jax.default_backend() == "cpu" and not library.unavailable_because()
        self._is_native = has_kernels and not (exact or self._architecture.reach)
        if self._is_native:
            self._shapes = Shapes.of(_NATIVE_ROWS, [_NATIVE_WIDTH], self._vocabulary)
            weights["encoder"] = jax.jit(native.EncoderPanels.of)(weights["encoder"])
        else:
            self._shapes = Shapes.by_tokens(_WIDTHS, self._vocabulary, on_cpu=1024)
        self._forward = functools.partial(jax.jit(self._vectors), jax.device_put(weights))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        split = encode_split(self._vocabulary, [Review(text, "") for text in texts])
        return predict_split(self._forward, split, self._shapes)

    def _vectors(self, weights: Tree, batch: Batch) -> jax.Array:
        sizes, encoder = self._architecture, weights["encoder"]
        ids, lengths = map(jnp.asarray, with_ends(batch.review, sizes))
        tokens = Lookup(weights["embedding"]["table"], ids.T)
        states: States
        if self._is_native:
            lengths = jnp.where(batch.rows == FILLER_ROW, 0, lengths)
            states = native.encode(encoder, tokens, lengths, lengths, sizes.heads, sizes.epsilon)
        else:
            with jax.default_matmul_precision("highest"):
                states, _ = Encoder(sizes, jnp.float32).apply(
                    {"params": encoder}, as_array(tokens), lengths, batch.rows, train=False
                )
        pooled = average_pool(states, lengths) if self._pooling == "mean" else as_array(states)[0]
        return pooled / jnp.linalg.norm(pooled, axis=1, keepdims=True)


def word_vectors(texts: Sequence[str]) -> np.ndarray:
    """Needs no model. Two texts are near only if they share words."""
    words = HashingVectorizer(n_features=2048, stop_words="english", binary=True, dtype=np.float32)
    return words.transform(texts).toarray()


def _pooling(model: str) -> str:
    kinds = [module["type"].rpartition(".")[2] for module in model_json(model, "modules.json")]
    settings = model_json(model, "1_Pooling/config.json")
    modes = [name.removeprefix("pooling_mode_") for name, on in settings.items() if on is True]
    modes = [settings["pooling_mode"]] if "pooling_mode" in settings else modes
    modes = [mode for mode in modes if mode != "include_prompt"]
    others = set(kinds) - {"Transformer", "Pooling", "Normalize"}
    if others or len(modes) != 1 or str(modes[0]) not in _POOLINGS:
        raise UserError(
            f"{model} has the modules {', '.join(kinds)} and pools by {modes}. Only an encoder "
            "with mean or first-token pooling can be read."
        )
    return _POOLINGS[modes[0]]
