"""A tiny BERT that rates the synthetic reviews, set by hand so that making it needs no PyTorch."""

import collections
import json
import re

import numpy as np
import safetensors.numpy

from revsum_jax.corpus import synthetic

FEATURES, INNER, POSITIONS = 16, 24, 64


def save_star_checkpoint(folder, **settings):
    """Feature 0 is a word's mean rating, which attention averages. It rates about a star low."""
    ratings = collections.defaultdict(list)
    for each in synthetic.reviews(1500, 7):
        for word in re.findall(r"\w+|\S", f"{each.summary} {each.review}".lower()):
            ratings[word].append(each.rating)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *ratings]
    usual, rng = np.mean([x for own in ratings.values() for x in own]), np.random.default_rng(0)
    tensors = {}

    def layer(name, weight, bias=None):
        noise = 0.01 * rng.standard_normal(weight.shape)
        tensors[f"{name}.weight"] = weight + noise
        tensors[f"{name}.bias"] = 0.01 * rng.standard_normal(len(weight)) if bias is None else bias

    table = 0.3 * rng.standard_normal((len(words), FEATURES))
    table[:, 1:3] = 4, -4  # LayerNorm then scales every word alike.
    table[:, 3:] -= table[:, 3:].mean(axis=1, keepdims=True)
    table[:, 0] = [np.mean(ratings.get(word, usual)) - usual for word in words]
    for name, rows in {"position": POSITIONS, "token_type": 2}.items():
        tensors[f"bert.embeddings.{name}_embeddings.weight"] = rng.normal(0, 0.02, (rows, FEATURES))
    tensors["bert.embeddings.word_embeddings.weight"] = table
    layer("bert.embeddings.LayerNorm", np.ones(FEATURES))
    block, same = "bert.encoder.layer.0", np.eye(FEATURES)
    for name in ("self.query", "self.key", "self.value", "output.dense"):
        layer(f"{block}.attention.{name}", same * (name in ("self.value", "output.dense")))
    layer(f"{block}.intermediate.dense", np.zeros((INNER, FEATURES)))
    layer(f"{block}.output.dense", np.zeros((FEATURES, INNER)))
    for name in ("attention.output", "output"):
        layer(f"{block}.{name}.LayerNorm", np.ones(FEATURES))
    layer("bert.pooler.dense", same)
    stars = np.arange(1.0, 6)
    layer("classifier", 16 * np.outer(stars, same[0]), -((stars - usual + 1) ** 2) / 2)

    config = {"model_type": "bert", "architectures": ["BertForSequenceClassification"]}
    config |= {"vocab_size": len(words), "hidden_size": FEATURES, "intermediate_size": INNER}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "type_vocab_size": 2}
    config |= {"max_position_embeddings": POSITIONS}
    config["id2label"] = {str(n): f"{n + 1} stars" for n in range(5)}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config | settings))
    (folder / "vocab.txt").write_text("\n".join(words) + "\n")
    arrays = {name: np.ascontiguousarray(x, np.float32) for name, x in tensors.items()}
    safetensors.numpy.save_file(arrays, folder / "model.safetensors", {"format": "pt"})
    return f"hub:{folder}"
