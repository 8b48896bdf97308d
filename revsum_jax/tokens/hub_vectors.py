"""Vectors for our own tokens, made from those of a pretrained encoder's."""

from collections.abc import Sequence

import numpy as np

from revsum_jax.errors import UserError
from revsum_jax.pretrained.weights import read_table
from revsum_jax.tokens.tokenizers import HubTokenizer
from revsum_jax.tokens.vocabulary import pretrained_vocabulary

_SCALE = 0.3  # About GloVe's. Adam would soon overwrite an encoder's, which is six times smaller.


def with_hub_vectors(table: np.ndarray, spellings: Sequence[str], model: str) -> np.ndarray:
    """A copy of `table` in which a token has the mean vector of the `model` tokens that spell it.

    The means are projected on their principal components, one for each feature. A token that
    spells nothing keeps its row.
    """
    tokenizer, theirs = pretrained_vocabulary(model, max_tokens=3).tokenizer, read_table(model)
    assert isinstance(tokenizer, HubTokenizer)
    features = table.shape[1]
    if features > theirs.shape[1]:
        raise UserError(
            f"{model} has vectors of {theirs.shape[1]} numbers, too few to start a table of "
            f"{features}. Lower model.embedding_size."
        )
    spelt = {row: ids for row, ids in enumerate(tokenizer.encode_pieces(spellings)) if ids}
    means = np.stack([theirs[ids].mean(axis=0, dtype=np.float64) for ids in spelt.values()])
    means -= means.mean(axis=0)
    _, ascending = np.linalg.eigh(means.T @ means)
    vectors = means @ ascending[:, ::-1][:, :features]
    table = table.copy()
    table[list(spelt)] = _SCALE * vectors / vectors.std()
    return table
